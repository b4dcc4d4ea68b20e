"""Look inside the transformers built by hand, and measure their guarantees."""

from typing import Any

import pandas as pd

from ..errors import InputError
from ..inputs import as_prompt
from ..loading import as_learner
from ..settings import unknown, whole
from . import guarantees, unrolled
from .base import RunsWeights


def unroll(learner: Any, x: Any, y: Any, x_query: Any = None) -> unrolled.Unrolled:
    """A construction's pass, layer by layer, beside the plain algorithm.

    By layer: `.residual`, with `.slots` and `.roles` as its names, and `.matrices(layer)`.
    By step: `.iterates`, `.plain_iterates`, `.error`, `.bound`, `.df`, `.df_theory`, `.table()`.
    At the end: `.predictions` and `.plain_predictions`. A construction that selects also has
    `.selection`, and `.validation_losses` or the label test's `.statistic` and `.gate`.
    `.bound` is steps·ε plus round-off, and NaN where no bound holds.
    """
    model = as_learner(learner)
    if (construction := model.capability(RunsWeights)) is None:
        raise InputError(
            f"{model.label} does not run weights as they were written by formula, so there is "
            "no algorithm to compare its layers with. Use a construction, such as "
            "load('constructed-ridge')."
        )
    return unrolled.unroll(construction, *as_prompt(x, y, x_query))


def construction_study(name: str, prompts: int | None = None, seed: int = 0) -> pd.DataFrame:
    """A guarantee, measured: risk, steps, lasso, heads, compounding, validation or gate.

    The first five columns are `series`, the horizontal value, the mean over `prompts` prompts,
    its `standard_error`, and `theory`: the bound or rate that the mean is compared with.
    """
    if not isinstance(name, str) or name not in guarantees.STUDIES:
        raise unknown("study", name, guarantees.STUDIES)
    count = None if prompts is None else whole(prompts, "prompts", least=2, most=10_000)
    return guarantees.study(name, count, whole(seed, "seed", least=0))
