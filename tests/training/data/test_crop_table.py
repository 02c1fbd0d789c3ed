import pytest

from mos_model.errors import MosError
from tests.training.data.drawing import write
from training.data.recognise import read_data, read_training_data
from training.data.records import UNKNOWN, Crop

HEADER = "path,person,camera,split\n"
CLEAN = HEADER + "a/1.jpg,7,door,train\na/2.jpg,Zoë,yard,query\na/3.jpg,7,,gallery\na/é 4.jpg,,door,gallery\n"


@pytest.fixture
def table(tmp_path):
    for name in ("1", "2", "3", "é 4"):
        write(tmp_path / f"a/{name}.jpg", "")
    return tmp_path / "crops.CSV"


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("/", "\\"),
        "Our crops,,,\n\n" + CLEAN.replace("\n", ",,\n,,,\n"),
        CLEAN.replace("7,door", "007,Door").replace("7,,", "7.0,N/A,").replace(",,door", ",-1.0,door"),
        (
            'Split,Note,Path,Person,Camera\nTrain,"tall,\nred",a/1.jpg,7,door\nquery,,"{folder}/a/2.jpg",Zoë,yard\n'
            "gallery,,./a/3.jpg,7\ngallery,,a/é 4.jpg,,door"
        ),
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(table, text):
    (data,) = read_data(write(table, text.format(folder=table.parent)))
    folder = table.parent / "a"
    assert data.train == [Crop(folder / "1.jpg", 0, 0)]
    assert data.query == [Crop(folder / "2.jpg", 1, 1)]
    assert data.gallery == [Crop(folder / "3.jpg", 0, UNKNOWN), Crop(folder / "é 4.jpg", UNKNOWN, 0)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no header"),
        (CLEAN.replace("split", "spilt"), "no header with all of path, person, camera, split"),
        (CLEAN.replace("split", "split,person"), "two columns named person"),
        (HEADER, "lists no crops"),
        (HEADER + "a/1.jpg,7,1,val", "line 2: the split is 'val'"),
        (HEADER + "\na/9.jpg,7,1,train", "line 3: there is no file 'a/9.jpg'"),
        (HEADER + ",7,1,train", "no file ''"),
        (HEADER + "a/1.jpg,,1,query", "a query row needs a person"),
        (HEADER + "a/1.jpg,Lee, Ann,1,train", "line 2 has more cells"),
        (HEADER + "a/1.jpg,1.23457E+15,1,train", "has rounded a label"),
        (CLEAN.replace(",7,door", ',"7,door'), "line 2: .* Check its quotes"),
        (CLEAN + "a/2.jpg,Zoë,yard,gallery", "line 6: 'a/2.jpg' is on line 3 too"),
    ],
)
def test_a_mistake_is_named(table, text, message):
    with pytest.raises(MosError, match=message):
        read_data(write(table, text))


@pytest.mark.parametrize(("suffix", "encoding"), [(".csv", "cp1252"), (".csv", "utf-16"), (".xlsx", "utf-8")])
def test_another_format_is_told_how_to_be_saved(table, suffix, encoding):
    table.with_suffix(suffix).write_text(CLEAN, encoding)
    with pytest.raises(MosError, match='Save it as "CSV UTF-8"'):
        read_data(table.with_suffix(suffix))


def test_two_tables_in_one_folder_are_two_sources(table):
    tables = [write(table.with_name(f"{n}.csv"), f"{HEADER}a/{n}.jpg,7,,train") for n in (1, 2)]
    assert [data.train[0].source.name for data in read_training_data(tables)] == ["1.jpg", "2.jpg"]
