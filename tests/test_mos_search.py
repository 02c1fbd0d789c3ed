import sys
from importlib.util import find_spec
from types import SimpleNamespace

import pytest

from mos_search import COMMANDS, main


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_names_a_module_that_exists(name):
    assert find_spec(COMMANDS[name].module)


def test_a_command_gets_the_remaining_arguments_and_sets_the_status(monkeypatch):
    received = []
    monkeypatch.setitem(sys.modules, "index.search", SimpleNamespace(main=lambda argv: received.append(argv) or 3))
    monkeypatch.setattr(sys, "argv", ["mos-search", "search", "a.jpg", "--help"])
    assert [main(), main(["search"])] == [3, 3]
    assert received == [["a.jpg", "--help"], []]


@pytest.mark.parametrize("argv", [[], ["-h"], ["--help"]])
def test_the_usage_lists_every_command(argv, capsys):
    assert main(argv) == 0
    assert set(COMMANDS) <= set(capsys.readouterr().out.split())


def test_an_unknown_command_gets_one_line(capsys):
    assert main(["serch"]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert "'serch'" in line
    assert "search," in line
