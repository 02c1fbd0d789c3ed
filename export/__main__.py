"""`python -m export`: turn a checkpoint into a bundle."""

import argparse
import sys
from pathlib import Path
from typing import get_args

from export.manifest import Runtime
from mos_model import STARTER
from mos_model.command import run, say


def main(argv: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m export", description="Export a checkpoint as a bundle.")
    parser.add_argument("checkpoint", nargs="?", type=Path, default=STARTER, help="or a training folder (the starter)")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="a new folder for the bundle")
    parser.add_argument("--domain", metavar="NAME", help="whose routes and norms to fix (the last adapted to)")
    parser.add_argument("--format", choices=get_args(Runtime), default="onnx")
    options = parser.parse_args(argv)

    def command() -> int:
        from export.exporter import export_bundle

        manifest = export_bundle(options.checkpoint, options.out, options.domain, options.format)
        say(f"Wrote {options.out}: {manifest.runtime}, domain {manifest.domain}. It agrees with the eager model.")
        return 0

    return run(command)


if __name__ == "__main__":
    sys.exit(main())
