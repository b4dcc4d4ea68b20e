"""A claim, our measurement of it, and the verdict that follows."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from ..formatting import plus_minus
from ..reports.blocks import Block, drawn
from ..statistics import Estimate
from ..views.api import asked
from ..views.setting import Setting
from ..views.view import View

SEED = 0


@dataclass(frozen=True)
class Claim:
    claim: str
    measured: str
    test: str  # the criterion, in words
    cases: Iterable[Any]  # whether each case met it

    def __post_init__(self) -> None:
        object.__setattr__(self, "cases", tuple(map(bool, self.cases)))

    @property
    def verdict(self) -> str:
        return "fails" if not any(self.cases) else "holds" if all(self.cases) else "partly holds"


Count = Callable[[int], int]  # scales a number of prompts, for a quicker run
Section = Callable[[Count], Iterator[Claim | Block]]  # its docstring is its title


def with_errors(estimates: Mapping[str, Estimate]) -> str:
    """Named values with their standard errors."""
    return "; ".join(f"{name} {plus_minus(*pair)}" for name, pair in estimates.items())


@dataclass(frozen=True)
class Answer:
    """A view's data, from which a claim is measured."""

    view: View
    setting: Setting
    data: pd.DataFrame

    @property
    def blocks(self) -> list[Block]:
        """Its figure or table, and its caption, as a page shows them."""
        return drawn(self.view, self.setting, self.data)


def ask(kind: str, learners: Any = None, **setting: Any) -> Answer:
    """The arguments are those of `sl.figure`."""
    view, chosen = asked(kind, learners, **{"seed": SEED, **setting})
    return Answer(view, chosen, view.data(chosen))
