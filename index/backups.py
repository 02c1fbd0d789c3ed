"""Copying an index while it is in use."""

import shutil
from pathlib import Path

from index.actors import THIS_USER
from index.models import KEPT, copy_bundle, kept_copy
from index.opening import model_folder
from index.site import SETTINGS_NAME
from index.store import Store, get_meta, new_database
from mos_model.errors import MosError
from mos_model.files import scratch_beside


def backup_index(index: str | Path, out: str | Path) -> None:
    """Write the new folder `out`: an index of its own, as this one was at one moment. It appears only when whole."""
    store, out = Store(Path(index)), Path(out)
    if out.exists():
        raise MosError(f"{out} already exists. Name a new folder for the backup.")
    model_folder(store, None)  # refuses an index that has lost it
    store.audit.record(THIS_USER, "backup", path=str(out.absolute()))
    with scratch_beside(out) as scratch:
        (folder := scratch / "index").mkdir(mode=0o700)
        if (store.folder / SETTINGS_NAME).exists():
            shutil.copyfile(store.folder / SETTINGS_NAME, folder / SETTINGS_NAME)
        with store.reading() as db, new_database(folder) as copy:
            for model in filter(None, (kept_copy(store.folder, get_meta(db), key) for key in KEPT)):
                copy_bundle(model, folder / model.name)
            db.backup(copy)
            copy.executescript("DELETE FROM logins")  # a restore must not bring back one that was revoked
        store.audit.copy_to(folder)
        folder.rename(out)
