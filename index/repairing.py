"""Making again whatever an index derives from something else. Cases, marks and settings are left as they are."""

from pathlib import Path

from export.bundle import Bundle
from export.cache import model_fingerprint
from index.checking import broken_files, broken_vectors, database_fault, is_picture, own_manifest
from index.crops import embed_stored
from index.models import copy_bundle, copy_folder
from index.opening import model_folder, sole_writer
from index.packing import pack
from index.printing import counted
from index.rows import stored_vector
from index.segments import broken_segments
from index.store import AMONG, DEFAULT_INDEX, Connection, Store, announce, listed, update_file
from mos_model import STARTER
from mos_model.command import Device
from mos_model.errors import MosError


def repair_index(
    index: str | Path = DEFAULT_INDEX, *, model: str | Path | None = None, device: Device = "auto"
) -> list[str]:
    """Returns a line for each thing done. `model` restores a lost copy of any model but the starter."""
    store, done = Store(Path(index)), []
    with sole_writer(store.folder):
        if database_fault(store):
            _rebuild_lookups(store)
            done.append("Rebuilt the database's look-up tables.")
        meta = store.meta()
        own = copy_folder(store.folder, meta, meta["fingerprint"])
        if own_manifest(store) is None:
            copy_bundle(model_folder(store, Path(model) if model else _starter_of(store)), own)
            done.append("Restored the index's copy of its model.")
        bundle = Bundle.open(own, device)
        with store.reading() as db:  # the slow part, which should not keep a case's writer waiting
            vectors, files, segments = _vectors_again(db, bundle), broken_files(db), broken_segments(db)
        with store.writing() as db:
            db.executemany("UPDATE appearances SET vector = ? WHERE id = ?", [(v, a) for a, v in vectors.items()])
            if vectors:
                done.append(f"Made {counted(len(vectors), 'vector')} again from the stored crops.")
            if orphans := _drop_orphans(db):
                done.append(f"Removed {counted(orphans, 'left-over row')}.")
            if queued := _queue(db, set(files)):
                done.append(f"The next build reads {counted(queued, 'file')} again.")
            if segments:
                db.execute(f"DELETE FROM segments WHERE stamp {AMONG}", listed(segments))
                done.append(f"Made {counted(len(segments), 'segment')} again.")
            announce(db, rewritten=True)
        pack(store)
    return done


def _rebuild_lookups(store: Store) -> None:
    try:
        with store.writing() as db:
            db.execute("REINDEX")
        fault = database_fault(store)
    except MosError as error:
        fault = str(error.__cause__)
    if fault:
        raise MosError(f"The database cannot be repaired ({fault}). Restore a backup, or build into a new --index.")


def _starter_of(store: Store) -> Path:
    if not STARTER.exists() or model_fingerprint(STARTER) != store.meta()["fingerprint"]:
        raise MosError(f"The index {store.folder} has lost its model. Name that model with --model.")
    return STARTER


def _vectors_again(db: Connection, bundle: Bundle) -> dict[int, bytes]:
    """By appearance, where the vector is damaged and the crops are not."""
    vectors = {}
    for appearance in broken_vectors(db, bundle.manifest.dimensions):
        crops = [row[0] for row in db.execute("SELECT jpeg FROM crops WHERE appearance = ?", (appearance,))]
        if crops and all(map(is_picture, crops)):
            vectors[appearance] = stored_vector(list(embed_stored(bundle, crops)[0]))
    return vectors


def _drop_orphans(db: Connection) -> int:
    dropped = 0
    for table, key in {(row["table"], row["fkid"]) for row in db.execute("PRAGMA foreign_key_check")}:
        link = db.execute("SELECT * FROM pragma_foreign_key_list(?) WHERE id = ?", (table, key)).fetchone()
        dropped += db.execute(
            f"DELETE FROM {table} WHERE {link['from']} NOT IN (SELECT id FROM {link['table']})"
        ).rowcount
    return dropped


def _queue(db: Connection, broken: set[int]) -> int:
    """Files with broken rows are begun again. Those that could not be read get another try."""
    unread = {row["id"] for row in db.execute("SELECT id FROM files WHERE problem NOT NULL AND NOT missing")}
    for file in unread:
        update_file(db, file, waiting=True)
    for file in broken:
        update_file(db, file, waiting=True, complete=False, resume_s=0)
    return len(unread | broken)
