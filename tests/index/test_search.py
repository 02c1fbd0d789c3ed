import io
import json
import sys
from datetime import datetime
from pathlib import Path

import pytest

from index import search
from tests import toy

CONTRACT = {"query", "rank", "score", "appearance", "path", "box", "camera", "time", "offset_s", "start_s", "end_s"}


@pytest.fixture
def command(toy_site, tmp_path, monkeypatch, capsys):
    """Runs the command beside some queries, and gives its exit code, its output and its messages."""
    monkeypatch.chdir(tmp_path)
    for name in ("ann", "bob", "eve"):
        toy.write_picture(Path(f"{name}.png"), toy.crop(getattr(toy, name.upper())))
    toy.write_picture(Path("group.png"), toy.scene(*toy.STILLS[toy.GROUP]))
    toy.write_picture(Path("nobody.png"), toy.scene())
    Path("text.jpg").write_text("text")

    def run(*arguments, site=toy_site):
        code = search.main(["--index", str(site.index), *map(str, arguments)])
        out, err = capsys.readouterr()
        lines = out.splitlines()
        return code, list(map(json.loads, lines)) if "--json" in arguments else lines, err.splitlines()

    return run


def test_the_json_keeps_its_contract(command):
    code, hits, messages = command("ann.png", "--json")
    assert (code, messages) == (0, ["Searched 12 s of recordings and 3 pictures from 2 cameras."])
    assert all(hit.keys() >= CONTRACT and hit["query"] == "ann.png" for hit in hits)
    assert [hit["rank"] for hit in hits] == list(range(1, 9))
    assert [hit["score"] for hit in hits] == sorted((hit["score"] for hit in hits), reverse=True)
    best = {hit["path"]: hit for hit in hits[:3]}
    still, walk = best[toy.GROUP], best[toy.LIFTS]
    assert (still["camera"], still["offset_s"], still["box"]) == (
        "entrance",
        None,
        pytest.approx(toy.box_at(140), abs=2),
    )
    assert (walk["camera"], walk["start_s"], walk["end_s"]) == ("lifts", 2, pytest.approx(5.667, abs=0.01))
    assert walk["box"] == pytest.approx(toy.WALKS[toy.LIFTS][1].box(walk["offset_s"]), abs=2.5)
    since_start = datetime.fromisoformat(walk["time"]) - datetime(2024, 10, 1, 14, 10).astimezone()
    assert since_start.total_seconds() == pytest.approx(walk["offset_s"], abs=0.002)


def test_the_text_has_a_line_for_each_hit(command):
    _, lines, _ = command("ann.png", "--top", 1, "--camera", "lifts")
    assert lines[0] == "ann.png"
    (line,) = lines[1:]
    assert line.startswith("  1   1.00 strong    lifts  2024-10-01 14:10:0")
    assert f"{toy.LIFTS} at " in line


def test_a_name_that_the_output_cannot_encode_is_escaped(command, monkeypatch):
    Path("ann.png").rename("人.png")
    with monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", out := io.TextIOWrapper(io.BytesIO(), "ascii", write_through=True))
        assert command("人.png")[0] == 0
    assert out.buffer.getvalue().startswith(rb"\u4eba.png")


@pytest.mark.parametrize(("top", "count"), [(1, 1), (5, 5), (10_000, 8)])
def test_top_counts_hits_however_weak(command, top, count):
    code, hits, messages = command("eve.png", "--top", top, "--json")
    assert (code, len(hits), messages[0]) == (0, count, "eve.png: no convincing match.")


def test_a_lookalike_is_no_convincing_match(command):
    toy.write_picture(Path("other.png"), toy.crop(toy.Person("red", "green")))
    _, hits, messages = command("other.png", "--json")
    assert (hits[0]["strength"], messages[0]) == ("possible", "other.png: no convincing match.")


def test_one_bad_query_does_not_stop_the_others(command):
    code, hits, messages = command("ann.png", "text.jpg", "--top", 1, "--json", "bob.png")
    assert (code, [hit["query"] for hit in hits]) == (3, ["ann.png", "bob.png"])
    assert messages[0].startswith("text.jpg: The picture cannot be read")


def test_several_people_are_listed_as_options_that_work(command):
    code, _, (message,) = command("group.png")
    assert code == 1
    assert "It shows 3 people" in message
    _, hits, _ = command("group.png", "--box", message.split("--box ")[-1], "--json")
    assert hits[0]["box"] == pytest.approx(toy.box_at(250), abs=2)


def test_whole_takes_a_picture_in_which_nobody_is_found(command):
    code, hits, _ = command("nobody.png", "--whole", "--json")
    assert (code, len(hits)) == (0, 8)


def test_together_makes_one_query_of_several_pictures(command):
    _, hits, _ = command("ann.png", "bob.png", "--together", "--json")
    assert [hit["score"] for hit in hits[:5]] == pytest.approx([0.5**0.5] * 5, abs=0.03)
    assert len(hits) == 8


def test_like_starts_from_a_hit(command):
    first, second = command("bob.png", "--top", 2, "--json")[1]
    _, hits, _ = command("--like", first["appearance"], "--top", 2, "--json")
    assert {hit["appearance"]: hit["confirmed"] for hit in hits} == {
        first["appearance"]: True,
        second["appearance"]: False,
    }


def test_a_case_brings_its_pictures_and_marks(command, own_site):
    index = own_site.open()
    case, wrong = index.cases.new("Red top"), index.search("ann.png")[3].appearance
    case.add_crop(index.crop_of("ann.png"))
    case.mark(wrong, "rejected")
    code, hits, _ = command("--case", "Red top", "--json", site=own_site)
    assert (code, len(hits), hits[0]["query"]) == (0, 7, "Red top")
    assert wrong not in [hit["appearance"] for hit in hits]
    assert command("text.jpg", "--case", "Red top", site=own_site)[0] == 3


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["nowhere.jpg"], "No such file"),
        (["."], "Is a directory"),
        (["text.jpg"], "not a picture"),
        (["nobody.png"], "Nobody was found"),
        (["group.png", "--box", "400,0,500,90"], "too little of the 320×180 picture"),
        (["ann.png", "--index", "nowhere"], "There is no index in nowhere"),
        (["ann.png", "--model", "nowhere"], "does not exist"),
        (["ann.png", "--top", "100001"], "limit of 100000"),
        (["ann.png", "--camera", "roof"], "Its cameras are: entrance, lifts."),
        (["ann.png", "--after", "01/10/2024"], "ambiguous"),
        (["ann.png", "--before", "teatime"], "not a time"),
        (["ann.png", "--after", "15:00", "--before", "14:00"], "ends before it starts"),
        (["ann.png", "--device", "cuda"], "No usable CUDA GPU"),
        (["--like", "9" * 30], "no appearance"),
        (["--case", "unheard \udcff of"], "no case named"),
    ],
)
def test_a_mistake_gets_one_line(command, monkeypatch, arguments, words):
    monkeypatch.setattr("export.onnx_runner.cuda_present", lambda: False)
    code, lines, (message,) = command(*arguments)
    assert (code, lines) == (1, [])
    assert words in message


@pytest.mark.parametrize(
    "more",
    [[], ["a", "--box", "1,2,3"], ["a", "--box", "9,9,1,1"], ["a", "--box", "1,1,9,9", "--whole"], ["a", "--top", "0"]],
)
def test_an_impossible_option_is_a_usage_error(command, more):
    with pytest.raises(SystemExit, match="2"):
        command(*more)
