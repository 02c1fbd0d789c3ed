"""`python -m app`: serve the search page."""

import argparse
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

from app.loopback import address_of, listen
from app.watcher import Watcher
from index import Index
from index.options import add_index, add_model
from mos_model.command import run, say

DEFAULT_HOST, DEFAULT_PORT = "127.0.0.1", 7860


def main(argv: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m app", description="Serve the search page, on this computer only.")
    parser.add_argument("gallery", nargs="?", type=Path, help="a folder to index and follow while the page is served")
    add_index(parser)
    parser.add_argument("--host", default=DEFAULT_HOST, help=f"a loopback address ({DEFAULT_HOST})")
    parser.add_argument("--port", type=int, default=DEFAULT_PORT, help=f"0 takes any free one ({DEFAULT_PORT})")
    add_model(parser)
    options = parser.parse_args(argv)
    return run(lambda: _serve(options))


def _serve(options: argparse.Namespace) -> int:
    with ExitStack() as stack:
        listener = stack.enter_context(listen(options.host, options.port))
        watcher = None
        if options.gallery:
            watcher = stack.enter_context(Watcher(options.gallery, options.index, options.model, options.device))
        index = Index(options.index, model=options.model, device=options.device)

        from app.server import create_server  # Gradio takes seconds to import, and a mistake should not wait for it

        server = create_server(index, watcher)
        say(f"Running {index.bundle.running_on()}. Open {address_of(listener)} in a browser; Ctrl-C stops.")
        with suppress(KeyboardInterrupt):
            server.run([listener])
    return 0


if __name__ == "__main__":
    sys.exit(main())
