"""Does each construction keep the guarantee that Bai et al. (2023) prove for it?"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from ... import work
from ...constructions import guarantees
from ...formatting import counted, fixed, number, percent
from ...statistics import Estimate, log_log_slope
from ..plots import theme
from ..plots.panels import axis_suffix
from ..setting import Setting
from ..view import View
from ..words import plain
from .descent import POWERS, SMALLEST


def slope_of(rows: pd.DataFrame) -> Estimate:
    """On logarithmic axes. A study varies its second column, and measures its third."""
    return log_log_slope(rows.iloc[:, 1], rows.iloc[:, 2], rows.standard_error)


def _each(table: pd.DataFrame, say: Callable[[pd.DataFrame], str]) -> str:
    groups = table.groupby("series", sort=False)
    return "; ".join(f"{plain(name)}: **{say(rows)}**" for name, rows in groups)


def _exponents(table: pd.DataFrame) -> str:
    return _each(table, lambda rows: fixed(slope_of(rows).value, 2))


def _risk(table: pd.DataFrame) -> str:
    gap = (table["excess_risk"] / table["classical"] - 1).abs().max()
    return (
        f"The rates fall like 1/n. The fitted exponents are, for {_exponents(table)}. "
        f"The largest gap to the classical estimator on the same prompts is {percent(gap)}."
    )


def _steps(table: pd.DataFrame) -> str:
    share = (table["worst"] / table["theory"]).max()
    return (
        f"The guarantee asks for {table['steps'].min()} to {table['steps'].max()} steps. "
        f"After them, the worst error on any prompt is **{number(share, 2)}** times ε."
    )


def _lasso(table: pd.DataFrame) -> str:
    def per_step(rows: pd.DataFrame) -> str:
        above = rows[rows["gap"] > 1e-14]
        return fixed(np.exp(np.polyfit(above["step"], np.log(above["gap"]), 1)[0]), 3)

    return f"Until round-off, the mean gap's factor per step is, for {_each(table, per_step)}."


def _heads(table: pd.DataFrame) -> str:
    return (
        f"The error's exponent in the number of heads is, for {_exponents(table)}. "
        f"The worst prompt uses **{percent(table['worst_share_of_bound'].max())}** of its bound."
    )


def _compounding(table: pd.DataFrame) -> str:
    worst = _each(table, lambda rows: number(rows["worst"].iloc[-1], 2))
    refused = table["refused"].max()
    left_out = f" That leaves out {counted(refused, 'prompt')} that diverged." if refused else ""
    return f"The worst error after {table['step'].max()} steps (dotted) is, for {worst}.{left_out}"


def _validation(table: pd.DataFrame) -> str:
    return (
        f"The excess risk falls with the exponent **{fixed(slope_of(table).value)}** in n. "
        "The theorem's −⅓ is an upper bound, drawn here with its constant set to 1."
    )


def _gate(table: pd.DataFrame) -> str:
    right = _each(
        table[table["n"] >= 16], lambda rows: fixed(100 * rows["exact_share"].mean()) + "%"
    )
    return f"From n = 16, the share of prompts on which the gate is exactly right is, for {right}."


@dataclass(frozen=True)
class Study:
    title: str
    across: str
    up: str
    theory: str  # the name of its dashed line
    finding: Callable[[pd.DataFrame], str]
    method: str
    scale: dict[str, Any] = field(default_factory=POWERS.copy)


STUDIES = {
    "risk": Study(
        "Risk",
        "n",
        "excess risk",
        "classical rate",
        _risk,
        "Constructed estimators at noise 0.5, beside σ²d/n for least squares and ridge, d/2n for "
        "the log loss (d = 5), and 2σ²s·log(d)/n for the lasso (s = 2 of d = 20).",
        {"type": "log", "dtick": "D2", "tickformat": "~g"},
    ),
    "steps": Study(
        "Depth",
        "condition number κ",
        "error of the fit",
        "ε",
        _steps,
        "Least squares after 2κ·log(BxBw/2ε) steps, on prompts of condition number κ.",
    ),
    "lasso": Study(
        "Lasso",
        "step",
        "objective above its minimum",
        "bound without strong convexity",
        _lasso,
        "Sparse prompts with d = 40 > n. The generic bound falls like 1/t; "
        "a straight line on these axes is linear convergence.",
    ),
    "heads": Study(
        "Heads",
        "heads for the link",
        "|w − w of the plain loop|",
        "bound: steps·ε",
        _heads,
        "The error after 100 steps, as the link gets more ReLUs.",
    ),
    "compounding": Study(
        "Compounding",
        "step",
        "|w − w of the plain loop|",
        "bound for logistic",
        _compounding,
        "A convex step never amplifies an earlier error. A network's step at a high rate can. "
        "Dotted lines are the worst prompt.",
    ),
    "validation": Study(
        "Validation",
        "n",
        "excess risk over the Bayes mixture",
        "(log K / n)^(1/3)",
        _validation,
        "Noise 0.1 or 0.5 at d = 5, with n^(2/3)·(log K)^(1/3) rows held out.",
    ),
    "gate": Study(
        "Gate",
        "n",
        "mean gate",
        "a perfect test",
        _gate,
        "The gate should be 1 on 0/1 labels alone. Tiny Gaussian labels fall under the tent at 0.",
        {},
    ),
}


def data(setting: Setting) -> pd.DataFrame:
    return work.run(
        guarantees.construction_study, setting["study"], setting["prompts"], setting.seed
    )


def figure(data: pd.DataFrame, setting: Setting) -> go.Figure:
    """The risks overlap, so each has a panel. The series of any other study share one."""
    name, (across, measured) = setting["study"], data.columns[1:3]
    groups = {str(series): rows for series, rows in data.groupby("series", sort=False)}
    study, panels = STUDIES[name], len(groups) if name == "risk" else 1
    traces: list[dict[str, Any]] = []
    theory_named = False
    for index, (series, colour) in enumerate(theme.colours(list(groups)).items()):
        rows, on = groups[series], {"xaxis": f"x{axis_suffix(index % panels)}"}
        x, mean, spread = rows[[across, measured, "standard_error"]].to_numpy(float).T
        below = spread
        if study.scale:  # a logarithmic axis cannot show 0
            mean = np.maximum(mean, SMALLEST)
            below = np.minimum(spread, 0.9 * mean)
        traces.append(
            theme.line(x, mean, series, colour, mode="lines+markers", **on)
            | {"marker": {"size": 9, "symbol": index}}
            | {"error_y": {"array": spread, "arrayminus": below, "width": 0, "thickness": 2}}
        )
        if name == "compounding":
            traces.append(theme.line(x, rows.worst.to_numpy(), "worst", showlegend=False))
            traces[-1]["line"] = theme.GUIDE_LINE | {"color": colour}
        if rows.theory.notna().all():
            shown: dict[str, Any] = {"showlegend": not theory_named, "legendrank": 2000}
            traces.append(theme.line(x, rows.theory.to_numpy(), study.theory, **shown, **on))
            theory_named = True
    ticks = {} if across == "step" else {"type": "log", "tickvals": data[across].unique()}
    axes = {
        f"xaxis{axis_suffix(index)}": theme.axis(
            study.across,
            domain=[(index + end) / panels for end in (0.04, 0.96)],
            anchor="y",
            **ticks,
        )
        for index in range(panels)
    }
    return theme.figure(traces, 420, yaxis=theme.axis(study.up, **study.scale), **axes)


def caption(data: pd.DataFrame, setting: Setting) -> str:
    prompts = setting["prompts"] or guarantees.STUDIES[setting["study"]].prompts
    method = STUDIES[setting["study"]].method
    return f"{method} Means of {prompts:,} prompts, with bars of one standard error."


GUARANTEE = View(
    "guarantee",
    data,
    figure,
    lambda data, setting: STUDIES[setting["study"]].finding(data),
    caption,
    {"study": "risk", "prompts": None},
    learners=(),
)
