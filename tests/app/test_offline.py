"""Nothing leaves, whatever the environment says. The commands run as processes that cannot connect anywhere."""

import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect

from tests import toy
from tests.app.steps import hits, press, search_for
from tests.small_model import saved, small_model
from tests.training.figures import write_crops

ROOT = Path(__file__).parents[2]
TALKATIVE = {f"GRADIO_{name}": "True" for name in ("ANALYTICS_ENABLED", "SHARE", "RUN_HISTORY", "SSR_MODE")} | {
    "GRADIO_SERVER_NAME": "site.example",
    "ORT_DISABLE_TELEMETRY": "0",
    "OTEL_EXPORTER_OTLP_ENDPOINT": "http://site.example",
}


class Recorded:
    def __init__(self, record):
        self._record = record
        self._environment = os.environ | TALKATIVE
        self._environment |= {"PYTHONPATH": str(ROOT / "tests/recorded"), "SOCKET_RECORD": str(record)}

    def start(self, *arguments):
        command = [sys.executable, *map(str, arguments)]
        return subprocess.Popen(command, cwd=ROOT, env=self._environment, stderr=subprocess.PIPE, text=True)

    def run(self, *arguments):
        with self.start(*arguments) as process:
            said = process.stderr.read()
        assert process.returncode == 0, said

    def lines(self, kind):
        lines = (line.partition(" ") for line in self._record.read_text().splitlines())
        return {rest for first, _, rest in lines if first == kind}


@pytest.fixture
def recorded(tmp_path):
    return Recorded(tmp_path / "sockets.txt")


def test_the_record_shows_an_attempt(recorded):
    with pytest.raises(AssertionError, match="This process is offline"):
        recorded.run("-c", "import socket; socket.getaddrinfo('localhost', 80)")
    assert len(recorded.lines("attempt")) == 1


def test_adapting_and_its_export_attempt_no_connection(recorded, tmp_path):
    source = write_crops(tmp_path / "source", np.random.default_rng(0), range(2))
    for height in range(60, 65):
        toy.write_picture(tmp_path / f"site/{height}.png", toy.crop(toy.ANN, height))
    model = saved(small_model(seed=7), tmp_path / "start.safetensors")
    options = "--crops", "--source", source, "--model", model, "--steps", 1, "--out", tmp_path / "run"
    recorded.run("-m", "training.adapt", tmp_path / "site", *options)
    assert recorded.lines("start") >= {"-m training.adapt", "-m export"}
    assert recorded.lines("attempt") == set()


def test_a_build_a_search_and_the_page_attempt_no_connection(recorded, new_site, tabs, tmp_path):
    index, asked = ["--index", new_site.index], []
    recorded.run("-m", "index.build", toy.write_gallery(new_site.gallery), "--model", new_site.model, *index)
    recorded.run("-m", "index.search", toy.write_picture(tmp_path / "ann.jpg", toy.crop(toy.ANN)), *index)
    tabs.on("request", lambda request: asked.append(request.url.removeprefix("blob:")))
    with recorded.start("-m", "app", new_site.gallery, "--port", 0, *index) as server:
        try:
            address = next(found[0] for line in server.stderr if (found := re.search(r"http://\S+", line)))
            (tab := tabs.new_page()).goto(address)
            search_for(tab, toy.CAT)
            press(hits(tab, "strong"), "Confirm")
            expect(hits(tab, "confirmed")).to_have_count(1)
            press(tab, "Hand over")
            with tab.expect_download():
                press(tab, "Download")
            tab.close()
        finally:
            server.send_signal(signal.SIGINT)
    assert recorded.lines("start") >= {"-m index.build", "-m index.media.worker", "-m index.search", "-m app"}
    assert recorded.lines("attempt") == set()
    assert {url.startswith((f"{address}/", "data:")) for url in asked} == {True}
    assert new_site.index.stat().st_mode & 0o777 == 0o700
