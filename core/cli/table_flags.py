"""The flags that choose a table, its columns and how it is read."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from ..settings import require

if TYPE_CHECKING:
    from ..tables import Dataset

_READING = ("sheet", "decimal", "dates", "header", "lines", "encoding")
_LISTS = ("missing", "keep", "categories")


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("a table").add_argument
    add("--data", type=Path, metavar="FILE", help="CSV, TSV or a workbook; else a prompt is drawn")
    add("--x", action="append", metavar="COLUMN", help="an input column; it may repeat")
    add("--y", metavar="COLUMN", help="the column of labels")
    add("--sheet", metavar="NAME", help="the sheet of a workbook")
    add("--header", type=int, metavar="LINE", help="the line of the column names; 0 for none")
    add("--lines", metavar="5-40", help="the lines to read; 5- reads to the end")
    add("--missing", action="append", metavar="CODE", help="a missing-value code; it may repeat")
    add("--keep", action="append", metavar="NUMBER", help="a value that looks like such a code")
    add("--categories", action="append", metavar="COLUMN", help="its numbers only name groups")
    add("--encoding", metavar="NAME", help="of a text file, such as cp1250")
    add("--decimal", choices=(".", ","), metavar="MARK", help=". or , if the file leaves it open")
    add(
        "--dates",
        choices=("day-first", "month-first", "year-first"),
        help="if the file leaves it open",
    )


def require_data(arguments: argparse.Namespace) -> None:
    """Refuse a flag that describes a table when there is no table."""
    for flag in ("x", "y", *_READING, *_LISTS):
        given = getattr(arguments, flag) is not None
        require(
            arguments.data or not given, f"--{flag} describes a table. Give one with --data FILE."
        )


def dataset(arguments: argparse.Namespace) -> "Dataset":
    from ..tables import read_dataset, split_codes

    options = {flag: value for flag in _READING if (value := getattr(arguments, flag)) is not None}
    for flag in ("missing", "keep"):
        options[flag] = [c for text in getattr(arguments, flag) or () for c in split_codes(text)]
    options["categories"] = arguments.categories or []
    return read_dataset(arguments.data, arguments.x, arguments.y, **options)
