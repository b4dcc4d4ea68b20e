"""Does SURE find the true risk?"""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from ..diagnostics.sure import study_problem
from ..formatting import counted, number, percent, plus_minus
from ..statistics import mean_and_error
from .plots import theme
from .plots.panels import Panel, padded, side_by_side, square_axes
from .setting import Setting
from .view import View, gather, tables_of

COLUMNS, ROUGH_DRAWS = 3, 4


def data(setting: Setting) -> pd.DataFrame:
    pieces = [
        (name, partial(study_problem, learner, setting.design, problem, setting["draws"]))
        for problem in range(setting["prompts"])
        for name, learner in setting.learners.items()
    ]
    first = next(iter(setting.learners.values()))
    return gather(pieces, rough=partial(study_problem, first, setting.design, 0, ROUGH_DRAWS))


def figure(data: pd.DataFrame, setting: Setting) -> go.Figure:
    """A square panel for each learner. A problem's true risk is its mean loss."""
    studies, draws = tables_of(data), not setting["close_up"]
    colours, columns = theme.colours(list(studies)), min(len(studies), COLUMNS)
    return side_by_side(
        [_panel(study, colours[name], draws) for name, study in studies.items()],
        height=400 * -(-len(studies) // COLUMNS),
        gap=0.1,
        titles=[theme.plain(name) for name in studies] if len(studies) > 1 else [],
        columns=columns,
        margin={"t": 60 if len(studies) > 1 else 34},
        width=60 + 380 * columns,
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


def _by_function(data: pd.DataFrame, setting: Setting) -> go.Figure:
    """A column for each function, which keeps apart those of about the same risk."""
    study = data[data.learner == setting.name]
    means = study.groupby("problem")[["loss", "sure"]].mean()
    at, draws = means.index.to_numpy() + 1, study.groupby("problem").cumcount() / setting["draws"]
    bars = np.c_[at - 0.4, at + 0.4, at * np.nan].ravel(), means.loss.to_numpy().repeat(3)
    spread = (study.problem + 0.75 + 0.5 * draws).to_numpy()
    colour = theme.colours([setting.name])[setting.name]
    traces = [
        theme.points(spread, study.sure.to_numpy(), "SURE on one draw", "#A8A8A8", 6),
        theme.line(*bars, "true risk", theme.BLACK),
        theme.points(at, means.sure.to_numpy(), "mean SURE", colour, 14),
    ]
    across = theme.axis(
        "true curve", dtick=1, range=[0.5, setting["prompts"] + 0.5], showgrid=False
    )
    return theme.figure(traces, 380, xaxis=across, yaxis=theme.axis("mean squared error"))


def finding(data: pd.DataFrame, setting: Setting) -> str:
    study = data[data.learner == setting.name]
    gaps, risk = study.sure - study.loss, study.loss.mean()
    bias, error = mean_and_error(gaps)
    if gaps.abs().max() <= 1e-6 * risk + 1e-20:
        return f"With no noise, SURE is the true risk itself, **{number(risk)}**."
    if abs(bias) <= 2 * error:
        verdict = "as chance allows."
    elif abs(bias) <= 3.5 * error:
        verdict = "over two standard errors, as one seed in twenty gives. Try New prompt."
    else:
        verdict = "too much for chance. The fit may jump as labels move, which tr J cannot see."
    negative = (study.sure < 0).mean()
    return (
        f"Mean SURE is **{number(study.sure.mean())}** and the true risk **{number(risk)}**. "
        f"They differ by {plus_minus(bias, error)}, {verdict} "
        f"One draw is typically off by {number(gaps.std(), 2)}"
        + (f", and {percent(negative)} of draws are negative." if negative else ".")
    )


def caption(data: pd.DataFrame, setting: Setting) -> str:
    if setting["close_up"]:
        return "The same means, close up."
    return f"{counted(setting['prompts'], 'function')}, {setting['draws']} noise draws each."


SURE = View(
    "sure",
    data,
    figure,
    finding,
    caption,
    options={"prompts": 16, "draws": 40, "close_up": False},
    jacobians=lambda setting: 2 * setting["prompts"],
)
BY_FUNCTION = replace(SURE, kind="sure-by-function", figure=_by_function)
