"""Blocks as plain text for a terminal. Figures are left out."""

import textwrap
from collections.abc import Sequence

import pandas as pd

from .blocks import Block, Heading, Notes, rows_of

WIDTH = 100


def document(title: str, blocks: Sequence[Block]) -> str:
    parts = [_underlined(title, "="), *map(_block, blocks)]
    return "\n\n".join(filter(None, parts))


def one_line(text: str) -> str:
    """Without line breaks, or the control characters that a terminal would obey."""
    return "".join(c for c in " ".join(text.split()) if c.isprintable())


def _block(block: Block) -> str:
    if isinstance(block, Heading):
        return _underlined(block.text, "-")
    if isinstance(block, Notes):
        return "\n".join(_wrapped(item, "- ") for item in block.items)
    if isinstance(block, pd.DataFrame):
        rows = [[one_line(text) for text in row] for row in rows_of(block)]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
    return _wrapped(block) if isinstance(block, str) else ""


def _underlined(text: str, mark: str) -> str:
    line = one_line(text)
    return f"{line}\n{mark * min(len(line), WIDTH)}"


def _wrapped(text: str, bullet: str = "") -> str:
    return textwrap.fill(
        one_line(text),
        WIDTH,
        initial_indent=bullet,
        subsequent_indent=" " * len(bullet),
        break_on_hyphens=False,
        break_long_words=False,
    )
