"""Every action of `python -m index.manage`."""

import json
import shutil
from zipfile import ZipFile

import pytest

from index.media.recordings import read_frames
from tests import toy
from tests.index.manage_command import Command


@pytest.fixture
def manage(own_site, capsys):
    return Command(own_site, capsys)


@pytest.fixture
def ann(own_site):
    """ANN's appearances, by path."""
    return {hit.path: hit.appearance for hit in own_site.open().search(toy.crop(toy.ANN), 3)}


def test_status_counts_and_names_what_could_not_be_read(manage, own_site):
    (own_site.gallery / "lifts/empty.jpg").touch()
    own_site.build()
    lines = manage("status")
    assert {"Cameras: entrance, lifts", "Files: 5 indexed, 0 waiting"} < set(lines)
    assert lines[-1] == "Unreadable: lifts/empty.jpg: the file is empty"
    (status,) = manage.json("status")
    assert (status["appearances"], status["rejected"], status["gallery"]) == (8, 1, str(own_site.gallery))
    assert [problem["path"] for problem in status["problems"]] == ["lifts/empty.jpg"]


def test_no_index_is_one_line(manage, own_site):
    shutil.rmtree(own_site.index)
    assert "There is no index" in manage.refusal("status")


def test_sightings_leave_out_the_rejected_unless_asked(manage):
    seen = manage.json("sightings")
    assert {"path", "box", "confidence", "camera", "time", "offset_s", "appearance"} <= set(seen[0])
    (alone,) = (row for row in seen if row["path"] == toy.ALONE)
    assert alone["box"] == pytest.approx(toy.box_at(100), abs=2)
    assert (alone["camera"], alone["time"][:19], alone["offset_s"]) == ("entrance", "2024-10-01T14:06:00", None)
    assert len({row["appearance"] for row in seen}) == 8
    lines = manage("sightings", "--rejected")
    assert sum(line.endswith("(rejected)") for line in lines) == len(lines) - len(seen) == 3 * toy.RECORDING_S


def test_coverage_follows_the_filters(manage):
    assert [(row["camera"], row["pictures"]) for row in manage.json("coverage")] == [("entrance", 3), ("lifts", 0)]
    summary, gap = manage("coverage", "--camera", "lifts", "--after", "2024-10-01 14:09")
    assert summary.startswith("lifts: 6 s of recordings")
    assert gap == "  no recording searched from 2024-10-01 14:09:00 to 2024-10-01 14:10:00"
    assert "Its cameras are: entrance, lifts" in manage.refusal("coverage", "--camera", "roof")


def test_browse_lists_who_was_there(manage):
    assert [row["path"] for row in manage.json("browse", "14:05", "--minutes", 0.5)] == [toy.GROUP] * 3
    (line,) = manage("browse", "14:05", "--camera", "lifts", "--minutes", 10, "--top", 1)
    assert toy.LIFTS in line
    assert manage("browse", "09:00") == []
    assert "Nobody is indexed around 2024-10-01 09:00:00" in manage.said
    assert "ambiguous" in manage.refusal("browse", "01/10/2024")


def test_a_case_is_made_marked_undone_and_deleted(manage, ann, tmp_path):
    photo, (first, second, third) = toy.write_picture(tmp_path / "ann.png", toy.crop(toy.ANN)), ann.values()
    assert manage("case", "Ann", "--add", photo) == ["Ann: 1 picture, 0 confirmed, 0 rejected"]
    marked = {"name": "Ann", "pictures": 1, "held": False, "confirmed": [first, second], "rejected": [third], "lost": 0}
    assert manage.json("case", "Ann", "--confirm", first, second, "--reject", third) == [marked]
    assert manage.json("case", "Ann", "--clear", first) == [marked | {"confirmed": [second]}]
    assert manage.json("case", "Ann", "--undo") == manage.json("cases") == [marked]
    assert manage("case", "Ann", "--delete") == manage("cases") == []


def test_a_case_takes_the_part_of_a_picture_that_is_named(manage, own_site):
    group = own_site.gallery / toy.GROUP
    assert "--box" in manage.refusal("case", "Ann", "--add", group)
    manage("case", "Ann", "--add", group, "--box", "10,20,50,100")
    index = own_site.open()
    assert index.cases.named("Ann").query().crops == (index.crop_of(group, (10, 20, 50, 100)),)


def test_a_refused_change_opens_no_case(manage, own_site):
    assert "no case named 'Ann'" in manage.refusal("case", "Ann")
    assert "no appearance 999" in manage.refusal("case", "Ann", "--confirm", 999)
    manage("case", "Ann", "--add", own_site.gallery / toy.EMPTY, code=1)
    assert manage("cases") == []


def test_a_route_is_in_order_of_time(manage, ann):
    manage("case", "Ann", "--confirm", ann[toy.GROUP])
    stops = [(row["path"], row["confirmed"]) for row in manage.json("route", "Ann")]
    assert stops == [(toy.ENTRANCE, False), (toy.GROUP, True), (toy.LIFTS, False)]
    assert manage.said == "Last confirmed: entrance, 2024-10-01 14:05:00.\n"
    assert [line.split()[2] for line in manage("route", "Ann")] == ["strong", "confirmed", "strong"]


def test_clip(manage, ann, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert manage.json("clip", ann[toy.LIFTS], "--out", "14:10.mp4") == [{"path": "14:10.mp4"}]
    assert [frame.size for frame in read_frames(tmp_path / "14:10.mp4", None)] == [(toy.WIDTH, toy.HEIGHT)] * 23
    assert "is a picture" in manage.refusal("clip", ann[toy.GROUP], "--out", "b.mp4")
    assert "no appearance 999" in manage.refusal("clip", 999, "--out", "b.mp4")


@pytest.mark.parametrize("flags", [[], ["--unmasked"]])
def test_a_handover_holds_the_stills_of_its_preview(manage, ann, tmp_path, flags):
    manage("case", "Ann", "--confirm", ann[toy.GROUP], ann[toy.LIFTS])
    assert len(manage("handover", "Ann", "--preview", tmp_path / "look", *flags)) == 2
    assert manage("handover", "Ann", "--out", tmp_path / "a.zip", *flags) == [f"Wrote {tmp_path / 'a.zip'}"]
    with ZipFile(tmp_path / "a.zip") as archive:
        assert json.loads(archive.read("manifest.json"))["masked"] == (not flags)
        stills = {name: archive.read(name) for name in archive.namelist() if name.startswith("stills/")}
    assert stills == {f"stills/{path.name}": path.read_bytes() for path in (tmp_path / "look").iterdir()}
    assert "already exists" in manage.refusal("handover", "Ann", "--preview", tmp_path / "look", *flags)


def test_a_handover_needs_a_case_with_a_confirmed_hit(manage, ann, tmp_path):
    assert "no case named" in manage.refusal("handover", "Ann", "--out", tmp_path / "a.zip")
    manage("case", "Ann", "--reject", ann[toy.GROUP])
    assert "no confirmed hit" in manage.refusal("handover", "Ann", "--out", tmp_path / "a.zip")


@pytest.mark.parametrize("action", ["clip", "handover"])
def test_a_file_is_replaced_only_when_forced(manage, ann, tmp_path, action):
    manage("case", "Ann", "--confirm", ann[toy.LIFTS])
    command, out = (action, ann[toy.LIFTS] if action == "clip" else "Ann", "--out"), tmp_path / "out"
    out.write_bytes(b"old")
    assert "--force" in manage.refusal(*command, out)
    assert out.read_bytes() == b"old"
    assert "is a folder" in manage.refusal(*command, tmp_path, "--force")
    assert "There is no folder" in manage.refusal(*command, tmp_path / "nowhere/out")
    manage(*command, out, "--force")
    assert len(out.read_bytes()) > 1000


def test_a_confirmed_hit_that_was_overwritten_is_pointed_out(manage, own_site, ann, tmp_path):
    manage("case", "Ann", "--confirm", ann[toy.GROUP], ann[toy.LIFTS])
    toy.write_walks(own_site.gallery / toy.LIFTS, [], 1)
    own_site.build()
    words = "1 confirmed hit is no longer indexed"
    for action in (["cases"], ["route", "Ann"], ["handover", "Ann", "--out", tmp_path / "a.zip"]):
        manage(*action)
        assert words in manage.said
    with ZipFile(tmp_path / "a.zip") as archive:
        assert words in archive.read("report.html").decode()
        assert json.loads(archive.read("manifest.json"))["lost"] == 1
