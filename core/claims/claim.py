"""A claim, our measurement of it, and the verdict that follows."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from ..formatting import plus_minus
from ..reports.blocks import Block
from ..statistics import Estimate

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
