"""Time the page in Chromium over a large synthetic index: from an upload to visible hits, and to a playing clip."""

import argparse
import json
import os
import re
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import av
import numpy as np
from playwright.sync_api import Page, sync_playwright

from app.site import SAMPLE
from index import Index, MosError, build_index
from index.media.pictures import encode_jpeg, read_picture
from index.media.recordings import read_frames
from index.options import add_model
from index.store import VECTOR_TYPE, Store, announce
from mos_model.command import FAILED, positive_int, run, say
from mos_model.resizing import resize

BARS_MS = {"hits_ms": 500, "clip_ms": 2000}
WIDTH, HEIGHT, RATE, KEY_EVERY, SECONDS = 1920, 1080, 25, 50, 6
CAMERAS, APPEARANCES_PER_FILE, FILE_EVERY_S = 10, 100, 600
QUERY = SAMPLE / "queries/red-and-navy-jacket.jpg"

# Milliseconds from an event to the first painted frame in which each test holds, by the browser's own clock.
STOPWATCH = """([event, tests]) => {
    const reached = (test) => new Promise(function look(resolve) {
        requestAnimationFrame(() => eval(test) ? setTimeout(() => resolve(performance.now())) : look(resolve));
    });
    window.timed = new Promise((resolve) => addEventListener(event, resolve, { capture: true, once: true }))
        .then(async ({ timeStamp }) => (await Promise.all(tests.map(reached))).map((time) => time - timeStamp));
}"""
HITS_SHOWN = "document.querySelector('#hits .crop')?.naturalWidth"
SCENE_SHOWN = "document.querySelector('#hits .scene:not(.loading)')"
PLAYING = "document.querySelector('video')?.currentTime || document.querySelector('#screen [role=alert]')"


def write_recording(path: Path) -> None:
    """The start of the sample footage, as a recorder would store it: 1080p H.264, with a key frame every 2 s."""
    path.parent.mkdir(parents=True)
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", RATE, {"preset": "veryfast", "g": str(KEY_EVERY)})
        stream.codec_context.width, stream.codec_context.height = WIDTH, HEIGHT
        written = 0
        for frame in read_frames(min(SAMPLE.glob("gallery/*/*.mp4")), None):
            if frame.offset_s >= SECONDS:
                break
            top = frame.pixels[: frame.pixels.shape[1] * HEIGHT // WIDTH]
            enlarged = av.VideoFrame.from_ndarray(resize(top, WIDTH, HEIGHT), "rgb24").reformat(format="yuv420p")
            while written <= frame.offset_s * RATE:
                enlarged.pts, written = written, written + 1
                container.mux(stream.encode(enlarged))
        container.mux(stream.encode(None))


def fill_up(gallery: Path, folder: Path, total: int) -> None:
    """Add appearances with random vectors, in links to the one real recording, until there are `total`."""
    random, crop = np.random.default_rng(0), encode_jpeg(np.zeros((16, 8, 3), np.uint8))
    with Store(folder).writing() as db:

        def insert(table: str, row: dict[str, object]) -> int | None:
            places = ", ".join(f":{column}" for column in row)
            return db.execute(f"INSERT INTO {table} ({', '.join(row)}) VALUES ({places})", row).lastrowid

        file = dict(db.execute("SELECT * FROM files").fetchone())
        real = [dict(row) for row in db.execute("SELECT * FROM appearances WHERE NOT rejected")]
        if not real:
            raise MosError("The model finds nobody in the sample footage. Name another with --model.")
        for number in range(total - len(real)):
            if number % APPEARANCES_PER_FILE == 0:
                turn, camera = divmod(number // APPEARANCES_PER_FILE, CAMERAS)
                os.link(gallery / file["path"], gallery / (path := f"{camera}-{turn}.mp4"))
                origin = {"path": path, "camera": f"camera {camera}", "clock": file["clock"] + turn * FILE_EVERY_S}
                copy = insert("files", file | origin | {"id": None})
            like = real[number % len(real)]
            vector = random.standard_normal(len(np.frombuffer(like["vector"], VECTOR_TYPE)))
            stored = (vector / np.linalg.norm(vector)).astype(VECTOR_TYPE).tobytes()
            added = insert("appearances", like | {"id": None, "file": copy, "vector": stored})
            scene = {"appearance": added, "offset_s": like["offset_s"]}
            insert("sightings", scene | {edge: like[edge] for edge in ("x1", "y1", "x2", "y2")} | {"confidence": 1})
            insert("crops", scene | {"rank": 0, "jpeg": crop})
        announce(db, rewritten=False)


@contextmanager
def served(folder: Path, device: str) -> Iterator[str]:
    """The address of `python -m app`, in a process of its own."""
    command = [sys.executable, "-m", "app", "--index", str(folder), "--port", "0", "--device", device]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            line = ""
            for line in server.stderr or ():
                if found := re.search(r"http://\S+", line):
                    yield found[0]
                    return
            raise MosError(f"The page did not start: {line.strip()}")
        finally:
            server.send_signal(signal.SIGINT)


def time_search(page: Page, number: int) -> dict[str, float]:
    """Each round's picture differs a little from the others, so that no vector comes from a cache."""
    picture = encode_jpeg(read_picture(QUERY), 95 - number % 60)
    page.wait_for_selector("#start-coverage h2")
    page.wait_for_selector("#hits .card", state="detached")
    page.evaluate(STOPWATCH, ["change", [HITS_SHOWN, SCENE_SHOWN]])
    page.set_input_files("#first-pictures", {"name": "query.jpg", "mimeType": "image/jpeg", "buffer": picture})
    page.wait_for_selector("#hits .card")
    hits_ms, scene_ms = page.evaluate("timed")

    page.evaluate(STOPWATCH, ["click", [PLAYING]])
    page.locator("#hits .play").first.click()
    (clip_ms,) = page.evaluate("timed")
    if not page.locator("video").count():
        raise MosError(f"The clip did not play: {page.inner_text('#screen')}")
    page.keyboard.press("Escape")
    page.click("#new-search")
    return {"hits_ms": hits_ms, "first_scene_ms": scene_ms, "clip_ms": clip_ms}


def measure(options: argparse.Namespace) -> int:
    if not (chromium := shutil.which("chromium")):
        raise MosError("chromium is not on PATH. On Debian: sudo apt-get install chromium")
    with tempfile.TemporaryDirectory() as scratch:
        gallery, folder = Path(scratch, "gallery"), Path(scratch, "index")
        say(f"Making an index of {options.appearances} appearances.")
        write_recording(gallery / "crossing/2024-10-01_14-00-00.mp4")
        build_index(gallery, folder, model=options.model, fps=1, device=options.device)
        fill_up(gallery, folder, options.appearances)
        appearances = Index(folder, device="cpu").status().appearances
        with (
            served(folder, options.device) as address,
            sync_playwright() as playwright,
            playwright.chromium.launch(executable_path=chromium) as browser,
        ):
            page = browser.new_page(viewport={"width": 1440, "height": 900})
            page.goto(address)
            rounds = [time_search(page, number) for number in range(options.rounds)]
    medians = {name: round(statistics.median(times[name] for times in rounds)) for name in rounds[0]}
    slowest = {name: round(max(times[name] for times in rounds)) for name in rounds[0]}
    print(json.dumps({"appearances": appearances, "median": medians, "slowest": slowest, "bars": BARS_MS}))
    return 0 if all(medians[name] < bar for name, bar in BARS_MS.items()) else FAILED


def main(argv: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.page", description=__doc__)
    parser.add_argument("--appearances", type=positive_int, default=100_000, metavar="N", help="in the index (100000)")
    parser.add_argument("--rounds", type=positive_int, default=7, metavar="N", help="searches and clips to time (7)")
    add_model(parser)
    options = parser.parse_args(argv)
    return run(lambda: measure(options))


if __name__ == "__main__":
    sys.exit(main())
