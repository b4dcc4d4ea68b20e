"""What a view is asked about: learners, their prompts, and the view's own options."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from .. import catalog
from ..diagnostics.prompts import Design, reference_for, reference_name
from ..learners.base import Learner
from ..loading import load_name
from ..settings import require
from ..tasks import Prompt, Task
from ..tasks.bank import Sampled

PROMPT_FIELDS = ("task", "n", "noise", "seed")


def opening_noise(task: Task) -> float:
    """Where a slider for the noise starts: 0.1, or the nearest level that the task has."""
    low, high = task.noise_range
    return min(max(0.1, low), high)


def loudest_noise(task: Task) -> float:
    """Where that slider ends. A user's prior may have labels of any size."""
    size = 10.0 ** round(math.log10(task.label_scale)) if isinstance(task, Sampled) else 1.0
    return max(size, task.noise_range[1])


@dataclass(frozen=True)
class Setting:
    learners: Mapping[str, Learner]  # by name, which may be a user's text
    task: Task
    n: int
    noise: float | None  # None for the task's own
    seed: int = 0
    chosen: str = ""  # the learner to emphasise among several
    given: Prompt | None = None  # a user's rows, in place of the task's first prompt
    options: Mapping[str, Any] = field(default_factory=dict)
    given_reference: Learner | None = None  # the best rule for `given`, where one is known

    def __getitem__(self, option: str) -> Any:
        return self.options[option]

    def at(self, **values: Any) -> "Setting":
        """With another task, n, noise, seed, depth or option."""
        moved = self._at_depth(values.pop("depth")) if "depth" in values else self
        fields = {name: values.pop(name) for name in PROMPT_FIELDS if name in values}
        return replace(moved, **fields, options={**self.options, **values})

    def value(self, slider: str) -> Any:
        """What `at` would change. The depth is None for a learner outside a depth family."""
        if slider == "depth":
            return catalog.depth_of(self.name)
        return getattr(self, slider) if slider in PROMPT_FIELDS else self[slider]

    def with_family(self) -> "Setting":
        """With every depth, if the learner is of a depth family."""
        family = {name: load_name(name) for name in catalog.depth_family(self.name).values()}
        return replace(self, learners=family, chosen=self.name) if family else self

    @property
    def name(self) -> str:
        """Of the chosen learner, or else the first."""
        return self.chosen or next(iter(self.learners), "")

    @property
    def learner(self) -> Learner:
        return self.learners[self.name]

    @property
    def design(self) -> Design:
        return Design(self.task, self.n, self.noise, self.seed)

    @cached_property
    def prompt(self) -> Prompt:
        return self.given or self.design.prompt()

    @cached_property
    def reference(self) -> Learner | None:
        """The Bayes rule or other best rule for these prompts. Rows may come with their own."""
        if self.given:
            return self.given_reference
        return reference_for(self.learner, self.task, self.noise)

    @cached_property
    def reference_name(self) -> str:
        """Empty without a reference. One of the learners may be the reference itself."""
        if self.reference is None:
            return ""
        same = (name for name, model in self.learners.items() if model.key == self.reference.key)
        return next(same, reference_name(self.reference, self.learners))

    @property
    def with_reference(self) -> dict[str, Learner]:
        reference = {} if self.reference is None else {self.reference_name: self.reference}
        return {**self.learners, **reference}

    def _at_depth(self, depth: int) -> "Setting":
        family = catalog.depth_family(self.name)
        require(
            depth in family,
            f"{self.name} has no model of depth {depth}. Choose one such as depth-8.",
        )
        name = family[depth]
        if name in self.learners:
            return replace(self, chosen=name)
        learners = dict(
            (name, load_name(name)) if other == self.name else (other, learner)
            for other, learner in self.learners.items()
        )
        return replace(self, learners=learners, chosen=self.chosen and name)
