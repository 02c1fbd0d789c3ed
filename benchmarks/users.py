"""Eight users search in the page, over its HTTP interface, while it indexes files that keep arriving."""

import argparse
import statistics
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path

from app.watcher import Watcher
from benchmarks.harness import Figures, new_site, report
from index.media.pictures import encode_jpeg
from mos_model.command import positive_float
from tests import toy
from tests.app.client import Answer, ask, served

LOOKS = [("red", "blue"), ("green", "yellow"), ("blue", "red"), ("yellow", "green")]
LOOKS += [("cyan", "cyan"), ("red", "red"), ("green", "green"), ("blue", "blue")]
PEOPLE = {f"{top}-{bottom}": toy.Person(top, bottom) for top, bottom in LOOKS}
"""By the camera that sees only them, so that a hit tells whose it is."""
ARRIVAL_S = 0.5


class User:
    def __init__(self, address: str, camera: str) -> None:
        self.address, self.camera = address, camera
        self.failures: list[str] = []
        self.searches_s: list[float] = []

    def work(self, goes_on: Callable[[], bool]) -> None:
        """Whatever is asked, at least once."""
        while True:
            try:
                self._one_case()
            except (OSError, ValueError) as error:
                self.failures.append(f"{self.camera}: {error}")
            if not goes_on():
                return

    def _one_case(self) -> None:
        added = self._ask("/pictures", "POST", encode_jpeg(toy.crop(PEOPLE[self.camera]))).json()
        case = f"/cases/{added['case']}"
        best = self._search(case, added["key"], [])
        self._ask(f"{case}/marks/{best['appearance']}?verdict=confirmed", "PUT")
        self._search(case, added["key"], [best["appearance"]])
        for view in ("crop", "scene", *["clip"] * (best["offset_s"] is not None)):
            self._ask(f"/appearances/{best['appearance']}/{view}")
        self._ask("/site")
        self._ask(case, "DELETE")

    def _search(self, case: str, key: str, confirmed: list[int]) -> dict:
        started = time.perf_counter()
        answer = self._ask(case).json()
        self.searches_s.append(time.perf_counter() - started)
        if "problem" in answer:
            raise ValueError(answer["problem"])
        hits = [card["hit"] for card in answer["cards"]]
        seen = {hit["camera"] for hit in hits if hit["score"] > 0.9}, [p["key"] for p in answer["pictures"]]
        if (*seen, answer["confirmed"]) != ({self.camera}, [key], confirmed):
            raise ValueError(f"it saw {seen} and the marks {answer['confirmed']}")
        return hits[0]

    def _ask(self, path: str, method: str = "GET", body: bytes | None = None) -> Answer:
        answer = ask(self.address, f"/api{path}", method, body)
        if answer.status != 200:
            raise ValueError(f"{method} {path} gave {answer.status}: {answer.content[:200]!r}")
        return answer


def add_file(gallery: Path, number: int) -> None:
    """For each camera in turn; recordings and pictures by turns. It is moved in whole."""
    turn, place = divmod(number, len(PEOPLE))
    camera, person = list(PEOPLE.items())[place]
    if (turn + place) % 2:
        file = toy.write_walks(gallery.with_name(f"{number}.mp4"), [toy.Walk(person, 0, 1, 10, 60)], 1)
    else:
        file = toy.write_picture(gallery.with_name(f"{number}.jpg"), toy.scene((person, toy.box_at(number % 250))))
    (gallery / camera).mkdir(exist_ok=True)
    file.rename(gallery / camera / file.name)


def measure(folder: Path, seconds: float) -> Figures:
    """It goes on for `seconds`, and then until a file has been indexed under the users' searches."""
    site, numbers, stop = new_site(folder), count(len(PEOPLE)), threading.Event()
    for number in range(len(PEOPLE)):
        add_file(site.gallery, number)
    site.build()
    index = site.open()
    with (
        Watcher(site.gallery, site.index, device="cpu") as watcher,
        served(index, watcher) as address,
        ThreadPoolExecutor(len(PEOPLE)) as pool,
    ):
        users, deadline = [User(address, camera) for camera in PEOPLE], time.monotonic() + seconds
        working = [pool.submit(user.work, lambda: not stop.is_set()) for user in users]
        try:
            while (time.monotonic() < deadline or index.status().files == len(PEOPLE)) and not watcher.indexing.stopped:
                add_file(site.gallery, next(numbers))
                time.sleep(ARRIVAL_S)
        finally:
            stop.set()
        for work in working:
            work.result()
    searches_s, status = [s for user in users for s in user.searches_s], index.status()
    failures = [line for user in users for line in user.failures] + [f"{t.path}: {t.cause}" for t in status.problems]
    return {
        "users": len(users),
        "searches": len(searches_s),
        "median_search_ms": round(1000 * statistics.median(searches_s or [0])),
        "files_indexed_meanwhile": status.files - len(PEOPLE),
        "failures": failures + [f"Indexing stopped: {watcher.indexing.problem}"] * watcher.indexing.stopped,
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.users", description=__doc__)
    parser.add_argument("--seconds", type=positive_float, default=300, metavar="N", help="(300)")
    options = parser.parse_args()
    sys.exit(report(lambda folder: measure(folder, options.seconds)))
