"""Finding a checkpoint and reading its header, without torch."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open

from mos_model.config import ModelConfig
from mos_model.errors import MosError, check_format
from mos_model.files import sha256

FORMAT_VERSION = 1
HEADER_KEY = "mos_search"
CHECKPOINT_NAME = "model.safetensors"
"""In a training folder."""


def find_checkpoint(path: Path) -> Path:
    """`path` is a checkpoint or a training folder."""
    found = path / CHECKPOINT_NAME if path.is_dir() else path
    if not found.is_file():
        cause = "holds no finished model" if path.is_dir() else "does not exist"
        raise MosError(f"{path} {cause}. Name a checkpoint, or the --out folder of a training run that has ended.")
    return found


@contextmanager
def reading_checkpoint(path: Path) -> Iterator[dict[str, Any]]:
    """Yield the header. Whatever goes wrong in the block is put down to the file."""
    try:
        with safe_open(path, "numpy") as file:
            header = json.loads(file.metadata()[HEADER_KEY])
        check_format(f"The checkpoint {path}", header["format"], FORMAT_VERSION)
        yield header
    except (OSError, SafetensorError, KeyError, TypeError, ValueError, RuntimeError) as error:
        cause = str(error).partition("\n")[0]
        raise MosError(f"{path} is not a whole MoS Search checkpoint ({cause}). Name another model.") from error


def read_config(path: Path) -> ModelConfig:
    with reading_checkpoint(path) as header:
        return ModelConfig.from_dict(header["config"])


def fingerprint(path: Path, domain: str | None = None) -> str:
    """Names the vectors that a checkpoint gives in a domain: it covers the weights, and with them the routes."""
    number = read_config(path).domain_number(domain)
    return hashlib.sha256(f"{sha256(path)}/{number}".encode()).hexdigest()[:32]
