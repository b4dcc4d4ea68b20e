"""Delimited text as a grid of cells."""

import csv
import io
import itertools
import re
from collections import Counter

import numpy as np
from charset_normalizer import CharsetMatch, from_bytes

from ..errors import InputError
from ..settings import require
from .cells import is_value
from .grid import TITLE_LINES, Grid, on_lines, padded, require_size
from .options import OptionNeeded, Reading

COMMENT_MARKS = ("#", "%", "//", "!")

_ENCODINGS = ["utf_8", "utf_16", "utf_32", "utf_16_le", "utf_16_be", "cp1252", "cp1251", "cp932"]
_SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}
_DECLARED = re.compile(r'"?sep=(.)"?[^\w\n]*\n', re.IGNORECASE)
# What a spreadsheet saves after it has opened a file with the wrong separator.
_LINES_IN_QUOTES = re.compile(r'(?="[^\n]*[,;])(?:"(?:[^"\n]|"")*+"\n*+)++')
_RULES = re.compile(r"^(?:```\w*|(?=.*(?:---|===))[-=+|:,;\t ]+)$", re.MULTILINE)
_COMMENT_WITH_QUOTE = re.compile(r'^ *(?:#|%|//|!) .*".*', re.MULTILINE)
_SAMPLE_LINES, _SAMPLE_CHARACTERS = 200, 200_000


def read_text(content: bytes, reading: Reading) -> Grid:
    require_size(rows=content.count(b"\n") - TITLE_LINES)
    text, encoding = _decoded(content, reading.encoding)
    text = _without_decoration(text)
    if declared := _DECLARED.match(text):
        text = text[declared.end() - 1 :]
        require(declared[1] != '"', "The sep= line names a quotation mark. Remove that line.")
    sample = _sample(text, min(first for first, _ in reading.ranges()))
    separator = declared[1] if declared else _separator(sample)
    _require_size(text, sample, separator)
    cells, widths, lines = _records(text, separator)
    notes = []
    if separator != "," or encoding != "utf-8":
        between = _SEPARATORS.get(separator, repr(separator))
        notes.append(f"The file was read as {encoding} text with {between} between the columns.")
    if joined := [line for line, after in itertools.pairwise(lines) if after > line + 1]:
        _require_closed_quotes(text, separator, joined)
        notes.append(f"A quoted cell runs on over a line break from {on_lines(joined)}.")
    stripped = np.fromiter(map(str.strip, cells), object, len(cells))
    return Grid(*padded(stripped, widths, lines[:-1]), separator, text, tuple(notes))


def _decoded(content: bytes, encoding: str | None) -> tuple[str, str]:
    if encoding is not None:
        try:
            return content.decode(encoding), encoding
        except (LookupError, ValueError):
            raise OptionNeeded(
                f"The file cannot be read as {encoding[:50]!r} text. Set encoding to another, "
                "such as utf-8, utf-16 or cp1250, or leave it out."
            ) from None
    matches = from_bytes(content, cp_isolation=_ENCODINGS, threshold=2, preemptive_behaviour=False)
    if (best := min(matches, key=_preference, default=None)) is None:
        raise OptionNeeded(
            "This is a binary file, or text in an unusual encoding. Save the table as CSV or "
            "xlsx, or set encoding, such as cp1250."
        )
    return str(best), min(best.could_be_from_charset, key=_ENCODINGS.index).replace("_", "-")


def _preference(match: CharsetMatch) -> tuple[bool, float, int]:
    """UTF-8, else the least garbled. The library ranks by language, and a table has few words."""
    rank = min(map(_ENCODINGS.index, match.could_be_from_charset))
    return rank > 0, match.chaos, rank


def _without_decoration(text: str) -> str:
    """With one kind of line end, and without rules and code fences. Lines keep their numbers."""
    text = text.replace("\ufeff", "").rstrip("\0\x1a")
    if "\r" in text:
        text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    start = text[:4000]
    require(
        len(re.findall(r"[\1-\x08\x0e-\x1a]", start)) <= len(start) // 50,
        "This is a binary file, not a table. Save the table as CSV or xlsx.",
    )
    require(
        not re.match(r'\s*(<(!doctype|html|\?xml|table)|\[\s*[\[{]|\{\s*")', start, re.IGNORECASE),
        "This is JSON, HTML or XML, not a table of rows. Save the table as CSV or xlsx.",
    )
    if _LINES_IN_QUOTES.fullmatch(text):
        text = re.sub(r'(?m)^"|"$', "", text).replace('""', '"')
    if any(rule in start or rule in text[-4000:] for rule in ("---", "===", "```")):
        text = _RULES.sub("", text)
    if '"' in text and any(mark[0] in text for mark in COMMENT_MARKS):
        # An unclosed quotation mark in a comment would swallow the rows after it.
        text = _COMMENT_WITH_QUOTE.sub(lambda line: _closed(line[0]), text)
    return text


def _closed(line: str) -> str:
    return line.replace('"', "″") if line.count('"') % 2 else line


def _sample(text: str, first_line: int) -> str:
    """The lines from which the separator is judged."""
    lines = text.split("\n", first_line - 1)[-1][:_SAMPLE_CHARACTERS].split("\n")
    plain = [line for line in lines if line and not line.lstrip().startswith(COMMENT_MARKS)]
    return "\n".join((plain if len(plain) > 1 else lines)[:_SAMPLE_LINES])


def _records(text: str, separator: str) -> tuple[list[str], list[int], list[int]]:
    """All cells end to end, each record's width, and its first line (then the line after)."""
    if separator == " ":
        text = "\n".join(map(str.strip, text.replace("\t", " ").split("\n")))
        if "(" in text or "[" in text:  # a unit stays with its name
            text = re.sub(r"(?<=[^\W\d]) (?=[(\[]\D)", "\xa0", text)
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    cells: list[str] = []
    widths, lines = [], [1]
    try:
        for row in reader:
            cells += row
            widths.append(len(row))
            lines.append(reader.line_num + 1)
    except csv.Error:
        raise InputError(
            f"A cell on line {lines[-1]} never ends. Close or remove the quotation mark there."
        ) from None
    return cells, widths, lines


def _rows(sample: str, separator: str) -> list[list[str]]:
    cells, widths, _ = _records(sample, separator)
    remaining = map(str.strip, cells)
    return [list(itertools.islice(remaining, width)) for width in widths]


def _separator(sample: str) -> str:
    """The one that leaves the most characters in whole values, on rows of equal width."""

    def score(separator: str) -> tuple[float, int]:
        characters: Counter[int] = Counter()
        counts: Counter[int] = Counter()
        for row in _rows(sample, separator):
            if len(row) > 1:
                characters[len(row)] += sum(len(cell) for cell in row[:50] if is_value(cell))
                counts[len(row)] += 1
        # Free text holds spaces too, so they must win clearly, and on more than one line.
        widths = [width for width in counts if separator != " " or counts[width] > 1]
        best = max((characters[width] for width in widths), default=0)
        return (best / 2, 0) if separator == " " else (best, len(counts) > 0)

    return max((mark for mark in _SEPARATORS if mark in sample), key=score, default=",")


def _require_size(text: str, sample: str, separator: str) -> None:
    """Count the cells without splitting them, so that too large a file is refused at once."""
    lines = text.count("\n") + 1
    require_size(rows=lines - TITLE_LINES)
    if len(text) > _SAMPLE_CHARACTERS:
        width = int(np.median(_records(sample, separator)[1] or [1]))
        require_size(columns=width, cells=width * (lines - text.count("\n\n") - 2))
        if separator == " ":
            gaps = np.frombuffer(text.encode(errors="replace"), np.uint8) <= ord(" ")
            require_size(cells=int(np.count_nonzero(gaps[1:] > gaps[:-1])) - width)
        else:
            require_size(cells=text.count(separator))


def _require_closed_quotes(text: str, separator: str, joined: list[int]) -> None:
    """A stray quotation mark would swallow the rows after it."""
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True)
    starts, done = set(joined), 0
    while True:
        try:
            if next(reader, None) is None:
                return
        except csv.Error:
            require(
                done + 1 not in starts,
                f"A quotation mark on line {done + 1} is never closed. Close or remove it.",
            )
        done = reader.line_num
