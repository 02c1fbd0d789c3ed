"""The hand-over, judged from what is in the zip."""

import base64
import csv
import hashlib
import io
import json
from html.parser import HTMLParser
from zipfile import ZipFile

import av
import numpy as np
import pytest
from PIL import Image

from index import MosError, handover, preview, write_handover
from index.media.pictures import read_picture
from index.media.recordings import read_frames
from index.painting import COVER, LINE
from tests import toy
from tests.toy import ANN, BOB, DAN, Walk


class Page(HTMLParser):
    def __init__(self, content):
        super().__init__()
        self.text, self.tags, self.links, self.ids, self.pictures = "", set(), set(), set(), []
        self.feed(content.decode())
        self.text = " ".join(self.text.split())

    def handle_starttag(self, tag, attributes):
        attributes = dict(attributes)
        self.tags.add(tag)
        self.ids.add(attributes.get("id"))
        if "href" in attributes:
            self.links.add(attributes["href"])
        if "src" in attributes:
            self.pictures.append(base64.b64decode(attributes["src"].removeprefix("data:image/jpeg;base64,")))

    def handle_data(self, data):
        self.text += f" {data}"


def ann_case(index, name="Ann", paths=None):
    case = index.cases.new(name)
    case.add_crop(index.crop_of(toy.crop(ANN), whole=True))
    for hit in index.search(case.query()):
        if hit.score > 0.9 and (paths is None or hit.path in paths):
            case.mark(hit.appearance, "confirmed")
    return case


def handed_over(index, case, folder, **options):
    write_handover(index, case, folder / "out.zip", **options)
    with ZipFile(folder / "out.zip") as archive:
        archive.extractall(folder / "out")
        return {name: archive.read(name) for name in archive.namelist()}


def rows_of(files):
    return list(csv.DictReader(io.StringIO(files["hits.csv"].decode("utf-8-sig"), newline="")))


def shows(pixels, colour, tolerance=50):
    return np.abs(pixels.astype(int) - colour).max(-1) <= tolerance


def all_pictures(files, folder):
    """Every frame and picture in the zip, those inside the report too."""
    jpegs = [content for name, content in files.items() if name.endswith(".jpg")]
    clips = [frame.pixels for clip in (folder / "out").glob("clips/*") for frame in read_frames(clip, None)]
    return [*map(read_picture, jpegs + Page(files["report.html"]).pictures), *clips]


@pytest.fixture
def index(own_site):
    return own_site.open()


def test_the_zip_holds_each_confirmed_hit_in_order_of_time(index, tmp_path):
    files = handed_over(index, ann_case(index), tmp_path)
    rows = rows_of(files)
    assert files["hits.csv"].startswith(b"\xef\xbb\xbf")
    assert [(row["path"], row["start"], bool(row["clip"])) for row in rows] == [
        (toy.ENTRANCE, "2024-10-01 14:00:00", True),
        (toy.GROUP, "2024-10-01 14:05:00", False),
        (toy.LIFTS, "2024-10-01 14:10:02", True),
    ]
    media = {row[kind] for row in rows for kind in ("still", "clip")} - {""}
    assert set(files) == media | {"report.html", "hits.csv", "manifest.json"}
    page = Page(files["report.html"])
    assert page.links == set(files) - {"report.html"} | {f"#{name}" for name in page.ids if name}


def test_the_manifest_hashes_the_sources_and_every_other_file(index, own_site, tmp_path):
    files = handed_over(index, ann_case(index), tmp_path)
    manifest = json.loads(files.pop("manifest.json"))
    sources = {path: (own_site.gallery / path).read_bytes() for path in (toy.ENTRANCE, toy.GROUP, toy.LIFTS)}
    assert manifest["sources"] == [
        {"path": path, "sha256": hashlib.sha256(content).hexdigest(), "bytes": len(content)}
        for path, content in sources.items()
    ]
    assert manifest["files"] == {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
    assert (manifest["case"], manifest["masked"], manifest["hits"][2]["clip_start_s"]) == ("Ann", True, 2)


def test_the_report_gives_the_last_sighting_the_route_and_the_coverage(index, tmp_path):
    files = handed_over(index, ann_case(index, paths=[toy.ENTRANCE, toy.GROUP]), tmp_path)
    text = Page(files["report.html"]).text
    assert "Last confirmed sighting entrance 2024-10-01 14:05:00 UTC" in text
    assert "2024-10-01 14:10:02 14:10:05 lifts 1.00 Likely, not confirmed" in text
    assert "entrance: 6 s of recordings and 3 pictures" in text
    assert [row["camera"] for row in rows_of(files)] == ["entrance", "entrance"]


def test_a_time_from_a_files_date_is_called_a_guess(new_site, tmp_path):
    toy.write_picture(new_site.gallery / "a.jpg", toy.scene((ANN, toy.box_at(100))))
    new_site.build()
    index = new_site.open()
    files = handed_over(index, ann_case(index), tmp_path)
    assert "(a guess) · hit 1" in Page(files["report.html"]).text
    assert rows_of(files)[0]["time_source"] == "modified"


def test_no_bystander_is_anywhere_in_it_not_even_from_the_cases_picture(index, tmp_path):
    case = ann_case(index)
    case.add_crop(index.crop_of(toy.scene((ANN, toy.box_at(100)), (BOB, toy.box_at(135))), whole=True))
    files = handed_over(index, case, tmp_path)
    pictures = all_pictures(files, tmp_path)
    assert len(pictures) > 40
    for pixels in pictures:
        assert shows(pixels, toy.COLOURS[ANN.top]).any()
        assert not any(shows(pixels, toy.COLOURS[colour]).any() for colour in ("green", "yellow", "magenta"))


def test_a_bystander_whom_the_model_missed_is_covered_right_up_to_the_box(new_site, tmp_path):
    pixels = toy.scene((ANN, (101, 61, 133, 141)))
    pixels[61:141, 133:300] = toy.COLOURS["green"]  # too wide to be taken for a person
    toy.write_picture(new_site.gallery / "a.png", pixels)
    new_site.build()
    index = new_site.open()
    ((hit, jpeg),) = preview(index, ann_case(index))
    still = read_picture(jpeg).astype(int)
    assert hit.box == pytest.approx((101, 61, 133, 141), abs=1)
    assert (still[..., 1] - still[..., [0, 2]].max(-1)).max() < 20
    assert shows(still[:, 136:], COVER, 12).all()
    assert shows(still[66:96, 106:128], toy.COLOURS[ANN.top]).all()


def test_unmasked_shows_the_scene_with_the_subject_boxed_and_says_so(index, tmp_path):
    files = handed_over(index, ann_case(index, paths=[toy.GROUP]), tmp_path, masked=False)
    still = read_picture(files[rows_of(files)[0]["still"]])
    assert shows(still[80, 266], toy.COLOURS[DAN.top])
    assert shows(still[80, 137:141], LINE, 90).any()
    assert "not masked" in Page(files["report.html"]).text
    assert json.loads(files["manifest.json"])["masked"] is False


@pytest.mark.parametrize("masked", [True, False])
def test_the_preview_is_what_is_handed_over(index, own_site, tmp_path, masked):
    case = ann_case(index)
    (own_site.gallery / toy.LIFTS).unlink()
    files = handed_over(index, case, tmp_path, masked=masked)
    shown = [(str(hit.appearance), jpeg) for hit, jpeg in preview(index, case, masked=masked)]
    assert shown == [(row["appearance"], files[row["still"]]) for row in rows_of(files)]


def test_metadata_sound_and_the_machines_paths_are_left_out(new_site, tmp_path):
    silent = toy.write_walks(tmp_path / "silent.mkv", [Walk(ANN, 0, 2, 20, 100)], 2)
    with av.open(silent) as source, av.open(new_site.gallery / "a.mkv", "w") as target:
        target.metadata["title"] = "private-title"
        video, audio = target.add_stream_from_template(source.streams.video[0]), target.add_stream("pcm_s16le", 8000)
        sound = av.AudioFrame.from_ndarray(np.ones((1, 32000), np.int16), "s16", "stereo")
        sound.sample_rate, sound.pts = 8000, 0
        target.mux(audio.encode(sound))
        for packet in source.demux():
            if packet.size:
                packet.stream = video
                target.mux(packet)
    exif = Image.Exif()
    exif[0x010F] = "private-make"
    Image.fromarray(toy.scene((ANN, toy.box_at(100)))).save(new_site.gallery / "b.jpg", exif=exif, quality=90)
    (new_site.gallery / "broken.jpg").write_bytes(b"broken")
    new_site.build()
    index = new_site.open()
    files = handed_over(index, ann_case(index), tmp_path)
    assert len(rows_of(files)) == 2
    assert "unreadable: broken.jpg" in Page(files["report.html"]).text
    for content in files.values():
        assert not any(secret in content for secret in (b"private-", b"Exif", tmp_path.name.encode()))
    (clip,) = (tmp_path / "out").glob("clips/*")
    with av.open(clip) as container:
        assert [stream.type for stream in container.streams] == ["video"]
        assert set(container.metadata) == {"major_brand", "minor_version", "compatible_brands"}


@pytest.mark.parametrize(
    ("camera", "cell"),
    [
        ("=1+1", "'=1+1"),
        ("@a", "'@a"),
        ("+1", "'+1"),
        ("-1", "'-1"),
        ("a;=1+1", "a;'=1+1"),
        ("""<script>é, 東 "100%" #$name""", """<script>é, 東 "100%" #$name"""),
    ],
)
def test_odd_names_stay_text(new_site, tmp_path, camera, cell):
    toy.write_picture(new_site.gallery / camera / "<b>.jpg", toy.scene((ANN, toy.box_at(100))))
    new_site.build()
    index = new_site.open()
    files = handed_over(index, ann_case(index, "</title><script>&amp; $made"), tmp_path)
    page, (row,) = Page(files["report.html"]), rows_of(files)
    assert not page.tags & {"script", "b"}
    assert "</title><script>&amp; $made" in page.text
    assert f"Source {camera}/<b>.jpg" in page.text
    assert (row["camera"], row["path"]) == (cell, f"{cell}/<b>.jpg")
    assert json.loads(files["manifest.json"])["sources"][0]["path"] == f"{camera}/<b>.jpg"


@pytest.mark.parametrize("content", [None, b"overwritten"])
def test_a_hit_whose_file_has_gone_keeps_its_crop_and_its_hash(index, own_site, tmp_path, content):
    case, file = ann_case(index, paths=[toy.LIFTS]), own_site.gallery / toy.LIFTS
    digest = hashlib.sha256(file.read_bytes()).hexdigest()
    file.unlink()
    if content:
        file.write_bytes(content)
    files = handed_over(index, case, tmp_path)
    (row,) = rows_of(files)
    assert files[row["still"]] == index.crops(int(row["appearance"]))[0]
    assert (row["clip"], row["sha256"], row["note"]) == ("", digest, handover.NO_FILE)
    assert handover.NO_FILE in Page(files["report.html"]).text


def test_a_file_that_goes_between_still_and_clip_is_noted(index, own_site, tmp_path, monkeypatch):
    def scene_then_unplug(appearance, scene=index.scene):
        pixels = scene(appearance)
        (own_site.gallery / toy.LIFTS).unlink()
        return pixels

    monkeypatch.setattr(index, "scene", scene_then_unplug)
    (row,) = rows_of(handed_over(index, ann_case(index, paths=[toy.LIFTS]), tmp_path))
    assert (row["clip"], row["note"]) == ("", handover.NO_CLIP)


def test_a_case_with_nothing_confirmed_is_refused(index, tmp_path):
    case = ann_case(index, paths=[])
    with pytest.raises(MosError, match="no confirmed hit"):
        preview(index, case)
    with pytest.raises(MosError, match="no confirmed hit"):
        write_handover(index, case, tmp_path / "out.zip")
    assert not list(tmp_path.glob("*.zip"))


def test_an_interruption_leaves_the_old_file_and_no_other(index, tmp_path, monkeypatch):
    def interrupt():
        raise KeyboardInterrupt

    (tmp_path / "out.zip").write_bytes(b"old")
    monkeypatch.setattr(index, "coverage", interrupt)
    with pytest.raises(KeyboardInterrupt):
        write_handover(index, ann_case(index, paths=[toy.GROUP]), tmp_path / "out.zip")
    assert [path.read_bytes() for path in tmp_path.glob("*out.zip")] == [b"old"]
