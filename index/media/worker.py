"""A decoder's process. It runs the generators that `processes.py` sends it, and ends when that process does."""

import os
import pickle
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from queue import SimpleQueue
from typing import Any

from index.media.pictures import MediaError
from index.media.watchdog import watching

Request = tuple[Callable[..., Iterator[Any]], tuple[Any, ...], float]


def main() -> None:
    for stop in (signal.SIGINT, signal.SIGTERM):  # meant for the whole program, and no file's fault
        signal.signal(stop, signal.SIG_IGN)
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    for stream in (sys.stdout, sys.stderr):  # libraries print what they think of a damaged file
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    requests = SimpleQueue[Request]()
    threading.Thread(target=_listen, args=(requests,), daemon=True).start()

    def send(answer: object) -> object:
        pickle.dump(answer, answers, pickle.HIGHEST_PROTOCOL)
        answers.flush()
        return answer

    send(None)
    while True:
        work, arguments, patience_s = requests.get()
        items = work(*arguments)
        while not isinstance(send(_next_of(items, patience_s)), Exception):
            pass


def _listen(requests: SimpleQueue[Request]) -> None:
    """The pipe closes however the other process ends, so this one is never left behind."""
    try:
        while True:
            requests.put(pickle.load(sys.stdin.buffer))
    finally:
        os._exit(0)


def _next_of(items: Iterator[object], patience_s: float) -> object:
    """An item, or the exception that ends them."""
    try:
        with watching(patience_s):
            return next(items)
    except (StopIteration, MediaError) as error:
        return error
    except Exception as error:  # noqa: BLE001  a damaged file can make a decoder raise anything
        return MediaError(" ".join(f"its decoder failed ({type(error).__name__}: {error})".split()))


if __name__ == "__main__":
    main()
