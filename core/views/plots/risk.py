"""SURE against the risk that it estimates."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from . import theme
from .panels import Panel, padded, side_by_side, square_axes

COLUMNS = 3


def sure_against_risk(studies: Mapping[str, pd.DataFrame], draws: bool = True) -> go.Figure:
    """A square panel for each learner's study. A problem's true risk is its mean loss.

    Without `draws` it shows the problems' means alone, and so much larger.
    """
    colours = theme.colours(list(studies))
    panels = [_panel(study, colours[name], draws) for name, study in studies.items()]
    titles = [theme.plain(name) for name in studies] if len(studies) > 1 else []
    rows = -(-len(panels) // COLUMNS)
    return side_by_side(
        panels,
        400 * rows,
        0.1,
        titles,
        min(len(panels), COLUMNS),
        margin={"t": 60 if titles else 34},
    )


def _panel(study: pd.DataFrame, colour: str, draws: bool) -> Panel:
    problems = study.assign(gap=study.sure - study.loss).groupby("problem")
    risk, mean = problems.loss.mean().to_numpy(), problems.sure.mean().to_numpy()
    # Both coordinates are estimated, so the bar is that of their difference.
    bar = 2 * np.nan_to_num(problems.gap.sem().to_numpy())
    if draws:
        ends = padded(np.append(risk, study.sure), 0.05)
        each = problems.loss.transform("mean").to_numpy(), study.sure.to_numpy()
        traces = [
            theme.points(*each, "one draw", "#A8A8A8", 5, opacity=0.6),
            theme.points(risk, mean, "mean", colour, 9),
        ]
    else:
        ends = padded(np.concatenate([risk, mean - bar, mean + bar]), 0.05)
        bars = {"type": "data", "array": bar, "thickness": 2.5, "width": 0, "color": colour}
        traces = [theme.points(risk, mean, "mean ± 2 s.e.", colour, 11, error_y=bars)]
    traces.insert(len(traces) - 1, theme.line(ends, ends, "equal"))
    return traces, *square_axes("true risk", "SURE" if draws else "mean SURE", ends)
