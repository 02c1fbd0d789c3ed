"""Time `index.build` on a clip, as stills and as video, beside its peers on the same frames and cores."""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable
from contextlib import suppress
from fractions import Fraction
from itertools import chain, repeat
from pathlib import Path

import av
import numpy as np

from benchmarks import peers
from benchmarks.harness import peaks_of
from export.cache import bundle_folder
from index import Index
from index.media.pictures import encode_jpeg, read_picture
from index.media.recordings import Recording, frame_at, read_frames
from mos_model import STARTER
from mos_model.command import positive_int, run

IDLE_S, PEER_SCENES = 180, 12


def write_stills(clip: Path, folder: Path, every: int) -> list[Path]:
    folder.mkdir()
    for frame in read_frames(clip, None):
        if frame.number % every == 0:
            (folder / f"{frame.number:06}.jpg").write_bytes(encode_jpeg(frame.pixels, 95))
    return sorted(folder.iterdir())


def time_process(module: str, *arguments: object) -> tuple[float, float]:
    """Seconds from its start to its end, and in GB the peak memory of it and of its decoders, added up."""
    started, peaks = time.perf_counter(), {}
    process = subprocess.Popen([sys.executable, "-m", module, *map(str, arguments)], stdout=subprocess.DEVNULL)
    while process.returncode is None:
        peaks |= peaks_of(process.pid)
        with suppress(subprocess.TimeoutExpired):
            process.wait(0.5)
    if process.returncode:
        sys.exit(f"{module} failed.")
    return time.perf_counter() - started, sum(peaks.values()) / 1e9


def write_idle(clip: Path, path: Path) -> None:
    """Its first frame for `IDLE_S`, and then the clip."""
    with av.open(str(clip)) as source, av.open(str(path), "w") as target:
        rate, frames = source.streams.video[0].guessed_rate or Fraction(30), source.decode(video=0)
        stream, first = target.add_stream("libx264", rate, {"preset": "veryfast"}), next(frames)
        stream.codec_context.width, stream.codec_context.height = first.width, first.height
        for number, frame in enumerate(chain(repeat(first, round(IDLE_S * rate)), frames)):
            frame.pts, frame.time_base, frame.pict_type = number, 1 / rate, av.video.frame.PictureType.NONE
            target.mux(stream.encode(frame))
        target.mux(stream.encode(None))


def build(gallery: Path, bundle: Path) -> tuple[Index, dict[str, float]]:
    folder = gallery.with_suffix(".index")
    seconds, peak = time_process("index.build", gallery, "--index", folder, "--model", bundle, "--device", "cpu")
    return Index(folder), {"seconds": seconds, "peak_gb": peak}


def time_reading(scenes: Iterable[np.ndarray]) -> tuple[int, float]:
    started = time.perf_counter()
    return sum(1 for _ in scenes), time.perf_counter() - started


def some_scenes(index: Index, gallery: Path) -> list[peers.Scene]:
    """Spread evenly over the index, each with the people that it found there."""
    found: dict[tuple[str, float | None], list[tuple[float, ...]]] = {}
    for seen in index.sightings():
        found.setdefault((seen.path, seen.offset_s), []).append(seen.box)
    scenes = []
    for path, offset_s in sorted(found)[:: max(len(found) // PEER_SCENES, 1)]:
        pixels = read_picture(gallery / path) if offset_s is None else frame_at(gallery / path, offset_s)
        scenes.append((pixels, np.array(found[path, offset_s])))
    return scenes


def show(footage: str, ours: dict[str, float], others: dict[str, float]) -> None:
    """`others` are seconds for the same footage."""
    lines = {"index.build": ours} | {
        name: {"seconds": seconds, "times_faster": seconds / ours["seconds"]} for name, seconds in others.items()
    }
    for name, figures in lines.items():
        print(json.dumps({"footage": footage, "what": name} | {k: round(v, 2) for k, v in figures.items()}), flush=True)


def beside_pipelines(
    index: Index, gallery: Path, scenes: Iterable[np.ndarray], work: Path | None
) -> tuple[dict[str, float], dict[str, float]]:
    """The footage's counts, and the others' seconds."""
    count, decoding = time_reading(scenes)
    pipelines = peers.time_pipelines(some_scenes(index, gallery), work) if work else {}
    others = {"decoding alone": decoding} | {name: decoding + count * each for name, each in pipelines.items()}
    return {"scenes": count, "sightings_per_scene": index.status().sightings / count}, others


def compare(args: argparse.Namespace) -> int:
    bundle, work = bundle_folder(args.model), args.peers and args.peers.resolve()
    with tempfile.TemporaryDirectory() as scratch:
        stills = write_stills(args.clip, gallery := Path(scratch, "stills"), args.every)
        index, ours = build(gallery, bundle)
        counts, others = beside_pipelines(index, gallery, map(read_picture, stills), work)
        others["the papers' network"] = len(stills) * peers.time_papers_network(stills[: args.peer_stills])
        show("stills", ours | counts, others)
        if not work:
            return 0

        (gallery := Path(scratch, "video")).mkdir()
        index, ours = build(Path(shutil.copy(args.clip, gallery)).parent, bundle)
        with Recording(args.clip) as recording:
            frames = (frame.pixels for frame in recording.frames(index.status().fps))
            counts, others = beside_pipelines(index, gallery, frames, work)
            show("video", ours | counts, others | {"real time": recording.end_s})

        (gallery := Path(scratch, "idle")).mkdir()
        write_idle(args.clip, gallery / "idle.mp4")
        show("mostly idle video", build(gallery, bundle)[1], {"real time": IDLE_S + recording.end_s})
    return 0


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    parser.add_argument("clip", type=Path)
    parser.add_argument("--model", type=Path, default=STARTER, metavar="PATH")
    parser.add_argument("--every", type=positive_int, default=2, metavar="N", help="keep each Nth frame (2)")
    parser.add_argument(
        "--peer-stills", type=positive_int, default=3, metavar="N", help="the papers' network's best of (3)"
    )
    explanation = "add YOLO11n with OSNet, which is installed into this folder, and the clip as video"
    parser.add_argument("--peers", type=Path, metavar="DIR", help=explanation)
    sys.exit(run(lambda: compare(parser.parse_args())))
