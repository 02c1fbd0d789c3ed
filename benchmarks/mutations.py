"""Cut, flip and pad pictures, recordings, manifests, settings and label files. Each must be read or refused."""

import argparse
import faulthandler
import random
import shutil
import sys
import traceback
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from functools import partial
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image

from benchmarks.harness import Figures, contents, new_site, peak_megabytes, report
from index import MosError, verify_index, write_clip
from index.site import SETTINGS_NAME
from mos_model.command import positive_int
from tests import toy
from tests.footage import write_dav
from training.data.recognise import read_data

CAP_S, CAP_BYTES = 900, 2 * 10**9
"""For the whole run, and for each of its processes."""
TEXT_SHARE = 0.3
HEADER_BYTES = 400
SIZE = (128, 96)
PICTURES = ("jpg", "png", "bmp", "gif", "tif", "webp", "avif", "heic")
RECORDINGS = {
    **{f"a.{suffix}": {} for suffix in ("mp4", "mkv", "ts", "flv", "h264")},
    "early-index.mp4": {"muxer": {"movflags": "faststart"}},
    "h265.mov": {"codec": "libx265"},
    "mjpeg.avi": {"codec": "mjpeg"},
}
SETTINGS = (
    'zone = "Europe/London"\n[cameras.entrance]\nname = "Door"\nclock_offset_s = -90\nignore = [[0, 0, 0.5, 1]]\n'
)
LABELS = {
    "mot/gt/gt.txt": "1,1,11,6,32,80,1,1,1.0\n1,2,61,6,32,80,0,7,0.5\n",
    "mot/seqinfo.ini": "[Sequence]\nname=mot\nframeRate=25\n",
    "yolo/labels/000001.txt": "0 0.2 0.5 0.25 0.8\n2 0.7 0.5 0.2 0.2\n",
    "voc/Annotations/000001.xml": '<?xml version="1.0" encoding="utf-8"?><annotation><object><name>person</name>'
    "<bndbox><xmin>11</xmin><ymin>6</ymin><xmax>42</xmax><ymax>85</ymax></bndbox></object></annotation>",
}


def mutated(content: bytes, chance: random.Random) -> bytes:
    """Half of the places are in the header, where a byte does the most harm."""

    def place() -> int:
        return chance.randrange(chance.choice([len(content), min(len(content), HEADER_BYTES)]))

    kind, changed = chance.choice(["cut", "flip", "flip", "pad"]), bytearray(content)
    if kind == "cut":
        del changed[place() :]
    elif kind == "flip":
        for _ in range(chance.choice([1, 1, 3, 10])):
            changed[place()] ^= chance.choice([1 << chance.randrange(8), 0xFF])
    else:
        at, count = chance.choice([place(), len(content)]), chance.choice([1, 4, 1000])
        changed[at:at] = chance.choice([bytes(count), b"9" * count, chance.randbytes(count)])
    return bytes(changed)


def write_media(folder: Path) -> list[Path]:
    frames = toy.walk_frames([toy.Walk(toy.ANN, 0, 2, 10, 80, top=5)], 2, size=SIZE)
    for name, encoding in RECORDINGS.items():
        toy.write_recording(folder / name, frames, toy.FPS, **encoding)
    write_dav(folder / "a.dav", frames, datetime(2024, 10, 1), toy.FPS)
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 3
    exif[ExifTags.IFD.Exif] = {ExifTags.Base.DateTimeOriginal: "2024:10:01 14:10:05"}
    for suffix in PICTURES:
        Image.fromarray(np.rot90(frames[0], 2)).save(folder / f"a.{suffix}", exif=exif.tobytes())
    return sorted(folder.iterdir())


def media_faults(folder: Path, count: int, chance: random.Random, outcomes: Counter[str]) -> list[str]:
    """The mutants are built together with the files that they came from, and then used as the page would."""
    site = new_site(folder)
    sources = write_media(site.gallery)
    site.build()
    expected = contents(site.index)
    shutil.rmtree(site.index)
    mutants = {f"{n}-{source.name}": source for n, source in enumerate(chance.choices(sources, k=count))}
    for name, source in mutants.items():
        (site.gallery / name).write_bytes(mutated(source.read_bytes(), chance))

    problems, found, index = site.build().problems, contents(site.index), site.open()
    status = index.status()
    outcomes.update("media_reported" if name in problems else "media_read" for name in mutants)
    outcomes["decoder_faults"] = sum(cause.startswith("its decoder") for cause in problems.values())
    faults = [f"{name} was affected" for name in expected if found[name] != expected[name]]
    faults += [f"{name}: {cause}" for name, cause in problems.items() if "hung" in cause or "\n" in cause]
    faults += ["A file is neither indexed nor reported"] * (status.waiting > 0 or found.keys() < mutants.keys())
    faults += ["`status` lists other files than the build"] * ({t.path for t in status.problems} != problems.keys())
    faults += [finding.problem for finding in verify_index(site.index)]
    for name, hit in {hit.path: hit for hit in index.search(toy.crop(toy.ANN), 10 * count)}.items():
        faults += _crash(name, partial(index.scene, hit.appearance))
        if name in problems:
            faults += _crash(name, partial(write_clip, index, hit.appearance, folder / "clip.mp4"))
    for name in mutants:
        if name.endswith(PICTURES):
            faults += _crash(name, partial(index.search, site.gallery / name))
    return faults


def text_faults(folder: Path, count: int, chance: random.Random, outcomes: Counter[str]) -> list[str]:
    site = new_site(folder)
    picture = toy.write_picture(site.gallery / "entrance/a.jpg", toy.scene((toy.ANN, toy.box_at(10, 5)), size=SIZE))
    site.build()
    (site.index / SETTINGS_NAME).write_text(SETTINGS)

    def search() -> None:
        index = site.open()
        index.search(picture)
        index.search(toy.scene((toy.ANN, toy.box_at(10))))

    uses: dict[Path, Callable[[], object]] = {site.index / "bundle/manifest.json": search}
    uses[site.index / SETTINGS_NAME] = search
    for pictures in ("mot/img1", "yolo/images", "voc/JPEGImages"):
        toy.write_picture(folder / pictures / "000001.jpg", toy.scene(size=SIZE))
    for name, text in LABELS.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
        uses[folder / name] = partial(read_data, folder / name.partition("/")[0])

    faults = []
    for file in chance.choices(list(uses), k=count):
        whole = file.read_bytes()
        file.write_bytes(mutated(whole, chance))
        faults += _crash(f"{file.name} as {file.read_bytes()!r:.600}", uses[file])
        file.write_bytes(whole)
    outcomes["texts"] = count
    return faults


def _crash(what: str, use: Callable[[], object]) -> list[str]:
    try:
        with suppress(MosError):
            use()
    except Exception:  # noqa: BLE001  finding these is the point
        return [f"{what}: {traceback.format_exc(-2)}"]
    return []


def measure(folder: Path, mutations: int, seed: int) -> Figures:
    chance, outcomes, texts = random.Random(seed), Counter[str](), round(TEXT_SHARE * mutations)
    failures = media_faults(folder / "media", mutations - texts, chance, outcomes)
    failures += text_faults(folder / "texts", texts, chance, outcomes)
    return {"mutations": mutations, **outcomes, "failures": failures}


if __name__ == "__main__":
    import resource

    parser = argparse.ArgumentParser(prog="python -m benchmarks.mutations", description=__doc__)
    parser.add_argument("--mutations", type=positive_int, default=1000, metavar="N", help="(1000)")
    parser.add_argument("--seed", type=int, default=0, metavar="N")
    options = parser.parse_args()
    resource.setrlimit(resource.RLIMIT_DATA, (CAP_BYTES, CAP_BYTES))
    faulthandler.dump_traceback_later(CAP_S, exit=True)
    sys.exit(report(lambda folder: measure(folder, options.mutations, options.seed) | {"peak_mb": peak_megabytes()}))
