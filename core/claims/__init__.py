"""The claims of both papers, measured again on the shipped models."""

from collections.abc import Callable

import pandas as pd

from ..reports.blocks import Block, Heading
from . import algorithms, constructed, footnote, smoothing, stress, trained
from .claim import Claim, Section

TITLE = "Two papers, measured again"
SOURCES = {
    "Olson": "M. Olson, “What Kind of a Statistician is a Transformer?” (2026)",
    "Bai": "Bai, Chen, Wang, Xiong and Mei, “Transformers as Statisticians” (2023)",
}
SECTIONS: dict[str, tuple[Section, ...]] = {
    "Olson": smoothing.SECTIONS,
    "Olson's footnote": footnote.SECTIONS,
    "Bai": (*constructed.SECTIONS, *trained.SECTIONS),
    "Both": algorithms.SECTIONS,
    "Our studies": stress.SECTIONS,
}


def reproduce(
    share: float = 1.0, say: Callable[[str], None] = lambda line: None
) -> tuple[pd.DataFrame, list[Block]]:
    """The table of claims, and the whole report. `share` scales the number of prompts."""
    rows, blocks = [], list[Block]()
    for paper, sections in SECTIONS.items():
        for section in sections:
            title = str(section.__doc__).rstrip(".")
            say(f"{paper}: {title}")
            blocks.append(Heading(f"{title} ({paper})"))
            for item in section(lambda count: max(3, round(share * count))):
                if isinstance(item, Claim):
                    rows.append((paper, item.claim, item.measured, item.test, item.verdict))
                    blocks.append(f"{item.claim}: {item.verdict}. {item.measured}.")
                else:
                    blocks.append(item)
    table = pd.DataFrame(rows, columns=["Paper", "Claim", "Measured", "Test", "Verdict"])
    opening = (
        f"{' and '.join(SOURCES.values())}. Every number and figure here was computed from the "
        "shipped checkpoints and constructions. ± is one standard error. A claim holds if every "
        "case passes its test, fails if none does, and otherwise partly holds."
    )
    return table, [opening, table, *blocks]
