"""MATLAB's version 5 files, in which PRW and CUHK-SYSU keep their labels. SciPy is imported when one is read."""

import io
import math
import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import numpy as np

from mos_model.errors import MosError

HEADER, TAG = 128, struct.Struct("<II")
INT32, MATRIX, COMPRESSED = 5, 14, 15
ONE_BY_ONE = TAG.pack(INT32, 8) + struct.pack("<ii", 1, 1)


@contextmanager
def parsing(path: Path) -> Iterator[None]:
    """Any failure in the block is blamed on this file."""
    if not path.is_file():
        raise MosError(f"{path} is missing. Unpack the whole data set.")
    try:
        yield
    except MosError:
        raise
    except Exception as error:  # SciPy lets through whatever a damaged file makes its parser raise
        cause = " ".join(str(error).split())[:120] or type(error).__name__
        raise MosError(f"{path} is damaged, or not as its authors give it ({cause}). Unpack it again.") from error


def variable(source: Path | BinaryIO, *names: str) -> np.ndarray:
    """The first of `names` that the file holds."""
    from scipy.io import loadmat

    held = loadmat(source, variable_names=names)
    for name in names:
        if name in held:
            return held[name]
    raise ValueError(f"it has no variable {names[0]}")


def structs(path: Path, name: str) -> Iterator[np.void]:
    """The elements of a struct array, handed to SciPy one at a time.

    It takes about a kilobyte for each nested struct, and CUHK-SYSU's largest gallery has 11.6 million.
    """
    with path.open("rb") as file:
        header = file.read(HEADER)
        if header[-4:] != b"\0\1IM":
            raise ValueError("it is not a MATLAB 5 file")
        while tag := file.read(TAG.size):
            kind, size = TAG.unpack(tag)
            end = file.tell() + size
            stream = _Inflated(file) if kind == COMPRESSED else file
            stream.read(TAG.size if kind == COMPRESSED else 0)
            (flags, _), (_, shape), (label, own_name) = (_element(stream) for _ in range(3))
            if own_name == name.encode():
                (packed_width, width), (packed_fields, fields) = _element(stream), _element(stream)
                start = flags + ONE_BY_ONE + label + packed_width + packed_fields
                for _ in range(math.prod(np.frombuffer(shape, "<i4").tolist())):
                    values = [_element(stream)[0] for _ in range(len(fields) // int.from_bytes(width, "little"))]
                    one = b"".join([start, *values])
                    yield variable(io.BytesIO(header + TAG.pack(MATRIX, len(one)) + one), name)[0, 0]
                stream.read(1)  # reaches the checksum
                return
            file.seek(end)
    raise ValueError(f"it has no variable {name}")


class _Inflated:
    def __init__(self, file: BinaryIO) -> None:
        self._file, self._zlib = file, zlib.decompressobj()

    def read(self, size: int) -> bytes:
        read = b""
        while len(read) < size and not self._zlib.eof:
            if not (packed := self._zlib.unconsumed_tail or self._file.read(io.DEFAULT_BUFFER_SIZE)):
                raise EOFError("it ends early")
            read += self._zlib.decompress(packed, size - len(read))
        return read


def _element(stream: BinaryIO | _Inflated) -> tuple[bytes, bytes]:
    """The next element as it is stored, and its content. Up to four bytes may lie within the tag."""
    kind, size = TAG.unpack(tag := stream.read(TAG.size))
    if small := kind >> 16:
        return tag, tag[4 : 4 + small]
    if len(padded := stream.read(size + -size % 8)) < size:
        raise EOFError("it ends early")
    return tag + padded, padded[:size]
