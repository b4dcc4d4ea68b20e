"""Which algorithm does it run? The spectral filter of any learner, from J alone."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from .. import work
from ..formatting import sentence
from ..inputs import Array
from ..learners.base import Learner
from ..loading import as_learner
from ..progress import track
from ..settings import whole
from . import algorithms, arguments, basic
from .algorithms import Ranking, Reading
from .prompts import Design

PROMPTS, PROMPTS_A_JOB = 24, 4
USUAL_TASK, USUAL_N = "linear:d=8,noise=0.3", 24


@dataclass(frozen=True, repr=False)
class SpectralFilter:
    """With X/√n = U·diag(√a)·V′, the factors uᵢ′Juᵢ against the eigenvalues aᵢ."""

    readings: Sequence[Reading]
    ranking: Ranking

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row for each prompt and eigenvalue: prompt, eigenvalue, factor."""
        counts = [len(one.eigenvalues) for one in self.readings]
        columns = {
            "prompt": np.repeat(np.arange(len(counts)), counts),
            "eigenvalue": np.concatenate([one.eigenvalues for one in self.readings]),
            "factor": np.concatenate([one.factors for one in self.readings]),
        }
        return pd.DataFrame(columns)

    @property
    def off_diagonal(self) -> float:
        """The mean share of ‖J‖² outside those factors, which no filter explains."""
        return self.ranking.off_diagonal

    @property
    def verdict(self) -> str:
        return " ".join(map(sentence, [self.ranking.answer, *self.ranking.caveats]))

    @property
    def families(self) -> pd.DataFrame:
        """Each family's nearest member, with the one that the verdict names first."""
        rows = [
            (fit.family, fit.phrase, fit.share, fit.learner.label if fit.learner else "")
            for fit in self.ranking.fits
        ]
        return pd.DataFrame(rows, columns=["family", "setting", "unexplained", "learner"])

    @property
    def best(self) -> Learner | None:
        """The algorithm that is named. None if no learner runs it."""
        return self.ranking.fits[0].learner

    @cached_property
    def preconditioner(self) -> Array:
        """The Γ (d, d) that brings XΓX′/n nearest to J. A plain step has its rate times I."""
        return algorithms.preconditioner([one for one in self.readings if one.moves])

    def __repr__(self) -> str:
        return self.verdict


def spectral_filter(
    learner: Any,
    task: Any = None,
    n: int | None = None,
    noise: float | None = None,
    prompts: int = PROMPTS,
    seed: int = 0,
) -> SpectralFilter:
    """Which of least squares, ridge, gradient descent and Newton's method has the learner's J?

    On `prompts` prompts of n rows from `task`, by default the learner's own. The result has
    `.verdict`, `.table`, `.off_diagonal`, `.families`, `.best` and `.preconditioner`.
    """
    model = as_learner(learner, measured=True)
    traits = model.traits
    if task is None and traits.task is None and traits.dimension is None and not traits.binary:
        task, n = USUAL_TASK, USUAL_N if n is None else n
        warnings.warn(
            f"{model.label} has no task of its own, so its prompts come from the task {task}. "
            "Pass task= to choose another.",
            stacklevel=2,
        )
    model, prior, rows, level = arguments.study(model, task, n, noise)
    design = Design(prior, rows, level, arguments.seed(seed))
    return filter_of(model, design, whole(prompts, "prompts"))


def filter_of(learner: Learner, design: Design, prompts: int) -> SpectralFilter:
    """A page draws its draft from the first few prompts."""
    parts = (range(prompts)[k : k + PROMPTS_A_JOB] for k in range(0, prompts, PROMPTS_A_JOB))
    pieces = work.run_pieces(partial(_readings, learner, design, part) for part in parts)
    readings = algorithms.best_read([ones for piece in pieces for ones in piece])
    return SpectralFilter(readings, work.run(algorithms.nearest, readings))


def _readings(learner: Learner, design: Design, indices: range) -> list[list[Reading]]:
    prompts = (design.prompt(index) for index in track(indices))
    return [algorithms.readings_of(p.x, basic.jacobian(learner, p.x, p.y)) for p in prompts]
