"""Copying an index while it is in use."""

import shutil
from pathlib import Path

from index.actors import THIS_USER
from index.opening import copy_bundle, model_folder
from index.site import SETTINGS_NAME
from index.store import BUNDLE_NAME, Store, new_database
from mos_model.errors import MosError
from mos_model.files import scratch_beside


def backup_index(index: str | Path, out: str | Path) -> None:
    """Write the new folder `out`: an index of its own, as this one was at one moment. It appears only when whole."""
    store, out = Store(Path(index)), Path(out)
    if out.exists():
        raise MosError(f"{out} already exists. Name a new folder for the backup.")
    store.audit.record(THIS_USER, "backup", path=str(out.absolute()))
    with scratch_beside(out) as scratch:
        (folder := scratch / "index").mkdir(mode=0o700)
        copy_bundle(model_folder(store, None), folder / BUNDLE_NAME)
        if (store.folder / SETTINGS_NAME).exists():
            shutil.copyfile(store.folder / SETTINGS_NAME, folder / SETTINGS_NAME)
        with store.reading() as db, new_database(folder) as copy:
            db.backup(copy)
            copy.executescript("DELETE FROM logins")  # a restore must not bring back one that was revoked
        store.audit.copy_to(folder)
        folder.rename(out)
