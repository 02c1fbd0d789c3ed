"""The `mos-search` console script: a second way in to each `python -m` command."""

import sys
from importlib import import_module
from typing import NamedTuple


class Command(NamedTuple):
    module: str
    summary: str


COMMANDS = {
    "build": Command("index.build", "index a gallery of pictures and recordings"),
    "search": Command("index.search", "find a person in an index, from a picture of them"),
    "manage": Command("index.manage", "look after an index: status, cases, accounts, the audit log and erasure"),
    "app": Command("app.__main__", "serve the search page"),
    "train": Command("training.train", "train a model on labelled data"),
    "adapt": Command("training.adapt", "adapt a model to a site's unlabelled footage"),
    "ablate": Command("training.ablate", "run a table of MoS's ablations over several seeds"),
    "evaluate": Command("training.evaluate", "score a model on labelled data"),
    "analyse": Command("training.analyse", "plot how a model answers to style and identity"),
    "pack": Command("training.pack", "pack trained weights into one small checkpoint"),
    "export": Command("export.__main__", "turn a checkpoint into an ONNX or TorchScript bundle"),
}

USAGE = """\
usage: mos-search COMMAND [ARGUMENTS]

Find a person in a site's camera footage.

commands:
{commands}

To start:
  mos-search build FOOTAGE_FOLDER
  mos-search search person.jpg

`mos-search COMMAND --help` lists a command's arguments.\
""".format(commands="\n".join(f"  {name:<10}{command.summary}" for name, command in COMMANDS.items()))


def main(argv: list[str] | None = None) -> int:
    name, *arguments = (sys.argv[1:] if argv is None else argv) or ["--help"]
    if name in ("-h", "--help"):
        print(USAGE)
        return 0
    if name not in COMMANDS:
        print(f"mos-search has no command {name!r}. Choose one of: {', '.join(COMMANDS)}.", file=sys.stderr)
        return 2
    # Only the chosen command is imported: importing torch alone costs more than a search.
    return import_module(COMMANDS[name].module).main(arguments)


if __name__ == "__main__":
    sys.exit(main())
