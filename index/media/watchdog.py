"""Ending this process when its decoder makes no progress. The timer runs in C, so a hang cannot hold it up."""

import faulthandler
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

HUNG = 1
"""The exit code that `faulthandler` ends a process with."""
RESTARTS = 50
"""At most, in one period of patience: each starts a thread."""

_timer: dict[str, float] = {}


@contextmanager
def watching(patience_s: float) -> Iterator[None]:
    _timer.update(patience_s=patience_s, next_restart=0)
    note_progress()
    try:
        yield
    finally:
        _timer.clear()
        faulthandler.cancel_dump_traceback_later()


def note_progress() -> None:
    """Does nothing outside `watching`."""
    if _timer and (now := time.monotonic()) >= _timer["next_restart"]:
        _timer["next_restart"] = now + _timer["patience_s"] / RESTARTS
        faulthandler.dump_traceback_later(_timer["patience_s"], exit=True, file=sys.stderr)
