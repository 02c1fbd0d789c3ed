import pytest

from mos_model.errors import MosError
from tests.training.data.drawing import write
from training.data.records import load, numbers_in, pictures_in


@pytest.mark.parametrize(
    ("text", "separator"),
    [
        ("1 2.5\n-3 4", None),
        ("\ufeff1 2.5\r\n\r\n \t\r\n-3\t 4 \r\n", None),
        ("\ufeff1, 2.5,\r\n,,\r\n-3,4e0\r\n\r\n", ","),
    ],
)
def test_rows_survive_any_editor(tmp_path, text, separator):
    assert list(numbers_in(write(tmp_path / "rows.txt", text), separator, 2)) == [[1, 2.5], [-3, 4]]


@pytest.mark.parametrize("line", ["1", "1 two", "1 nan", "1 inf", "1,2", "\0\0"])
def test_a_bad_line_is_named(tmp_path, line):
    with pytest.raises(MosError, match=r"rows\.txt, line 3: expected 2 numbers"):
        list(numbers_in(write(tmp_path / "rows.txt", f"1 2\r\n\r\n{line}\r\n"), None, 2))


def test_an_empty_first_cell_does_not_shift_the_columns(tmp_path):
    with pytest.raises(MosError, match="line 1"):
        list(numbers_in(write(tmp_path / "rows.txt", ",1,2"), ",", 2))


def test_pictures_are_listed_in_order_without_litter(tmp_path):
    for name in ("b.JPG", "a.png", "Thumbs.db", "._a.png"):
        write(tmp_path / name, "")
    assert [path.name for path in pictures_in(tmp_path)] == ["a.png", "b.JPG"]


def test_an_unreadable_picture_is_named(tmp_path):
    with pytest.raises(MosError, match=r"Cannot read .*bad\.jpg"):
        load(write(tmp_path / "bad.jpg", "not a picture"))
