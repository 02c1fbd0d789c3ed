"""Following a gallery in the background, while the page is served."""

import logging
import threading
from concurrent.futures import Future
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from index import MosError, Progress, build_index
from index.build import problem_line
from index.builder import WHOLE_GALLERY
from mos_model.command import Device, say


@dataclass(frozen=True)
class Indexing:
    """How the work stands that has come in since the watcher was last idle."""

    waiting: int = 0
    """Files."""
    share: float = 0
    seconds_left: float | None = None
    problem: str | None = None
    stopped: bool = False


class Watcher:
    """Entering it waits until the index can be opened, and raises whatever prevents that."""

    def __init__(self, gallery: Path, folder: Path, model: Path | None = None, device: Device = "auto") -> None:
        self.indexing = Indexing()
        self._opened, self._stop = Future[None](), threading.Event()
        self._idle_work = self._idle_s = 0.0
        self._thread = threading.Thread(target=self._watch, args=(gallery, folder, model, device), daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        self._opened.result()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        self._thread.join()

    def _watch(self, gallery: Path, folder: Path, model: Path | None, device: Device) -> None:
        try:
            build_index(gallery, folder, model=model, device=device, on_progress=self._note, watch_until=self._stop)
        except Exception as error:
            if not self._opened.done():
                self._opened.set_exception(error)
                return
            if not isinstance(error, MosError | OSError):
                logging.getLogger(__name__).exception("A fault in the build")
            self.indexing = replace(self.indexing, problem=str(error), stopped=True)
            say(f"Indexing has stopped, and the page still searches what was indexed: {error}")

    def _note(self, progress: Progress) -> None:
        if not progress.busy:
            self._idle_work, self._idle_s = progress.work_done, progress.seconds
        done, left = progress.work_done - self._idle_work, max(progress.work - progress.work_done, 0)
        cause = progress.problems.get(WHOLE_GALLERY)
        self.indexing = Indexing(
            waiting=progress.waiting,
            share=done / (done + left) if done > 0 else 0,
            seconds_left=(progress.seconds - self._idle_s) * left / done if done > 0 else None,
            problem=cause and problem_line(WHOLE_GALLERY, cause),
        )
        if not self._opened.done():
            self._idle_s = progress.seconds
            self._opened.set_result(None)
