"""Delimited text as a grid of cells."""

import codecs
import csv
import io
import re
import statistics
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
from .grid import NOT_A_TABLE, TITLE_LINES, Grid, grid_of, on_lines, require_size
from .options import OptionNeeded, Reading

COMMENTS = ("#", "%", "//", "!", "@")

_ENCODINGS = ["utf_8", "utf_16", "utf_32", "utf_16_le", "utf_16_be", "cp1252"]
_SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}
_DECLARED = re.compile(rb'"?sep=([!#-~\t ])"?[^\w\n]*\n', re.IGNORECASE)
_DOCUMENT = re.compile(
    rb'\s*(<(!doctype|html|\?xml|table)|\[\s*[\[{]|\{\s*["\\]|%PDF|.{5}\0{3})', re.I
)
# What a spreadsheet saves after it has opened a file with the wrong separator.
_LINES_IN_QUOTES = re.compile(rb'(?="[^\n]*[,;])(?:"(?:[^"\n]|"")*+"\n*+)++')
_RULES = re.compile(rb"^(?:```\w*|(?=.*(?:---|===))[-=+|:,;\t ]+)$", re.MULTILINE)
# Between spaces, a cell is quoted, or a word. A unit in brackets stays with its name.
_WORD = re.compile(r'"([^"]*)"(?!\S)|(\S+(?:(?<=[^\W\d]) [(\[]\D\S*)?)')
_SAMPLE_LINES, _SAMPLE_BYTES, _BLOCK = 200, 200_000, 500_000


def read_text(content: bytes, reading: Reading) -> Grid:
    text, encoding = _as_utf8(content, reading.encoding)
    text = _without_decoration(text)
    if declared := _DECLARED.match(text):
        text = text[declared.end() - 1 :]
    sample = _sample(text, min(first for first, _ in reading.ranges()))
    separator = declared[1].decode() if declared else _separator(sample)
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
        _require_closed_quotes(text.decode(), separator, set(joined))
        notes.append(Note(f"A quoted cell runs on over a line break from {on_lines(joined)}."))
    return replace(grid_of(records, lines), separator=separator, text=text, notes=tuple(notes))


def _as_utf8(content: bytes, encoding: str | None) -> tuple[bytes, str]:
    if encoding is None:
        matches = from_bytes(content, cp_isolation=_ENCODINGS, threshold=2)
        fitting = [name.replace("_", "-") for m in matches for name in m.could_be_from_charset]
        # The library ranks by how much a reading looks like prose, which a table is not.
        encoding = min(fitting, key=lambda name: (name != "utf-8", name != "cp1252"), default=None)
        if encoding is None:
            raise OptionNeeded(NOT_A_TABLE)
    try:
        unchanged = encoding == "utf-8" and content.isascii()
        return content if unchanged else content.decode(encoding).encode(), encoding
    except (LookupError, ValueError):
        raise OptionNeeded(
            f"The file cannot be read as {encoding[:50]!r} text. Set encoding to another, "
            "such as utf-8, utf-16 or cp1250, or leave it out."
        ) from None


def _without_decoration(text: bytes) -> bytes:
    """With one kind of line end, and without rules and code fences. Lines keep their numbers."""
    text = text.rstrip(b"\0\x1a")
    if b"\xef" in text:
        text = text.replace(codecs.BOM_UTF8, b"")  # joined files have several
    if b"\r" in text:
        text = text.replace(b"\r\r\n", b"\n").replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    start = text[:4000]
    if _DOCUMENT.match(start) or len(re.findall(rb"[\1-\x08\x0e-\x1a]", start)) > len(start) // 50:
        raise OptionNeeded(NOT_A_TABLE)
    if _LINES_IN_QUOTES.fullmatch(text):
        text = re.sub(rb'(?m)^"|"$', b"", text).replace(b'""', b'"')
    if any(rule in start or rule in text[-4000:] for rule in (b"---", b"===", b"```")):
        text = _RULES.sub(b"", text)
    return text


def _sample(text: bytes, first_line: int) -> bytes:
    """The lines from which the separator is judged."""
    start = text.split(b"\n", first_line - 1)[-1][:_SAMPLE_BYTES]
    lines = start.decode(errors="ignore").split("\n")
    plain = [line for line in lines if line and not line.lstrip().startswith(COMMENTS)]
    return "\n".join((plain if len(plain) > 1 else lines)[:_SAMPLE_LINES]).encode()


def _records(text: bytes, separator: str) -> tuple[pa.Array, Indices]:
    """The cells of each record, and its first line. The last record is one empty cell."""
    characters = np.concatenate([np.frombuffer(part, np.uint8) for part in (text, b"\n\n")])
    ends = _ends_of_cells(characters, separator)
    if separator == " ":
        rows = _words_of(text.decode().split("\n"))
        return pa.array([*rows, ("",)], pa.list_(pa.string())), np.arange(1, len(rows) + 2)
    if b'"' not in text:
        return _split_at(ends, characters)
    reader = csv.reader(io.StringIO(text.decode()), delimiter=separator, skipinitialspace=True)
    rows, lines = [], [1]
    try:
        for row in reader:
            rows.append(tuple(row))  # which the garbage collector soon stops visiting
            lines.append(reader.line_num + 1)
    except csv.Error:
        raise _open_quote(lines[-1]) from None
    return pa.array([*rows, ("",)], pa.list_(pa.string())), np.array(lines)


def _words_of(lines: list[str]) -> list[tuple[str, ...]]:
    """Where wider gaps part a header into the columns, a single space lies within a name."""
    rows = [tuple(map("".join, _WORD.findall(line))) for line in lines]
    sample = [(line, row) for line, row in zip(lines[:_SAMPLE_LINES], rows, strict=False) if row]
    width = statistics.mode([len(row) for _, row in reversed(sample)] or [0])
    usual = next((line for line, row in reversed(sample) if len(row) == width), "")
    ends = [word.end() for word in re.finditer(r"\S+", usual)]
    for index, line in enumerate(lines[:_SAMPLE_LINES]):
        found = list(re.finditer(r"\S+(?: \S+)*", line))
        names = tuple(name[0] for name in found)
        fits = len(names) == width or [name.end() for name in found] == ends[1:]  # pandas' index
        plain = '"' not in line and "\t" not in line and not line.lstrip().startswith(COMMENTS)
        if plain and fits and len(names) > 1 and not any(map(is_value, names)):
            rows[index] = names
    return rows


def _ends_of_cells(characters: NDArray[np.uint8], separator: str) -> Indices:
    """Found block by block, so that too large a file is refused before it takes the memory."""
    ends, rows = [], 0
    for start in range(0, len(characters), _BLOCK):
        block = characters[start : start + _BLOCK]
        line_ends = block == ord("\n")
        found = block <= ord(" ") if separator == " " else line_ends | (block == ord(separator))
        if separator == " ":
            found[1:] &= ~found[:-1]
        ends.append(start + np.flatnonzero(found).astype(np.int32))
        rows += int(np.count_nonzero(line_ends))
        require_size(rows=rows - TITLE_LINES, cells=sum(map(len, ends)) - TITLE_LINES)
    return np.concatenate(ends)


def _split_at(ends: Indices, characters: NDArray[np.uint8]) -> tuple[pa.Array, Indices]:
    """Each cell keeps its separator as a space, which is trimmed later. That saves a copy."""
    starts = np.append(0, np.flatnonzero(characters.take(ends) == ord("\n")) + 1)
    characters[ends] = ord(" ")
    offsets = np.append(np.int32(0), ends + 1)
    cells = pa.StringArray.from_buffers(len(ends), pa.py_buffer(offsets), pa.py_buffer(characters))
    return pa.ListArray.from_arrays(starts, cells), np.arange(1, len(starts))


def _separator(sample: bytes) -> str:
    """One that gives a header and rows of its width; else the most characters in whole values."""

    def score(separator: str) -> tuple[bool, float, bool]:
        rows = [row for row in _records(sample, separator)[0].to_pylist() if "".join(row).strip()]
        characters: Counter[int] = Counter()
        for row in rows:
            characters[len(row)] += sum(map(len, filter(is_value, map(str.strip, row[:50]))))
        counts = Counter(len(row) for row in rows if len(row) > 1)
        if separator == " ":  # free text holds spaces too, so they must win clearly
            best = max((characters[width] for width in counts if counts[width] > 1), default=0)
            return False, best / 2, False
        best = max((characters[width] for width in counts), default=0)
        rectangle = best > 0 and [*counts.values()] == [len(rows)]
        return rectangle and not any(map(is_value, map(str.strip, rows[0]))), best, bool(counts)

    marks = [mark for mark in _SEPARATORS if mark.encode() in sample] or [","]
    return marks[0] if len(marks) == 1 else max(marks, key=score)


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
