import os
import subprocess
import sys
from pathlib import Path

import pytest

from index import build
from tests import toy


@pytest.fixture
def command(new_site, capsys):
    """Runs the command on `new_site`, and gives its exit code and its lines."""

    def run(*more, gallery=new_site.gallery):
        code = build.main(list(map(str, [gallery, "--index", new_site.index, "--model", new_site.model, *more])))
        out, err = capsys.readouterr()
        assert out == ""
        return code, err.splitlines()

    return run


def test_it_says_what_it_ran_on_and_what_it_did(new_site, command):
    toy.write_picture(new_site.gallery / "a.jpg", toy.scene((toy.ANN, toy.box_at(50))))
    (new_site.gallery / "notes.pdf").touch()
    code, lines = command("--device", "cpu")
    assert (code, lines[0]) == (0, "Running ONNX Runtime on the CPU.")
    assert any("100%" in line for line in lines)
    assert lines[-3].startswith("Indexed 1 file in ")
    assert lines[-3].endswith(" s: 1 scene, 1 sighting, 1 appearance.")
    assert lines[-2] == "Neither pictures nor recordings: 1."
    assert "down to 5% of a scene's height" in lines[-1]
    assert "Unchanged: 1." in command()[1][-2]


def test_each_unreadable_file_gets_one_line_and_the_exit_code_says_so(new_site, command):
    toy.write_picture(new_site.gallery / "good.jpg", toy.scene((toy.ANN, toy.box_at(50))))
    (new_site.gallery / "two\nlines.jpg").touch()
    for _ in range(2):
        code, lines = command()
        assert code == 3
        assert [line for line in lines if "Cannot" in line] == [r"Cannot read two\nlines.jpg: the file is empty."]
    assert new_site.open().status().appearances == 1


def test_an_empty_gallery_is_pointed_out(command):
    code, lines = command()
    assert code == 0
    assert any("holds no pictures or recordings" in line for line in lines)


@pytest.mark.parametrize(
    ("gallery", "more", "words"),
    [
        ("nowhere", [], "The gallery nowhere does not exist"),
        ("file", [], "The gallery file is a file"),
        ("gallery", ["--index", "file"], "file is a file"),
        ("gallery", ["--index", "file/index"], "Not a directory"),
        ("gallery", ["--index", "."], "holds other files"),
        ("gallery", ["--model", "nowhere"], "nowhere does not exist"),
        ("gallery", ["--model", "file"], "not a whole MoS Search checkpoint"),
        ("gallery", ["--min-height", "2"], "at least 8 pixels"),
        ("gallery", ["--device", "cuda"], "No usable CUDA GPU"),
    ],
)
def test_a_mistake_gets_one_line_and_leaves_nothing(command, tmp_path, monkeypatch, gallery, more, words):
    monkeypatch.setattr("export.onnx_runner.cuda_present", lambda: False)
    monkeypatch.chdir(tmp_path)
    Path("file").write_text("text")
    code, (line,) = command(*more, gallery=gallery)
    assert code == 1
    assert words in line
    assert sorted(path.name for path in tmp_path.iterdir()) == ["file", "gallery"]


@pytest.mark.parametrize("more", [["--fps", "0"], ["--fps", "nan"], ["--min-height", "-1"], ["--device", "tpu"]])
def test_an_impossible_option_is_a_usage_error(command, more):
    with pytest.raises(SystemExit, match="2"):
        command(*more)


def test_ctrl_c_ends_watching_and_keeps_what_was_indexed(new_site, command, monkeypatch):
    class Interrupted:
        def is_set(self):
            return False

        def wait(self, _):
            raise KeyboardInterrupt

    toy.write_picture(new_site.gallery / "a.jpg", toy.scene((toy.ANN, toy.box_at(50))))
    monkeypatch.setattr(build, "threading", type("threading", (), {"Event": Interrupted}))
    code, lines = command("--watch")
    assert code == 130
    assert "Watching the gallery" in lines[0]
    assert lines[-1].startswith("Stopped.")
    assert new_site.open().status().appearances == 1


def test_building_and_searching_never_import_torch(toy_site, tmp_path):
    """Also that the index is `mos-index` by default."""
    script = """if True:
        import sys
        from index import build, manage, search
        gallery, model, query = sys.argv[1:]
        codes = build.main([gallery, "--model", model]), search.main([query]), manage.main(["status"])
        print(codes, "torch" in sys.modules)
    """
    arguments = toy_site.gallery / "lifts", toy_site.model, toy_site.gallery / toy.ALONE
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])}
    command = [sys.executable, "-c", script, *arguments]
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=True)
    assert done.stdout.splitlines()[-1] == "(0, 0, 0) False"
    assert (tmp_path / "mos-index/index.sqlite").is_file()
