"""The training log that a checkpoint carries."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError
from ..inputs import Array
from ..loading import as_learner


@dataclass(frozen=True)
class TrainingLog:
    losses: pd.DataFrame  # a row per step: step, loss, floor (the Bayes rule on the same batch)
    snapshots: pd.DataFrame  # at log-spaced steps: step, df; mean_df and mean_df_se over prompts
    slices: Array  # (snapshots, n): the row of J at the centre of x
    x: Array  # the fixed prompt of the snapshots
    y: Array
    seconds: float


def training_log(learner: Any) -> TrainingLog:
    """`.losses` by step; df (`.snapshots`) and the origin's row of J (`.slices`) on `.x`, `.y`."""
    learner = as_learner(learner)
    log = learner.traits.history.get("log")
    if not log:
        raise InputError(
            f"{learner.label} has no training log. Models made by `smootherlab train` have one."
        )
    try:
        loss, x, y = (
            np.array(v, dtype=float) for v in (log["loss"], log["prompt"]["x"], log["prompt"]["y"])
        )
        floor = np.array(log["floor"], dtype=float) if log["floor"] else np.nan
        snapshots = log["snapshots"]
        return TrainingLog(
            pd.DataFrame({"step": np.arange(1, len(loss) + 1), "loss": loss, "floor": floor}),
            pd.DataFrame(
                [
                    # A stored log may have df on the fixed prompt alone.
                    (s["step"], s["df"], s.get("mean_df"), s.get("mean_df_se"))
                    for s in snapshots
                ],
                columns=["step", "df", "mean_df", "mean_df_se"],
                dtype=float,
            ).astype({"step": int}),
            np.array([s["slice"] for s in snapshots], dtype=float).reshape(len(snapshots), len(y)),
            x.reshape(len(y), -1),
            y,
            float(log["seconds"]),
        )
    except (KeyError, TypeError, ValueError):
        raise InputError(
            f"The training log of {learner.label} is damaged. Copy the file again."
        ) from None
