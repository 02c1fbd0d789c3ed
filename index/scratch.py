"""Where clips and hand-overs are made: inside the index, so that they are as private as it is, and erased with it."""

import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

SCRATCH_NAME = "scratch"


@contextmanager
def scratch_in(index: Path) -> Iterator[Path]:
    (index / SCRATCH_NAME).mkdir(exist_ok=True)
    with TemporaryDirectory(dir=index / SCRATCH_NAME) as folder:
        yield Path(folder)


def clear_scratch(index: Path, older_than_s: float = 0) -> None:
    """Remove what killed processes left. Work that is still under way in a folder that goes will fail."""
    for folder in (index / SCRATCH_NAME).glob("*"):
        with suppress(FileNotFoundError):
            if not older_than_s or time.time() - folder.stat().st_mtime > older_than_s:
                shutil.rmtree(folder)
