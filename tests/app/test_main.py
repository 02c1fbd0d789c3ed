import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from app.__main__ import main
from app.network import Network
from index.media.pictures import encode_jpeg
from tests import toy
from tests.app.client import ask


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        (["--port", "0"], "python -m index.build"),
        (["absent", "--port", "0"], "absent does not exist"),
        (["--host", "0.0.0.0"], "SSH tunnel"),
        (["--host", "site.example"], "SSH tunnel"),
        (["--name", "site.example"], "plain HTTP"),
        (["--proxy", "127.0.0.1"], "--name"),
        (["--proxy", "*", "--name", "site.example"], "IP address"),
        (["--proxy", "127.0.0.1", "--name", "https://site.example"], "no scheme or port"),
        (["--key", "key.pem"], "--key needs --cert"),
        (["--cert", "absent.pem"], "Cannot serve TLS from absent.pem (No such file"),
        (["--cert", __file__], "Give a PEM certificate"),
        (["--port", "70000"], "from 0 to 65535"),
    ],
)
def test_a_mistake_gets_one_line_and_writes_nothing(arguments, advice, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(arguments) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert advice in line
    assert list(tmp_path.iterdir()) == []


def test_a_port_in_use_gets_one_line(toy_site, capsys):
    with Network("localhost", 0).listen() as taken:
        port = taken.getsockname()[1]
        assert main(["--index", str(toy_site.index), "--port", str(port)]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert f"Port {port} is in use" in line


def test_other_computers_are_not_served_without_accounts(toy_site, capsys):
    assert main(["--index", str(toy_site.index), "--proxy", "127.0.0.1", "--name", "site.example"]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert "manage account NAME --role admin" in line


def test_the_age_limit_is_applied_and_the_folder_closed_before_the_page_is_served(own_site, monkeypatch):
    (own_site.index / "site.toml").write_text("keep_days = 30")
    own_site.index.chmod(0o755)
    seen = []
    monkeypatch.setattr("uvicorn.Server.run", lambda *_: seen.append(own_site.open().status().appearances))
    assert main(["--index", str(own_site.index), "--port", "0", "--device", "cpu"]) == 0
    assert (seen, own_site.index.stat().st_mode & 0o777) == ([0], 0o700)


def test_a_gallery_is_indexed_while_it_is_served_until_ctrl_c(new_site):
    toy.write_picture(new_site.gallery / "door/a.jpg", toy.scene((toy.ANN, toy.box_at(40))))
    options = [new_site.gallery, "--index", new_site.index, "--model", new_site.model, "--device", "cpu", "--port", "0"]
    command, root = [sys.executable, "-m", "app", *options], Path(__file__).parents[2]
    with subprocess.Popen(command, cwd=root, stderr=subprocess.PIPE, text=True) as server:
        try:
            address = next(found[0] for line in server.stderr if (found := re.search(r"http://\S+", line)))
            while (indexing := ask(address, "/api/site").json()["indexing"])["waiting"] and not indexing["stopped"]:
                time.sleep(0.1)
            case = ask(address, "/api/pictures", "POST", encode_jpeg(toy.crop(toy.ANN))).json()["case"]
            cards = ask(address, f"/api/cases/{case}").json()["cards"]
        finally:
            server.send_signal(signal.SIGINT)
        assert (server.stderr.read(), server.wait()) == ("", 0)
    assert [card["hit"]["path"] for card in cards] == ["door/a.jpg"]
