"""Delimited text as a grid of cells."""

import csv
import io
import re
from collections import Counter
from dataclasses import replace

import numpy as np
import pyarrow as pa
from charset_normalizer import from_bytes
from numpy.typing import NDArray

from ..errors import InputError
from ..inputs import Indices
from ..notes import Note
from .cells import is_value
from .grid import TITLE_LINES, Grid, grid_of, on_lines, require_size
from .options import OptionNeeded, Reading

COMMENT = r"(?:#|%|//|!|@)"
NOT_A_TABLE = (
    "This file is neither a workbook nor a table in text. Save the table as CSV or xlsx. If it is "
    "text in an unusual encoding, set encoding, such as cp1250."
)

_ENCODINGS = ["utf_8", "utf_16", "utf_32", "utf_16_le", "utf_16_be", "cp1252"]
_SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}
_DECLARED = re.compile(r'"?sep=([^"\n])"?[^\w\n]*\n', re.IGNORECASE)
_DOCUMENT = re.compile(r'\s*(<(!doctype|html|\?xml|table)|\[\s*[\[{]|\{\s*["\\]|%PDF)', re.I)
# What a spreadsheet saves after it has opened a file with the wrong separator.
_LINES_IN_QUOTES = re.compile(r'(?="[^\n]*[,;])(?:"(?:[^"\n]|"")*+"\n*+)++')
_RULES = re.compile(r"^(?:```\w*|(?=.*(?:---|===))[-=+|:,;\t ]+)$", re.MULTILINE)
_COMMENT_WITH_OPEN_QUOTE = re.compile(rf'\n *{COMMENT} [^"\n]*+(?:"[^"\n]*+"[^"\n]*+)*+"')
_SAMPLE_LINES, _SAMPLE_CHARACTERS = 200, 200_000


def read_text(content: bytes, reading: Reading) -> Grid:
    text, encoding = _decoded(content, reading.encoding)
    text = _without_decoration(text)
    if declared := _DECLARED.match(text):
        text = text[declared.end() - 1 :]
    characters = np.frombuffer(text.encode(), np.uint8)
    require_size(rows=int(np.count_nonzero(characters == ord("\n"))) - TITLE_LINES)
    sample = _sample(text, min(first for first, _ in reading.ranges()))
    separator = declared[1] if declared else _separator(sample)
    _require_few_cells(characters, separator)
    records, lines = _records(text, separator)
    notes = []
    if separator != "," or encoding != "utf-8":
        between = _SEPARATORS.get(separator, repr(separator))
        said = f"The file was read as {encoding} text with {between} between the columns."
        if encoding == "cp1252" and reading.encoding is None:
            notes.append(Note(f"{said} If names are garbled, set encoding.", "encoding"))
        else:
            notes.append(Note(said))
    if joined := lines[:-1][np.diff(lines) > 1].tolist():
        _require_closed_quotes(text, separator, set(joined))
        notes.append(Note(f"A quoted cell runs on over a line break from {on_lines(joined)}."))
    return replace(grid_of(records, lines), separator=separator, text=text, notes=tuple(notes))


def _decoded(content: bytes, encoding: str | None) -> tuple[str, str]:
    if encoding is None:
        found = from_bytes(content, cp_isolation=_ENCODINGS, threshold=2).best()
        if found is None:
            raise OptionNeeded(NOT_A_TABLE)
        return str(found), "utf-8" if content.isascii() else found.encoding.replace("_", "-")
    try:
        return content.decode(encoding).encode().decode(), encoding  # no lone surrogates
    except (LookupError, ValueError):
        raise OptionNeeded(
            f"The file cannot be read as {encoding[:50]!r} text. Set encoding to another, "
            "such as utf-8, utf-16 or cp1250, or leave it out."
        ) from None


def _without_decoration(text: str) -> str:
    """With one kind of line end, and without rules and code fences. Lines keep their numbers."""
    text = text.replace("\ufeff", "").rstrip("\0\x1a")
    if "\r" in text:
        text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    start = text[:4000]
    if _DOCUMENT.match(start) or len(re.findall(r"[\1-\x08\x0e-\x1a]", start)) > len(start) // 50:
        raise OptionNeeded(NOT_A_TABLE)
    if _LINES_IN_QUOTES.fullmatch(text):
        text = re.sub(r'(?m)^"|"$', "", text).replace('""', '"')
    if any(rule in start or rule in text[-4000:] for rule in ("---", "===", "```")):
        text = _RULES.sub("", text)
    if '"' in text:  # a quotation mark left open in a comment would swallow the rows after it
        text = _COMMENT_WITH_OPEN_QUOTE.sub(lambda line: line[0][:-1] + "″", "\n" + text)[1:]
    return text


def _sample(text: str, first_line: int) -> str:
    """The lines from which the separator is judged."""
    start = text.split("\n", first_line - 1)[-1][:_SAMPLE_CHARACTERS]
    plain = re.findall(rf"(?m)^(?![ \t]*{COMMENT}).+", start)
    return "\n".join((plain if len(plain) > 1 else start.split("\n"))[:_SAMPLE_LINES])


def _records(text: str, separator: str) -> tuple[pa.Array, Indices]:
    """The cells of each record, and its first line. The last record is one empty cell."""
    if separator == " ":
        text = "\n".join(map(str.strip, text.replace("\t", " ").split("\n")))
        text = re.sub(r" (?=[(\[]\D)(?<=[^\W\d] )", "\xa0", text)  # a unit stays with its name
    elif '"' not in text and separator.isascii():
        return _split_at_every(separator, text + "\n\n")
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    rows, lines = [], [1]
    try:
        for row in reader:
            rows.append(tuple(row))  # which the garbage collector soon stops visiting
            lines.append(reader.line_num + 1)
    except csv.Error:
        raise _open_quote(lines[-1]) from None
    return pa.array([*rows, ("",)], pa.list_(pa.string())), np.array(lines)


def _split_at_every(separator: str, text: str) -> tuple[pa.Array, Indices]:
    """Each cell keeps its separator as a space, which is trimmed later. That saves a copy."""
    characters = np.frombuffer(bytearray(text, "utf-8"), np.uint8)
    ends = np.flatnonzero((characters == ord(separator)) | (characters == ord("\n")))
    starts = np.append(0, np.flatnonzero(characters[ends] == ord("\n")) + 1)
    characters[ends] = ord(" ")
    offsets = np.append(0, ends + 1).astype(np.int32)
    cells = pa.StringArray.from_buffers(len(ends), pa.py_buffer(offsets), pa.py_buffer(characters))
    return pa.ListArray.from_arrays(starts, cells), np.arange(1, len(starts))


def _separator(sample: str) -> str:
    """The one that leaves the most characters in whole values, on rows of equal width."""

    def score(separator: str) -> tuple[float, int]:
        characters: Counter[int] = Counter()
        counts: Counter[int] = Counter()
        for row in _records(sample, separator)[0].to_pylist():
            if len(row) > 1:
                characters[len(row)] += sum(map(len, filter(is_value, map(str.strip, row[:50]))))
                counts[len(row)] += 1
        # Free text holds spaces too, so they must win clearly, and on more than one line.
        widths = [width for width in counts if separator != " " or counts[width] > 1]
        best = max((characters[width] for width in widths), default=0)
        return (best / 2, 0) if separator == " " else (best, len(counts) > 0)

    marks = [mark for mark in _SEPARATORS if mark in sample] or [","]
    return marks[0] if len(marks) == 1 else max(marks, key=score)


def _require_few_cells(characters: NDArray[np.uint8], separator: str) -> None:
    """Count the cells without splitting them, so that too large a file is refused at once."""
    if separator == " ":
        ends = (characters[1:] <= ord(" ")) & (characters[:-1] > ord(" "))
    else:
        ends = (characters == separator.encode()[0]) | (characters == ord("\n"))
    require_size(cells=int(np.count_nonzero(ends)) - TITLE_LINES)


def _require_closed_quotes(text: str, separator: str, joined: set[int]) -> None:
    """A stray quotation mark would swallow the rows after it."""
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True)
    lines = text.split("\n")
    while (line := reader.line_num + 1) <= max(joined):
        try:
            next(reader)
        except csv.Error:
            if line in joined:
                raise _open_quote(line) from None
        if line in joined:  # a second stray mark, such as a ditto mark, seems to close the first
            first, second = ([*map(is_value, lines[k].split(separator))] for k in (line - 1, line))
            if first == second and any(first):
                raise _open_quote(line)


def _open_quote(line: int) -> InputError:
    return InputError(f"A quotation mark on line {line} is never closed. Close or remove it.")
