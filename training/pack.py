"""Pack trained weights into one checkpoint of a quarter of the size, as the starter is."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from mos_model.command import run, say
from mos_model.errors import MosError
from mos_model.header import find_checkpoint


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m training.pack", description=__doc__)
    parser.add_argument("model", type=Path, help="a checkpoint or training folder")
    parser.add_argument("--proposer", type=Path, metavar="PATH", help="take the proposer from this one")
    parser.add_argument("--out", type=Path, required=True, metavar="FILE", help="a new .safetensors file")
    args = parser.parse_args(argv)
    return run(lambda: _pack(args))


def _pack(args: argparse.Namespace) -> int:
    from mos_model.checkpoint import load_checkpoint, save_checkpoint

    if args.out.exists():
        raise MosError(f"{args.out} exists. Name a new file with --out, or remove it first.")
    model = load_checkpoint(find_checkpoint(args.model))
    if args.proposer:
        model.take("proposer", load_checkpoint(find_checkpoint(args.proposer)))
    args.out.parent.mkdir(parents=True, exist_ok=True)
    save_checkpoint(model, args.out, int8=True)
    say(f"Wrote {args.out}: {args.out.stat().st_size / 1e6:.1f} MB.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
