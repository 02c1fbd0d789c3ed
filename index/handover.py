"""The hand-over: a case's confirmed hits as one zip, for someone who has no access to the index."""

import hashlib
import json
from datetime import UTC, datetime
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

from index.actors import THIS_USER, Actor
from index.answers import Hit, Query
from index.cases import Case
from index.clips import cut_clip
from index.exhibits import Exhibit, table
from index.media.pictures import encode_jpeg
from index.painting import paint, reduced_size
from index.reader import Index
from index.report import report
from index.scratch import scratch_in
from index.store import Store
from mos_model.errors import MosError
from mos_model.files import replacing, sha256
from mos_model.resizing import resize

FORMAT_VERSION = 1
CLIP_SECONDS, LONGEST_SIDE = 8.0, 1920
NO_FILE = "Its file was missing, changed or unreadable, so there is only the crop that the index had stored."
NO_CLIP = "No clip could be read from its file."


def preview(index: Index, case: Case, *, masked: bool = True, by: Actor = THIS_USER) -> list[tuple[Hit, bytes]]:
    """Each confirmed hit, in order of time, with its JPEG still exactly as `write_handover` writes it."""
    hits = _confirmed(index, case.query())
    index.audit.record(by, "hand-over preview", case, masked=masked, appearances=[hit.appearance for hit in hits])
    return [(hit, _still(index, hit, masked)[0]) for hit in hits]


def write_handover(index: Index, case: Case, out: Path, *, masked: bool = True, by: Actor = THIS_USER) -> None:
    """Write the zip whole or not at all. If `masked`, its pictures show the subject's box and nothing else.

    The case's own pictures, and those of hits that nobody confirmed, are never in it: they may show anyone.
    """
    query, made = case.query(), index.moment(datetime.now(UTC))
    hits, lost = _confirmed(index, query), case.lost()
    with replacing(Path(out)) as partial, ZipFile(partial, "w", ZIP_DEFLATED) as file:
        archive = _Archive(file)
        exhibits = [_add_exhibit(archive, index, number, hit, masked) for number, hit in enumerate(hits, 1)]
        page = report(case.name, made, by.who, exhibits, index.route(query), index.coverage(), masked=masked, lost=lost)
        archive.add("report.html", page.encode())
        archive.add("hits.csv", table(exhibits))
        manifest = {
            "format": FORMAT_VERSION,
            "case": case.name,
            "made": made.isoformat(timespec="seconds"),
            "by": by.who,
            "masked": masked,
            "model": index.bundle.manifest.fingerprint,
            "sources": list({e.hit.path: _source(e) for e in exhibits}.values()),
            "hits": [_entry(exhibit) for exhibit in exhibits],
            "lost": lost,
            "files": archive.hashes,
        }
        archive.add("manifest.json", json.dumps(manifest, indent=2).encode())
        file.close()
        handed = [hit.appearance for hit in hits]
        index.audit.record(by, "hand-over", case, masked=masked, appearances=handed, sha256=sha256(partial))


def still_name(number: int, hit: Hit) -> str:
    """Nothing in it comes from a name in the gallery, so it is safe on every file system."""
    return f"{number:02}_{hit.time:%Y-%m-%d_%H-%M-%S}.jpg"


class _Archive:
    def __init__(self, file: ZipFile) -> None:
        self._file = file
        self.hashes: dict[str, str] = {}

    def add(self, name: str, content: bytes) -> None:
        self._file.writestr(name, content)
        self.hashes[name] = hashlib.sha256(content).hexdigest()


def _confirmed(index: Index, query: Query) -> list[Hit]:
    if not (hits := index.confirmed(query)):
        raise MosError("The case has no confirmed hit to hand over. Confirm at least one first.")
    return sorted(hits, key=lambda hit: (hit.start.timestamp(), hit.appearance))


def _still(index: Index, hit: Hit, masked: bool) -> tuple[bytes, bool]:
    """The JPEG, and whether it is from the hit's file."""
    try:
        scene = index.scene(hit.appearance)
    except (MosError, OSError):
        return index.crops(hit.appearance)[0], False
    scene = resize(scene, *reduced_size(hit, LONGEST_SIDE)).copy()
    return encode_jpeg(paint(scene, hit, hit.box, masked=masked)), True


def _add_exhibit(archive: _Archive, index: Index, number: int, hit: Hit, masked: bool) -> Exhibit:
    name = Path(still_name(number, hit))
    jpeg, from_file = _still(index, hit, masked)
    archive.add(still := f"stills/{name}", jpeg)
    clip, clip_start_s, note = None, None, "" if from_file else NO_FILE
    if from_file and hit.offset_s is not None:
        with scratch_in(index.folder) as folder:
            cut = folder / name.with_suffix(".mp4")
            try:
                clip_start_s = cut_clip(index, hit.appearance, cut, masked, CLIP_SECONDS, LONGEST_SIDE)
            except MosError:
                note = NO_CLIP
            else:
                archive.add(clip := f"clips/{cut.name}", cut.read_bytes())
    with Store(index.folder).reading() as db:
        digest, size = db.execute("SELECT sha256, hashed_size FROM files WHERE path = ?", (hit.path,)).fetchone()
    return Exhibit(number, hit, digest, size, index.crops(hit.appearance)[0], jpeg, still, clip, clip_start_s, note)


def _source(exhibit: Exhibit) -> dict[str, object]:
    return {"path": exhibit.hit.path, "sha256": exhibit.sha256, "bytes": exhibit.hashed_size}


def _entry(exhibit: Exhibit) -> dict[str, object]:
    of_hit = {name: getattr(exhibit.hit, name) for name in ("appearance", "path", "offset_s", "box")}
    return of_hit | {name: getattr(exhibit, name) for name in ("still", "clip", "clip_start_s", "note")}
