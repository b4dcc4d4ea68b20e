"""What the sidebar chose: a learner, and the prompt to show it."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import smootherlab as sl

from ..catalog import DEPTH_FAMILY
from ..diagnostics import prompts
from ..learners.base import Learner
from ..tasks import Prompt, Task
from . import exports, picker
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

    @property
    def learners(self) -> dict[str, Learner | Given]:
        """`with_reference`, as an argument of a call."""
        if self.reference is None:
            return dict(self.family)
        return {**self.family, self.reference_name: Given(self.reference, self.reference_code)}

    def prompts(self, count: int) -> list[Prompt]:
        return prompts.samples(self.task, count, self.n, self.noise, self.seed)

    @property
    def family(self) -> dict[str, Learner]:
        """All four depths if the learner is one of them; otherwise the learner alone."""
        if self.name in DEPTH_FAMILY:
            return {name: picker.learner(name) for name in DEPTH_FAMILY if name in picker.names()}
        return {self.name: self.learner}

    @cached_property
    def reference(self) -> Learner | None:
        return prompts.reference_for(self.learner, self.task, self.noise)

    @property
    def reference_name(self) -> str:
        """Never the learner's own name, since results are kept by name. Escape it too."""
        label = "" if self.reference is None else self.reference.label
        name = "Bayes" if label.startswith("bayes") else f"reference ({label.partition(':')[0]})"
        return f"{name} (reference)" if name == self.name else name

    @property
    def with_reference(self) -> dict[str, Learner]:
        """The family, then the reference if there is one."""
        return self.family | (
            {} if self.reference is None else {self.reference_name: self.reference}
        )

    def sample_code(self, seed: str | None = None) -> str:
        """Python that draws the prompt; `seed` is an expression to use instead of the view's."""
        size = f"n={self.n}, noise={self.noise}"
        return f"sl.sample({picker.task_code(self.task)}, {size}, seed={seed or self.seed})"

    @property
    def code(self) -> str:
        """Python that defines `learner` and `prompt`."""
        return f"learner = {picker.code(self.name)}\nprompt = {self.sample_code()}"

    @property
    def reference_code(self) -> str:
        """A Python expression for the reference."""
        if self.reference is None or prompts.own_reference(self.learner) is not None:
            return f"sl.describe({picker.code(self.name)}).reference"
        return f"sl.load({self.reference.label!r})"

    def learners_code(self, names: Iterable[str]) -> str:
        """Python that defines `learners`, for these names out of `with_reference`."""
        return exports.learners_code(
            {k: picker.code(k) if k in self.family else self.reference_code for k in names}
        )

    def setup_code(self, names: Iterable[str]) -> str:
        """The same, and `prompt`, `x` and `y`."""
        return self.learners_code(names) + exports.prompt_code(self.sample_code())
