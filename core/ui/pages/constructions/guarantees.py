"""The studies of the constructions' guarantees, each with a finding computed from its table."""

from collections.abc import Callable

import numpy as np
import pandas as pd

import smootherlab as sl

from ....constructions import figures as plots
from ....constructions import guarantees as studies
from ....formatting import counted, fixed, number, percent
from ....statistics import log_log_slope
from ... import figures, text, url
from ...calls import Call


def _exponent(rows: pd.DataFrame) -> float:
    """The slope of the measured mean on logarithmic axes."""
    return log_log_slope(rows.iloc[:, 1], rows.iloc[:, 2]).value


def _each(table: pd.DataFrame, say: Callable[[pd.DataFrame], str]) -> str:
    groups = table.groupby("series", sort=False)
    return "; ".join(f"{text.plain(name)}: **{say(rows)}**" for name, rows in groups)


def _exponents(table: pd.DataFrame) -> str:
    return _each(table, lambda rows: fixed(_exponent(rows), 2))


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
        f"The excess risk falls with the exponent **{fixed(_exponent(table))}** in n. "
        "The theorem's −⅓ is an upper bound, drawn here with its constant set to 1."
    )


def _gate(table: pd.DataFrame) -> str:
    right = _each(
        table[table["n"] >= 16], lambda rows: fixed(100 * rows["exact_share"].mean()) + "%"
    )
    return f"From n = 16, the share of prompts on which the gate is exactly right is, for {right}."


# study: its tab, what it does, and its finding
STUDIES: dict[str, tuple[str, str, Callable[[pd.DataFrame], str]]] = {
    "risk": (
        "Risk",
        "Constructed estimators at noise 0.5, beside σ²d/n for least squares and ridge, d/2n for "
        "the log loss (d = 5), and 2σ²s·log(d)/n for the lasso (s = 2 of d = 20).",
        _risk,
    ),
    "steps": (
        "Depth",
        "Least squares after 2κ·log(BxBw/2ε) steps, on prompts of condition number κ.",
        _steps,
    ),
    "lasso": (
        "Lasso",
        "Sparse prompts with d = 40 > n. The generic bound falls like 1/t; "
        "a straight line on these axes is linear convergence.",
        _lasso,
    ),
    "heads": ("Heads", "The error after 100 steps, as the link gets more ReLUs.", _heads),
    "compounding": (
        "Compounding",
        "A convex step never amplifies an earlier error. A network's step at a high rate can.",
        _compounding,
    ),
    "validation": (
        "Validation",
        "Noise 0.1 or 0.5 at d = 5, with n^(2/3)·(log K)^(1/3) rows held out.",
        _validation,
    ),
    "gate": (
        "Gate",
        "The gate should be 1 on 0/1 labels alone. Tiny Gaussian labels fall under the tent at 0.",
        _gate,
    ),
}
_FOR = {"logistic": "heads", "network": "compounding", "label-test": "gate", "ridge": "risk"}


def show(construction: str, seed: int) -> None:
    usual = _FOR.get(construction, construction)
    name = url.tabs("Study", "study", list(STUDIES), usual, format_func=lambda s: STUDIES[s][0])
    _, what, finding = STUDIES[name]
    table = Call(sl.construction_study, name, seed=seed)
    text.finding(finding(table.result))
    figures.plot(
        name,
        Call(plots.study, name, table),
        table,
        f"{what} Means of {studies.STUDIES[name].prompts:,} prompts, with bars of one standard "
        "error. Of the sidebar's settings, only New prompt changes a study.",
    )
