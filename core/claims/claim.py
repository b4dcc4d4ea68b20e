"""A claim, our measurement of it, and the verdict that follows."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from ..reports.blocks import Block, plus_minus

SEED = 0


@dataclass(frozen=True)
class Claim:
    claim: str
    measured: str
    test: str
    cases: Iterable[Any]  # whether each passed the test

    def __post_init__(self) -> None:
        object.__setattr__(self, "cases", tuple(map(bool, self.cases)))

    @property
    def verdict(self) -> str:
        return "fails" if not any(self.cases) else "holds" if all(self.cases) else "partly holds"


Count = Callable[[int], int]  # from the usual number of prompts to the number to use
Section = Callable[[Count], Iterator[Claim | Block]]  # its docstring is its title


def listed(estimates: Mapping[str, tuple[float, float]]) -> str:
    """Named values with their standard errors."""
    return "; ".join(f"{name} {plus_minus(*pair)}" for name, pair in estimates.items())
