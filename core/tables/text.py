"""Delimited text as a grid: its encoding and its separator."""

import codecs
import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Iterator

from ..errors import InputError
from ..settings import require
from .cells import is_value
from .grid import Grid, on_lines, require_size

_SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_OTHER_SCRIPTS = ["cp1251", "cp932", "gb18030", "cp949", "big5", "cp1253", "cp1255", "cp1256"]
_DECLARED = re.compile(r'"?sep=(.)"?[^\w\n]*\n', re.IGNORECASE)
# What a spreadsheet saves after it has opened a file with the wrong separator.
_LINES_IN_QUOTES = re.compile(r'(?="[^\n]*[,;])(?:"(?:[^"\n]|"")*+"\n*+)++')
_RULE = re.compile(r"```\w*|:?[-=]{3,}:?")  # a code fence, or the line under a header
_SAMPLE_LINES = 300


def read_text(content: bytes) -> Grid:
    text, encoding = _decoded(content)
    text = re.sub(r"\r{1,2}\n|\r", "\n", text).rstrip("\0\x1a")
    require(
        len(re.findall(r"[\1-\x08\x0e-\x1a]", text[:4000])) <= len(text[:4000]) // 50,
        "This is a binary file, not a table. Save the table as CSV or xlsx.",
    )
    require(
        not re.match(r'\s*(<(!doctype|html|\?xml|table)|\[\s*[\[{]|\{\s*")', text, re.IGNORECASE),
        "This is JSON, HTML or XML, not a table of rows. Save the table as CSV or xlsx.",
    )
    require_size(rows=text.count("\n") - _SAMPLE_LINES)  # the rest may be titles
    if _LINES_IN_QUOTES.fullmatch(text):
        text = re.sub(r'(?m)^"|"$', "", text).replace('""', '"')
    if declared := _DECLARED.match(text):
        separator, text = declared[1], text[declared.end() - 1 :]
        require(separator != '"', "The sep= line names a quotation mark. Remove that line.")
    else:
        separator = _separator(text)
    require_size(cells=text.count(separator) if separator != " " else len(text) // 20)
    rows, lines, joined = [], [], []
    for first, last, row in _records(text, separator):
        if any(row) and not (_RULE.match(row[0] or row[1]) and _is_rule(row)):
            rows.append(row)
            lines.append(first)
        if last > first:
            joined.append(first)
    notes = []
    if separator != "," or encoding != "utf-8":
        between = _SEPARATORS.get(separator, repr(separator))
        notes.append(f"The file was read as {encoding} text with {between} between the columns.")
    if joined:
        _require_closed_quotes(text, separator, joined)
        notes.append(f"A quoted cell runs on over a line break from {on_lines(joined)}.")
    return Grid(rows, lines, separator, tuple(notes))  # type: ignore[arg-type]


def _decoded(content: bytes) -> tuple[str, str]:
    encoding = next((name for mark, name in _MARKS.items() if content.startswith(mark)), "utf-8")
    start = content[:200]
    if encoding == "utf-8" and start.count(0) > len(start) / 3:
        encoding = "utf-16-le" if start[1::2].count(0) > start[::2].count(0) else "utf-16-be"
    try:
        return content.decode(encoding).replace("\ufeff", ""), encoding
    except UnicodeDecodeError:
        encoding = _legacy_encoding(content) if encoding == "utf-8" else encoding
        return content.decode(encoding, errors="replace"), encoding


def _legacy_encoding(content: bytes) -> str:
    """A detector errs on the odd accent in a table of numbers, so it gets only other scripts."""
    words = re.findall(rb"[^\s,;]*[\x80-\xff]{3}[^\s,;]*", content[:20_000])
    if not words:
        return "cp1252"
    from charset_normalizer import from_bytes

    guess = from_bytes(b" ".join(words), cp_isolation=_OTHER_SCRIPTS).best()
    return "cp1252" if guess is None else guess.encoding


def _records(text: str, separator: str) -> Iterator[tuple[int, int, list[str]]]:
    """The first line, last line and cells of each record."""
    if separator == " ":  # NumPy writes its header as a comment
        text = re.sub(r"(?m)^ *(?:# *(?=[^\W\d]))?| +$", "", text.replace("\t", " "))
        text = re.sub(r"(?<=[^\W\d]) (?=[(\[]\D)", "\xa0", text)  # a unit stays with its name
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    done = 0
    try:
        for row in reader:
            yield done + 1, reader.line_num, [cell.strip() for cell in row]
            done = reader.line_num
    except csv.Error:
        raise InputError(
            f"A cell on line {done + 1} never ends. Close or remove the quotation mark there."
        ) from None


def _separator(text: str) -> str:
    """The one that leaves the most characters in whole values, on rows of equal width."""
    sample = "".join(itertools.islice(io.StringIO(text[:100_000]), _SAMPLE_LINES))

    def score(separator: str) -> tuple[float, int]:
        by_width: Counter[int] = Counter()
        counts: Counter[int] = Counter()
        for _, _, row in _records(sample, separator):
            if len(row) > 1:
                by_width[len(row)] += sum(len(cell) for cell in row[:50] if is_value(cell))
                counts[len(row)] += 1
        # Free text holds spaces too, so they must win clearly, and on more than one line.
        widths = [width for width in counts if separator != " " or counts[width] > 1]
        best = max((by_width[width] for width in widths), default=0)
        return (best / 2, 0) if separator == " " else (best, len(by_width) > 0)

    return max((mark for mark in _SEPARATORS if mark in sample), key=score, default=",")


def _is_rule(row: list[str]) -> bool:
    return all(_RULE.fullmatch(cell) for cell in row if cell)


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
