"""CSV files in which text stays text."""

import csv
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import TextIO

from mos_model.command import printable

ENCODING = "utf-8-sig"
"""The byte-order mark tells a spreadsheet that it is UTF-8."""
# Where a spreadsheet would start a formula. In many countries a semicolon starts a new cell, too.
FORMULA = re.compile(r"""(^|;)(?=[\s"]*[-=+@＝＋－＠])""")  # noqa: RUF001


def write_table(file: TextIO, columns: Sequence[str], rows: Iterable[Mapping[str, object]]) -> None:
    writer = csv.writer(file)
    writer.writerow(columns)
    writer.writerows([_inert(row[name]) for name in columns] for row in rows)


def _inert(value: object) -> object:
    return FORMULA.sub(r"\1'", printable(value)) if isinstance(value, str) else value
