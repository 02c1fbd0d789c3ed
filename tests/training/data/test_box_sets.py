import pytest
from PIL import ExifTags, Image

from mos_model.errors import MosError
from tests.training.data.drawing import save, write
from training.data.box_sets import read_voc, read_yolo
from training.data.records import UNKNOWN, load


@pytest.mark.parametrize("named", ["", "images/train"])
def test_yolo_rows_become_people_ignored_regions_and_objects(tmp_path, named):
    save(tmp_path / "images/train/a.1.png")
    save(tmp_path / "images/train/unlabelled.png")
    write(tmp_path / "labels/train/a.1.txt", "\ufeff0 .25 .5 .1 .8\r\n\r\n-1 .5 .5 1 1\r\n16 .75 .25 .5 .5\r\n")
    scene, unlabelled = read_yolo(tmp_path / named).scenes
    assert (scene.boxes.tolist(), scene.people.tolist()) == ([[8, 2, 12, 18]], [UNKNOWN])
    assert (scene.ignored.tolist(), scene.objects.tolist()) == ([[0, 0, 40, 20]], [[20, 0, 40, 10]])
    assert unlabelled.boxes.shape == (0, 4)


def test_yolo_shares_are_of_the_upright_picture(tmp_path):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    save(tmp_path / "images/a.jpg", exif=exif)
    write(tmp_path / "labels/a.txt", "0 .5 .5 1 1")
    (scene,) = read_yolo(tmp_path).scenes
    assert scene.boxes.tolist() == [[0, 0, 20, 40]]
    assert load(scene.source).shape == (40, 20, 3)


@pytest.mark.parametrize(
    "row",
    [
        pytest.param("0 .5 .5", id="short"),
        pytest.param("0 20 10 8 16", id="pixels"),
        pytest.param("0 .1 .1 .9 .1 .9 .9 .1 .9", id="outline of four points"),
        pytest.param("0 .1 .1 .9 .1 .9 .9 .5 .95 .1 .9", id="outline of five points"),
    ],
)
def test_a_yolo_row_that_is_not_a_box_is_refused(tmp_path, row):
    save(tmp_path / "images/a.png")
    write(tmp_path / "labels/a.txt", row)
    with pytest.raises(MosError, match=r"a\.txt"):
        read_yolo(tmp_path)


def test_an_unreadable_yolo_picture_is_named(tmp_path):
    write(tmp_path / "images/a.png", "")
    write(tmp_path / "labels/a.txt", "")
    with pytest.raises(MosError, match=r"Cannot read .*a\.png"):
        read_yolo(tmp_path)


def voc_box(*edges):
    return "<bndbox><xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax></bndbox>".format(*edges)


def test_voc_boxes_count_from_one_and_difficult_people_are_ignored(tmp_path):
    save(tmp_path / "JPEGImages/a.jpg")
    save(tmp_path / "JPEGImages/unlabelled.jpg")
    write(
        tmp_path / "Annotations/a.xml",
        "\ufeff<annotation>\r\n"
        f"<object><part><name>head</name>{voc_box(2, 2, 4, 4)}</part><name>person</name>{voc_box(1, 1, 9, 20)}</object>"
        f"<object><name> Person </name><difficult>1</difficult>{voc_box(11, 3, 15, 9)}</object>"
        f"<object><name>dog</name>{voc_box(21, 11, 30.5, 20)}</object></annotation>",
    )
    (scene,) = read_voc(tmp_path).scenes
    assert scene.boxes.tolist() == [[0, 0, 9, 20]]
    assert (scene.ignored.tolist(), scene.objects.tolist()) == ([[10, 2, 15, 9]], [[20, 10, 30.5, 20]])


@pytest.mark.parametrize("text", ["", "<annotation><object>", "<annotation><object/></annotation>"])
def test_a_broken_voc_annotation_is_named(tmp_path, text):
    save(tmp_path / "JPEGImages/a.jpg")
    write(tmp_path / "Annotations/a.xml", text)
    with pytest.raises(MosError, match=r"a\.xml is not a whole VOC"):
        read_voc(tmp_path)
