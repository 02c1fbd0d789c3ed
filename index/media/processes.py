"""Running decoders in processes of their own, so that a crash or a hang costs only the file that caused it.

A process is started when none is free, and is used again. `multiprocessing` would either fork a program that has
threads, or run its main script a second time.
"""

import atexit
import errno
import os
import pickle
import subprocess
import sys
import threading
from collections import defaultdict
from collections.abc import Callable, Generator, Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, TypeVar, cast

from index import limits
from index.media.pictures import MediaError
from index.media.watchdog import HUNG
from mos_model.errors import MosError

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
AT_ONCE = min(CORES, 16) + 1
"""Calls that run together, and processes that are kept."""
PIPE_BYTES = 1 << 18
KILLED = -9

Item = TypeVar("Item")


class _Decoder:
    def __init__(self) -> None:
        self.process = subprocess.Popen(
            [sys.executable, "-m", "index.media.worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            pipesize=PIPE_BYTES,
            cwd=Path(__file__).parents[2],  # so that nothing called `index` in the working directory is run instead
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},  # its idle threads spin at import
            process_group=0,  # Ctrl-Z would stop it, and that would look like a hang
        )
        self._requests, self._answers = cast(IO[bytes], self.process.stdin), cast(IO[bytes], self.process.stdout)
        try:
            self.receive()
        except (MediaError, ChildProcessError) as error:
            self.end()
            raise MosError("A decoder's process did not start. Check the installation and the free memory.") from error

    def send(self, request: object) -> None:
        with suppress(BrokenPipeError):  # `receive` says why
            pickle.dump(request, self._requests, pickle.HIGHEST_PROTOCOL)
            self._requests.flush()

    def receive(self) -> Any:
        try:
            return pickle.load(self._answers)
        except (EOFError, pickle.UnpicklingError):
            code = self.process.wait()
        if code == KILLED:
            raise ChildProcessError(errno.ECHILD, "its decoder was killed, perhaps for lack of memory")
        if code == HUNG:
            raise MediaError(f"its decoder hung for {limits.DECODER_PATIENCE_S:g} s")
        raise MediaError(f"its decoder crashed ({f'signal {-code}' if code < 0 else f'exit code {code}'})")

    def end(self) -> None:
        with suppress(BrokenPipeError), self.process:
            self.process.kill()


_free: dict[int, list[_Decoder]] = defaultdict(list)
"""By the process that owns them: a fork must not share its parent's."""
_calls = threading.BoundedSemaphore(AT_ONCE)


def stream(work: Callable[..., Iterator[Item]], *arguments: object) -> Generator[Item, None, None]:
    """The items of a module's generator function, made in a decoder's process. Paths must be absolute."""
    decoder, free, answer = _take(), _free[os.getpid()], None
    try:
        decoder.send((work, arguments, limits.DECODER_PATIENCE_S))
        while not isinstance(answer := decoder.receive(), Exception):
            yield answer
    finally:
        if isinstance(answer, Exception) and len(free) < AT_ONCE:
            free.append(decoder)
        else:
            decoder.end()
    if not isinstance(answer, StopIteration):
        raise answer


def call(work: Callable[..., Item], *arguments: object) -> Item:
    """As `stream`, for a function with one result."""
    with _calls:
        (result,) = stream(_once, work, arguments)
    return result


def _once(work: Callable[..., Item], arguments: tuple[object, ...]) -> Iterator[Item]:
    yield work(*arguments)


def _take() -> _Decoder:
    with suppress(IndexError):
        while (decoder := _free[os.getpid()].pop()).process.poll() is not None:
            decoder.end()
        return decoder
    return _Decoder()


@atexit.register
def end_free() -> None:
    for decoder in _free.pop(os.getpid(), []):
        decoder.end()
