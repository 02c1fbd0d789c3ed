"""Builds on a Ray cluster."""

import os
import pickle
import shutil
import signal
import socket
import sys
import time
from dataclasses import replace
from datetime import UTC, datetime
from fractions import Fraction
from importlib.util import find_spec
from types import SimpleNamespace

import pytest

from benchmarks import kills
from benchmarks.harness import contents
from index import Filters, MosError, build, builder, cluster, forget, indexer, tasks, verify_index
from index.cluster import Cluster
from index.reports import Found
from index.writer import Writer
from tests import toy
from tests.index import ray_cluster
from tests.toy import ANN, BOB, EVE, Walk

needs_ray = pytest.mark.skipif(not find_spec("ray") or os.name != "posix", reason="needs the extra `ray`")
YARD = "yard/2024-10-03_09-00-00.mkv"
"""The newest, and so the first."""
HALL = "hall/2024-10-01_09-00-00.ts"
WALKS = Walk(ANN, 0, 2, 10, 100), Walk(BOB, 2, 4, 200, 100), Walk(EVE, 4, 6, 10, 100)


@pytest.fixture(autouse=True)
def _on_loopback(monkeypatch):
    for name, value in ray_cluster.ON_LOOPBACK.items():
        monkeypatch.setenv(name, value)


@pytest.fixture
def keep_since(monkeypatch):
    """Sets an age limit that ends at this time. The clock stands still, so that two builds expire the same."""
    now = time.time() // 60 * 60
    monkeypatch.setattr("index.retention.time", SimpleNamespace(time=lambda: now))

    def limit(site, *when):
        days = (now - datetime(*when, tzinfo=UTC).timestamp()) / 86400
        (site.index / "site.toml").write_text(f'zone = "UTC"\nkeep_days = {days}')

    return limit


def twin(site):
    return replace(site, index=shutil.copytree(site.index, site.index.with_name("twin")))


def outcome(site, done):
    """All that a build leaves, with the appearances' numbers."""
    index = site.open()
    return {
        "rows": contents(site.index),
        "sightings": list(index.sightings(rejected=True)),
        "hits": index.search(toy.crop(ANN)),
        "audit": [entry["action"] for entry in index.audit.entries()],
        "summary": replace(done, running_on="", seconds=0, work_done=round(done.work_done, 3)),
    }


def stop_at_an_appearance(progress):
    if progress.appearances:
        raise KeyboardInterrupt


@needs_ray
def test_a_build_that_loses_a_worker_equals_the_local_one(new_site, keep_since, monkeypatch):
    """It also resumes a recording, and heeds the age limit and erasures from before it and during it."""
    assert "ray" not in sys.modules or not sys.modules["ray"]._private.ray_constants.ENABLE_RAY_CLUSTER
    site, frames = new_site, toy.walk_frames([Walk(EVE, 0, 700, 5, 50, 5)], 700, Fraction(1, 20), kills.SIZE)
    toy.write_recording(site.gallery / "gate/2024-10-02_09-00-00.mp4", frames, Fraction(1, 20))
    with pytest.raises(KeyboardInterrupt):
        site.build(on_progress=stop_at_an_appearance)
    kills.write_gallery(site.gallery)
    (site.gallery / "yard/a.mkv").rename(site.gallery / YARD)
    for path in ("old/2020-01-01_09-00-00.jpg", "lifts/2024-09-02_09-00-00.jpg"):
        toy.write_picture(site.gallery / path, toy.scene((BOB, toy.box_at(len(path)))))
    keep_since(site, 2023, 1, 1)
    local, killed = twin(site), []

    def build_and_forget(site, then=lambda: None, **options):
        def meanwhile(progress):
            if progress.appearances and not forgotten:
                period = Filters(after="2024-10-03 09:11", before="2024-10-03 09:12")
                forgotten.append(forget(site.index, filters=period, delete=True))
                then()

        forgotten = []
        forget(site.index, filters=Filters(after="2024-09-02", before="2024-09-03"), delete=True)
        return outcome(site, site.build(on_progress=meanwhile, **options))

    expected = build_and_forget(local)
    monkeypatch.setattr(cluster, "_Actor", ray_cluster.Stalling)
    with ray_cluster.running() as (address, stalled):

        def kill():
            killed.append(int(stalled.read_text()))
            os.kill(killed[0], signal.SIGKILL)

        assert build_and_forget(site, kill, ray=address) == expected
    done = expected["summary"]
    assert (len(killed), done.indexed, done.expired, done.forgotten) == (1, 18, 1, 1)
    assert (done.scenes, sorted(done.problems)) == (20 + 45 + 40 + 15, ["door/empty.jpg", YARD])
    assert expected["audit"].count("forget") == 2
    assert verify_index(site.index) == []


class TestWorker:
    """The cluster's tasks, run here. The recording has three stretches."""

    @pytest.fixture
    def site(self, new_site, monkeypatch):
        monkeypatch.setattr(indexer, "STRETCH_S", 2)
        monkeypatch.setenv("MOS_SEARCH_CONFIG", os.environ["MOS_SEARCH_CONFIG"])  # a worker changes it
        new_site.build()
        toy.write_walks(new_site.gallery / HALL, WALKS, 6, options={"bf": "0"})
        return new_site

    @staticmethod
    def parcels(site, brief, task):
        worker = tasks.Worker(brief, tasks.bundle_files(site.model), "cpu", 1)
        return [pickle.loads(pickle.dumps(parcel)) for parcel in worker.parcels(task)]

    def build(self, site, deliver=None):
        """`deliver` is given a task's brief and the task, and gives the parcels that arrive."""

        def reports(records, jobs):
            brief, planned = tasks.plan(records, jobs)
            run = deliver or (lambda *work: self.parcels(site, *work))
            return tasks.unpack((parcel for task in planned for parcel in run(brief, task)), jobs)

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(builder, "Indexer", lambda w, *_: SimpleNamespace(reports=lambda jobs: reports(w, jobs)))
            return site.build()

    def test_what_has_expired_is_not_looked_at(self, site, keep_since):
        keep_since(site, 2024, 10, 1, 9, 0, 2, 900_000)
        local, done = twin(site), self.build(site)
        assert done.scenes == 9
        assert outcome(site, done) == outcome(local, local.build())

    def test_a_copy_of_a_forgotten_file_is_not_looked_at(self, site):
        site.build()
        forget(site.index, files=[HALL], delete=True)
        shutil.copy(site.gallery / HALL, site.gallery / "copy.ts")
        done = self.build(site)
        assert (done.scenes, done.forgotten) == (0, 2)

    def test_only_the_crops_that_are_kept_are_sent(self, site, monkeypatch):
        monkeypatch.setattr(indexer, "STRETCH_S", 300)
        toy.write_walks(site.gallery / HALL, [Walk(ANN, 0, 12, 10, 250)], 12)
        local, sent, enter = twin(site), [], Writer.enter
        expected = outcome(local, local.build())
        monkeypatch.setattr(Writer, "enter", lambda writer, report: sent.append(report) or enter(writer, report))
        assert outcome(site, self.build(site)) == expected
        assert [pickle.dumps(report).count(b"JFIF") for report in sent if isinstance(report, Found)] == [3]

    def test_a_repeat_that_does_not_follow_on_leaves_no_hole(self, site):
        def lost_and_repeated(brief, task):
            first = self.parcels(site, brief, task)
            toy.write_walks(site.gallery / HALL, [Walk(toy.CAT, 0, 6, 10, 250)], 6)
            return first[:1] + self.parcels(site, brief, task)[1:]

        local = twin(site)
        assert self.build(site, lost_and_repeated).problems == {HALL: tasks.CHANGED_MEANWHILE}
        assert site.open().search(toy.crop(toy.CAT))[0].score < 0.3
        self.build(site)
        local.build()
        assert contents(site.index) == contents(local.index)

    @pytest.mark.parametrize(
        ("change", "words"), [({"code": "other"}, "another version"), ({"meta": {"gallery": "/absent"}}, "Mount it")]
    )
    def test_a_machine_that_is_not_set_up_says_so(self, site, change, words):
        with pytest.raises(MosError, match=words):
            self.build(site, lambda brief, task: self.parcels(site, replace(brief, **change), task))


@pytest.mark.parametrize(
    ("machines", "device", "expected"),
    [
        ([{}, {"CPU": 8}, {"CPU": 4}], "auto", Cluster(12, 1, False)),
        ([{"CPU": 8, "GPU": 1}], "cpu", Cluster(8, 1, False)),
        ([{"CPU": 64}, {"CPU": 24, "GPU": 4}, {"CPU": 8, "GPU": 1}], "auto", Cluster(5, 6, True)),
        ([{"CPU": 64, "GPU": 1}, {"GPU": 1}], "cuda", Cluster(1, 16, True)),
        ([{"CPU": 2, "GPU": 4}], "cuda", Cluster(2, 1, True)),
    ],
)
def test_every_worker_fits_on_a_machine(machines, device, expected):
    assert Cluster.of(machines, device, 16) == expected


@pytest.mark.parametrize(("machines", "device", "words"), [([{"CPU": 8}], "cuda", "no GPU"), ([{}], "cpu", "no cores")])
def test_a_cluster_that_cannot_do_the_work_is_refused(machines, device, words):
    with pytest.raises(MosError, match=words):
        Cluster.of(machines, device, 16)


def refusal(site, capsys, address):
    assert build.main([str(site.gallery), "--index", str(site.index), "--ray", address]) == 1
    assert not site.index.exists()
    (line,) = capsys.readouterr().err.splitlines()
    return line


def test_without_the_extra_the_option_gets_one_line(new_site, capsys, monkeypatch):
    for name in ("ray", "ray.data"):
        monkeypatch.setitem(sys.modules, name, None)
    assert "pip install -e '.[ray]'" in refusal(new_site, capsys, "auto")


@needs_ray
@pytest.mark.parametrize("address", ["", "local", "ray://127.0.0.1:10001", "127.0.0.1", "127.0.0.1:70000"])
def test_an_address_of_another_form_gets_one_line(new_site, capsys, address):
    assert "takes the HOST:PORT" in refusal(new_site, capsys, address)


@needs_ray
def test_an_address_where_nothing_listens_gets_one_line(new_site, capsys):
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        assert "No Ray cluster answers" in refusal(new_site, capsys, f"127.0.0.1:{ours.getsockname()[1]}")
