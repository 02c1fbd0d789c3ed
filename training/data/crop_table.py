"""Any other set of crops, listed in one CSV file. `docs/training.md` describes it."""

import csv
import re
from collections.abc import Iterator
from itertools import product
from pathlib import Path

from mos_model.errors import MosError
from training.data.records import UNKNOWN, Crop, DataSet

TABLE_SUFFIXES, WORKBOOK_SUFFIXES = (".csv", ".tsv"), (".xlsx", ".xls", ".ods", ".numbers")
COLUMNS = ("path", "person", "camera", "split")
SEPARATORS = ",;\t"
TITLE_LINES, LONGEST_HEADER = 50, 10_000
NO_LABEL = ("", "-1", "-", "?", "n/a", "#n/a", "na", "nan", "null", "none", "unknown")
WHOLE_NUMBER = re.compile(r"(-?)0*(\d+)(?:[.,]00?)?")
ROUNDED_NUMBER = re.compile(r"\d[.,]\d+e\+\d+")
SAVE_AS = 'Save it as "CSV UTF-8".'


def read_table(path: Path) -> DataSet | None:
    if path.is_file() and path.suffix.lower() in WORKBOOK_SUFFIXES:
        raise MosError(f"{path} is a spreadsheet. {SAVE_AS}")
    if not (path.is_file() and path.suffix.lower() in TABLE_SUFFIXES):
        return None
    data = DataSet(path)
    splits = {"train": data.train, "query": data.query, "gallery": data.gallery}
    people, cameras, lines = dict[str, int](), dict[str, int](), dict[Path, int]()
    for line, (name, person, camera, split) in _rows(path):
        where, picture = f"{path}, line {line}", path.parent / name.replace("\\", "/")
        if (split := split.lower()) not in splits:
            raise MosError(f"{where}: the split is {split!r}. Write train, query or gallery.")
        if not picture.is_file():
            raise MosError(f"{where}: there is no file {name!r}. Give its path from the CSV's folder, or in full.")
        if (first := lines.setdefault(picture, line)) != line:
            raise MosError(f"{where}: {name!r} is on line {first} too. List each picture once.")
        crop = Crop(picture, _number(person, people, where), _number(camera, cameras, where))
        if crop.person == UNKNOWN and split != "gallery":
            raise MosError(f"{where}: a {split} row needs a person, not {person!r}. Name one, or remove the row.")
        splits[split].append(crop)
    if not lines:
        raise MosError(f"{path} lists no crops. Add a row for each under its header.")
    return data


def _rows(path: Path) -> Iterator[tuple[int, list[str]]]:
    """Each filled row's line, and its cells in the order of `COLUMNS`."""
    try:
        lines = path.read_text("utf-8-sig").splitlines(keepends=True)
    except UnicodeDecodeError as error:
        raise MosError(f"{path} is not UTF-8 text. {SAVE_AS}") from error
    start, separator, header = _header(lines, path)
    reader, line = csv.reader(lines[start:], delimiter=separator, skipinitialspace=True, strict=True), start + 1
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            if any(cells[len(header) :]):
                raise MosError(f"{path}, line {line} has more cells than the header. Quote a name that holds a comma.")
            if any(cells):
                named = dict(zip(header, cells, strict=False))
                yield line, [named.get(name, "") for name in COLUMNS]
            line = start + reader.line_num + 1
    except csv.Error as error:
        raise MosError(f"{path}, line {line}: {error}. Check its quotes.") from error


def _header(lines: list[str], path: Path) -> tuple[int, str, list[str]]:
    """Its line, its separator and its names. What stands above it is a title."""
    for (number, line), separator in product(enumerate(lines[:TITLE_LINES], 1), SEPARATORS):
        cells = next(csv.reader([line[:LONGEST_HEADER]], delimiter=separator, skipinitialspace=True))
        header = [cell.strip().lower() for cell in cells]
        if set(COLUMNS) <= set(header):
            if twice := [name for name in COLUMNS if header.count(name) > 1]:
                raise MosError(f"{path} has two columns named {twice[0]}. Rename one.")
            return number, separator, header
    raise MosError(f"{path} has no header with all of {', '.join(COLUMNS)}. Name its columns so in the first row.")


def _number(label: str, known: dict[str, int], where: str) -> int:
    """Numbers labels as they come. A spreadsheet respells 007 as 7 or 7.0, so those are one label."""
    label = label.casefold()
    if ROUNDED_NUMBER.fullmatch(label):
        raise MosError(f"{where}: a spreadsheet has rounded a label to {label}. Format its column as text.")
    if whole := WHOLE_NUMBER.fullmatch(label):
        label = whole[1] + whole[2]
    return UNKNOWN if label in NO_LABEL else known.setdefault(label, len(known))
