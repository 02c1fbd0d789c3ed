"""Faults to order: a disk that is full, and decoders that fail on a file whose name says how."""

import os
import resource
import signal
import threading
from contextlib import contextmanager

from index.media import isolated, watchdog

_DATED, _SAMPLES = isolated._dated, isolated._samples


@contextmanager
def full_disk(most_bytes):
    """No file of this process grows past `most_bytes`."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (most_bytes, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def fail(how):
    """Returns the process's id if `how` names no fault."""
    if how == "crash":
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        os.abort()
    if how == "kill":
        os.kill(os.getpid(), signal.SIGKILL)
    if how == "hang":
        with watchdog.watching(0.01):
            threading.Event().wait()
    if how == "raise":
        raise OverflowError("too\nlarge")
    return os.getpid()


def stall():
    """Gives the process's id, and then nothing for ever."""
    yield os.getpid()
    threading.Event().wait()


def dated(path):
    fail(path.stem)
    return _DATED(path)


def samples(path, *arguments):
    """Fails at the fourth second."""
    for facts, sample in _SAMPLES(path, *arguments):
        if sample and sample.offset_s >= 4:
            fail(path.stem)
        yield facts, sample
