"""What all commands share: how they fail, and the options that mean the same everywhere."""

import argparse
import logging
import math
import os
import re
import sys
from collections.abc import Callable
from typing import Literal, get_args

from mos_model.errors import MosError

Device = Literal["auto", "cpu", "cuda"]
FAILED, PARTLY_DONE, INTERRUPTED = 1, 3, 130
STEERING = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
"""Controls, line breaks, overrides of the writing direction, and the stand-ins for bytes that are not text."""


def say(message: str) -> None:
    """One line on standard error. A control character in a file's name cannot break the line or steer the terminal."""
    print(printable(message), file=sys.stderr, flush=True)


def printable(text: str) -> str:
    return STEERING.sub(lambda found: ascii(found[0])[1:-1], text)


def run(command: Callable[[], int]) -> int:
    """Run a command, and turn what a user can cause into one line and an exit code."""
    logging.basicConfig(format="%(message)s")
    for package in ("app", "index", "export", "training"):
        logging.getLogger(package).setLevel(logging.INFO)
    try:
        return command()
    except BrokenPipeError:  # the reader, `head` say, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except MosError as error:
        say(str(error))
    except OSError as error:
        say(f"{error.filename}: {error.strerror}." if error.filename else f"{error}.")
    except KeyboardInterrupt:
        say("Stopped. What was saved is kept, and the same command carries on from there.")
        return INTERRUPTED
    return FAILED


def add_device(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--device", choices=get_args(Device), default="auto", help="auto uses CUDA when it is there")


def positive_int(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above zero")
    return int(text)


def positive_float(text: str) -> float:
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not 0 < value < math.inf:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number above zero")
    return value
