"""The examples and tables of the index's pages are true."""

import re
import shutil
from dataclasses import fields
from pathlib import Path

import pytest

from index import CameraCoverage, Finding, Hit, Index, Pruning, Receipt, Sighting, Status, Trouble, limits
from index.site import Site
from tests import toy

DOCS = Path(__file__).parents[2] / "docs"
COMMANDS, PYTHON = ((DOCS / name).read_text(encoding="utf-8") for name in ("commands.md", "python.md"))


def blocks(page, language):
    return re.findall(f"```{language}\n(.*?)```", page, re.DOTALL)


def test_the_python_examples_run(toy_site, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("index.opening.STARTER", toy_site.model)
    shutil.copytree(toy_site.gallery, "footage")
    toy.write_picture(Path("person.jpg"), toy.crop(toy.ANN))
    toy.write_picture(Path("group.jpg"), toy.scene(*toy.STILLS[toy.GROUP]))
    exec("\n".join(blocks(PYTHON, "python")), {})
    lines = capsys.readouterr().out.splitlines()
    assert (lines[0], lines[-1]) == ("5 8 {}", "Last seen: lifts, 14:10")


def test_every_method_of_an_index_is_listed():
    listed = re.findall(r"^\| `(\w+)\(", PYTHON, re.MULTILINE)
    assert sorted(listed) == sorted(name for name, value in vars(Index).items() if callable(value) and name[0] != "_")


@pytest.mark.parametrize("answer", [Hit, Sighting, Status, CameraCoverage, Trouble, Pruning, Finding, Receipt])
def test_every_json_field_is_listed(answer):
    section = COMMANDS.partition("## JSON")[2].partition("\n## ")[0]
    assert [field.name for field in fields(answer) if f"`{field.name}`" not in section] == []


def test_the_table_of_limits_is_whole_and_right():
    rows = re.findall(r"\| ([\d,]+) \| `([A-Z_]+)` \|", COMMANDS)
    listed = {name: int(value.replace(",", "")) for value, name in rows}
    assert listed == {name: value for name, value in vars(limits).items() if name.isupper()}


def test_the_example_settings_load(tmp_path):
    (tmp_path / "site.toml").write_text(blocks(COMMANDS, "toml")[0])
    assert Site.load(tmp_path).camera("Lobby_ch3").clock_offset_s == -90
