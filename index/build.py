"""`python -m index.build`: index a gallery."""

import argparse
import sys
import threading
from contextlib import closing, redirect_stdout
from pathlib import Path

from tqdm import tqdm

from export.passes import DEFAULT_SHARE
from index.builder import WHOLE_GALLERY, Progress, build_index
from index.opening import DEFAULT_FPS
from index.options import add_index, add_model
from index.printing import counted
from index.store import Store
from mos_model.command import PARTLY_DONE, positive_float, printable, run, say

BAR = "{percentage:3.0f}%|{bar}| {elapsed} gone, {remaining} left{postfix}"
LOG_EVERY_S = 10


def main(argv: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m index.build", description="Index what is new in a gallery.")
    parser.add_argument("gallery", type=Path, help="a folder of pictures and recordings")
    add_index(parser)
    add_model(parser)
    parser.add_argument(
        "--fps", type=positive_float, metavar="N", help=f"scenes per second of a recording ({DEFAULT_FPS:g})"
    )
    parser.add_argument(
        "--min-height",
        type=_height,
        metavar="PX",
        help="the smallest person to find (auto: 5%% of the scene's height)",
    )
    parser.add_argument("--crops", action="store_true", help="every picture is already one person")
    parser.add_argument("--watch", action="store_true", help="keep following the gallery, until Ctrl-C")
    parser.add_argument("--ray", metavar="ADDRESS", help="spread the files over a Ray cluster: HOST:PORT, or auto")
    options = parser.parse_args(argv)
    return run(lambda: _build(options))


def _height(text: str) -> float | str:
    return text if text == "auto" else positive_float(text)


def _build(options: argparse.Namespace) -> int:
    display = _Display(options.watch)
    with closing(display), redirect_stdout(sys.stderr):  # Ray prints the news of a lost worker
        done = build_index(
            options.gallery,
            options.index,
            model=options.model,
            fps=options.fps,
            min_height=options.min_height,
            crops=options.crops,
            device=options.device,
            ray=options.ray,
            on_progress=display.show,
            watch_until=threading.Event() if options.watch else None,
        )
    for line in _summary(done, Store(options.index)):
        say(line)
    return PARTLY_DONE if done.problems else 0


class _Display:
    """A bar while there is work, and one line for each problem."""

    def __init__(self, watching: bool) -> None:
        self._watching, self._begun = watching, False
        self._bar: tqdm | None = None
        self._done_before = 0.0
        self._told: dict[str, str] = {}

    def show(self, progress: Progress) -> None:
        if not self._begun:
            say(f"Running {progress.running_on}." + (" Watching the gallery; Ctrl-C stops." if self._watching else ""))
            self._begun = True
        if progress.problems != self._told:
            for path, cause in sorted(progress.problems.items() - self._told.items()):
                tqdm.write(printable(problem_line(path, cause)), sys.stderr)
            self._told = dict(progress.problems)
        if self._bar is None and progress.busy:
            self._bar = tqdm(
                total=1, bar_format=BAR, mininterval=0.2 if sys.stderr.isatty() else LOG_EVERY_S, smoothing=0
            )
        if self._bar is not None:
            self._bar.total = progress.work - self._done_before
            figures = f"{counted(progress.waiting, 'file')} to go, {counted(progress.sightings, 'sighting')}"
            self._bar.set_postfix_str(figures, refresh=False)
            done = progress.work_done - self._done_before if progress.busy else self._bar.total
            self._bar.update(min(done, self._bar.total) - self._bar.n)
            if not progress.busy:
                self._done_before = progress.work_done
                self.close()

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
            self._bar = None


def problem_line(path: str, cause: str) -> str:
    return f"Cannot read {'the gallery' if path == WHOLE_GALLERY else path}: {cause}."


def _summary(done: Progress, store: Store) -> list[str]:
    found = counted(done.scenes, "scene"), counted(done.sightings, "sighting"), counted(done.appearances, "appearance")
    lines = [f"Indexed {counted(done.indexed, 'file')} in {done.seconds:.1f} s: {', '.join(found)}."]
    others = {
        "Unchanged": done.unchanged,
        "Renamed": done.renamed,
        "Unreadable or damaged": len(done.problems),
        "No longer in the gallery, and kept in the index": done.missing,
        "Past the age limit, and not indexed": done.expired,
        "Forgotten, and not indexed": done.forgotten,
        "Neither pictures nor recordings": done.unknown,
    }
    if any(others.values()):
        lines.append(" ".join(f"{what}: {count}." for what, count in others.items() if count))
    if not (done.indexed or done.unchanged or done.renamed or done.problems or done.expired or done.forgotten):
        lines.append("The gallery holds no pictures or recordings. Is it the right folder, and is its drive there?")
    meta = store.meta()
    if not meta["crops"]:
        height = f"{meta['min_height']:g} px" if meta["min_height"] else f"{DEFAULT_SHARE:.0%} of a scene's height"
        lines.append(f"People are found down to {height}; --min-height finds smaller ones.")
    return lines


if __name__ == "__main__":
    sys.exit(main())
