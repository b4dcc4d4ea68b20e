"""Blocks as plain text for a terminal. Figures are left out."""

import textwrap
from collections.abc import Sequence
from itertools import pairwise

import pandas as pd

from .blocks import Block, Caption, Heading, Notes, rows_of

WIDTH = 100


def document(title: str, blocks: Sequence[Block]) -> str:
    """A heading with nothing but a figure under it is left out too."""
    kept = [(isinstance(block, Heading), text) for block in blocks if (text := _block(block))]
    pairs = pairwise([*kept, (True, "")])
    parts = [text for (heading, text), (next_too, _) in pairs if not (heading and next_too)]
    return "\n\n".join([_underlined(title, "="), *parts])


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
    if isinstance(block, Caption):
        return "" if block.of_figure else _wrapped(block.text)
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
