"""The scenes of a site, without boxes or identities."""

import logging
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np

from index.erasures import read_erasures
from index.media.pictures import MediaError, encode_jpeg
from index.store import Store
from mos_model.boxes import no_boxes
from mos_model.command import printable
from mos_model.errors import MosError
from training.data.recognise import MOT17_COPY, find_data, unlabelled_scenes
from training.data.records import Scene, pictures_in
from training.data.scene_labels import unlabelled

FPS, MOST_FRAMES = 2.0, 2000
"""A recording's frames are held in memory."""
SEQUENCES = ("img1", "*/img1", "train/*/img1")
MOMENTS = """
    SELECT DISTINCT path, recording, erased, s.offset_s
    FROM sightings s JOIN appearances a ON a.id = appearance JOIN files f ON f.id = file
    WHERE NOT missing ORDER BY path, s.offset_s
"""
NEEDS_SCENES = "MoS learns from whole scenes. For crops, use --method mar."

T = TypeVar("T")
log = logging.getLogger(__name__)


class SiteScenes(NamedTuple):
    scenes: list[Scene]
    total: int
    """How many there were before they were thinned."""


def thinned(items: Sequence[T], most: int | None) -> list[T]:
    """Evenly."""
    count = min(most or len(items), len(items))
    return [items[n * len(items) // count] for n in range(count)]


def lent_scenes(site: Path, most: int | None) -> SiteScenes | None:
    """Of a recording, or of a data set's training split. None for a folder of footage.

    No file of labels is opened for a recording, PRW, CUHK-SYSU or MOT. Other layouts list their pictures in theirs.
    """
    if not (scenes := _of_recording(site) or unlabelled_scenes(site) or _of_sequences(site)):
        if not (data := find_data(site)):
            if site.is_file():
                raise MosError(f"{site} is not a recording. Name one, a folder of footage, or a data set.")
            return None
        if not (scenes := [_bare(scene.source) for part in data for scene in part.scenes]):
            raise MosError(f"{site} is a data set without training scenes. {NEEDS_SCENES}")
    return SiteScenes(thinned(scenes, most), len(scenes))


def indexed_scenes(store: Store, most: int | None) -> SiteScenes:
    """Those in which an index has seen somebody, but for any from which something was erased."""
    gallery = Path((meta := store.meta())["gallery"])
    if meta["crops"]:
        raise MosError(f"{gallery} was indexed as crops. {NEEDS_SCENES}")
    with store.reading() as db:
        moments = [
            (gallery / path, offset_s if recording else None)
            for path, recording, erased, offset_s in db.execute(MOMENTS)
            if not any(erasure.start_s <= offset_s <= erasure.end_s for erasure in read_erasures(erased))
        ]
    scenes = []
    for path, own in groupby(thinned(moments, most or MOST_FRAMES), lambda moment: moment[0]):
        try:
            scenes += [unlabelled(path) if at is None else _frame(path, at) for _, at in own]
        except (MosError, OSError):
            log.info("Leaving out %s, which cannot be read any more.", printable(str(path)))
    if not scenes:
        raise MosError(f"Nobody was found in {gallery}. Add footage with people in it.")
    return SiteScenes(scenes, len(moments))


def _bare(source: Path | bytes) -> Scene:
    return Scene(source, no_boxes(), np.zeros(0, int))


def _frame(path: Path, offset_s: float) -> Scene:
    from index.media.recordings import frame_at  # only recordings need PyAV

    return _bare(encode_jpeg(frame_at(path, offset_s)))


def _of_recording(path: Path) -> list[Scene]:
    if not path.is_file():
        return []
    from index.media.recordings import RECORDING_SUFFIXES, Recording

    if path.suffix.lower() not in RECORDING_SUFFIXES:
        return []
    try:
        with Recording(path) as recording:
            fps = min(FPS, MOST_FRAMES / (recording.duration_s or 1))
            return [_bare(encode_jpeg(frame.pixels)) for frame in recording.frames(fps)]
    except MediaError as error:
        raise MosError(f"Cannot read {path}: {error}.") from error


def _of_sequences(path: Path) -> list[Scene]:
    """MOTChallenge's, known by their `seqinfo.ini` or their `gt` folder."""
    for pattern in SEQUENCES:
        folders = [f for f in path.glob(pattern) if f.with_name("seqinfo.ini").exists() or f.with_name("gt").exists()]
        if folders:
            once = {MOT17_COPY.sub("-", folder.parent.name): folder for folder in sorted(folders)}
            return [unlabelled(picture) for folder in once.values() for picture in pictures_in(folder)]
    return []
