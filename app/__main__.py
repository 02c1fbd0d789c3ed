"""`python -m app`: serve the search page."""

import argparse
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

from app.network import DEFAULT_HOST, DEFAULT_PORT, Network
from app.watcher import Watcher
from index import Index, MosError
from index.accounts import Accounts
from index.expiry import sweeping
from index.options import add_index, add_model
from index.store import Store
from mos_model.command import run, say
from mos_model.files import private_folder


def main(argv: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m app", description="Serve the search page.")
    parser.add_argument("gallery", nargs="?", type=Path, help="a folder to index and follow while the page is served")
    add_index(parser)
    parser.add_argument("--host", default=DEFAULT_HOST, help=f"the address to listen on ({DEFAULT_HOST})")
    parser.add_argument("--port", type=int, default=DEFAULT_PORT, help=f"0 takes any free one ({DEFAULT_PORT})")
    add_model(parser)
    add = parser.add_argument_group("to serve other computers, which needs accounts and --cert or --proxy").add_argument
    add("--name", type=str.lower, action="append", default=[], help="what browsers call this one; may be repeated")
    add("--cert", type=Path, metavar="FILE", help="serve TLS with this PEM certificate")
    add("--key", type=Path, metavar="FILE", help="its key, unless that is in the same file")
    add("--proxy", metavar="ADDRESS", help="the IP address of a proxy that serves TLS")
    options = parser.parse_args(argv)
    return run(lambda: _serve(options))


def _serve(options: argparse.Namespace) -> int:
    network = Network(options.host, options.port, tuple(options.name), options.cert, options.key, options.proxy)
    if network.shared and not Accounts(Store(options.index)).exist():
        raise MosError(
            "Other computers must log in, and the index has no accounts. "
            "Add one: python -m index.manage account NAME --role admin"
        )
    with ExitStack() as stack:
        listener = stack.enter_context(network.listen())
        watcher = None
        if options.gallery:
            watcher = stack.enter_context(Watcher(options.gallery, options.index, options.model, options.device))
        index = Index(options.index, model=options.model, device=options.device)
        private_folder(index.folder)  # a copy may have lost its mode
        stack.enter_context(sweeping(index.folder))

        from app.server import create_server  # Gradio takes seconds to import, and a mistake should not wait for it

        server = create_server(index, watcher, network)
        say(f"Running {index.bundle.running_on()}. Open {network.address_of(listener)} in a browser; Ctrl-C stops.")
        with suppress(KeyboardInterrupt):
            server.run([listener])
    return 0


if __name__ == "__main__":
    sys.exit(main())
