"""Pack trained weights into one checkpoint of a quarter of the size, as the starter is."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from mos_model.command import run, say
from mos_model.errors import MosError
from mos_model.header import find_checkpoint

if TYPE_CHECKING:
    from mos_model.compact import CompactModel


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m training.pack", description=__doc__)
    parser.add_argument("model", type=Path, help="a checkpoint or training folder")
    parser.add_argument("--proposer", type=Path, metavar="PATH", help="take the proposer from this one")
    parser.add_argument("--out", type=Path, required=True, metavar="FILE", help="a new .safetensors file")
    args = parser.parse_args(argv)
    return run(lambda: _pack(args))


def _pack(args: argparse.Namespace) -> int:
    from mos_model.checkpoint import load_model, save_checkpoint

    if args.out.exists():
        raise MosError(f"{args.out} exists. Name a new file with --out, or remove it first.")
    model = _joined(args.model, args.proposer) if args.proposer else load_model(find_checkpoint(args.model))
    args.out.parent.mkdir(parents=True, exist_ok=True)
    save_checkpoint(model, args.out, int8=True)
    say(f"Wrote {args.out}: {args.out.stat().st_size / 1e6:.1f} MB.")
    return 0


def _joined(embedder: Path, proposer: Path) -> "CompactModel":
    from mos_model.checkpoint import load_checkpoint

    model = load_checkpoint(find_checkpoint(embedder))
    model.take("proposer", load_checkpoint(find_checkpoint(proposer)))
    return model


if __name__ == "__main__":
    sys.exit(main())
