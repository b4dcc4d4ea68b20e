"""What the sidebar chose: a learner, and the prompt to show it."""

from dataclasses import dataclass
from functools import cached_property

import smootherlab as sl

from ..catalog import DEPTH_FAMILY
from ..diagnostics import prompts
from ..learners.base import Learner
from ..tasks import Prompt, Task
from . import picker
from .calls import Call, Given


@dataclass(frozen=True)
class View:
    name: str  # in the picker; a user's text, so escape it
    learner: Learner
    task: Task
    noise: float
    n: int
    seed: int

    @cached_property
    def prompt(self) -> Prompt:
        return prompts.sample(self.task, self.n, self.noise, self.seed)

    @cached_property
    def sample(self) -> Call[Prompt]:
        """The prompt, as an argument of other calls."""
        return Call(sl.sample, self.task, n=self.n, noise=self.noise, seed=self.seed)

    @cached_property
    def learners(self) -> dict[str, Learner | Given]:
        """`with_reference`, as an argument of a call."""
        if self.reference is None:
            return dict(self.family)
        return {**self.family, self.reference_name: self.given_reference}

    def prompts(self, count: int) -> list[Prompt]:
        return prompts.samples(self.task, count, self.n, self.noise, self.seed)

    @cached_property
    def family(self) -> dict[str, Learner]:
        """All four depths if the learner is one of them; otherwise the learner alone."""
        if self.name in DEPTH_FAMILY:
            return {name: picker.learner(name) for name in DEPTH_FAMILY if name in picker.names()}
        return {self.name: self.learner}

    @cached_property
    def reference(self) -> Learner | None:
        return prompts.reference_for(self.learner, self.task, self.noise)

    @cached_property
    def reference_name(self) -> str:
        """A user's text, like `name`."""
        return prompts.reference_name(self.reference, [self.name])

    @property
    def with_reference(self) -> dict[str, Learner]:
        """The family, then the reference if there is one."""
        return self.family | (
            {} if self.reference is None else {self.reference_name: self.reference}
        )

    @property
    def given_reference(self) -> Given:
        """The reference, or None, as an argument of a call."""
        if self.reference is None:
            return Given(None, "None")
        if prompts.own_reference(self.learner) is None:
            return Given(self.reference, f"sl.load({self.reference.label!r})")
        return Given(self.reference, f"sl.describe({picker.code(self.name)}).reference")
