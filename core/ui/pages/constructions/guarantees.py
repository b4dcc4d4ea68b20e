"""The studies of the constructions' guarantees, each with a finding computed from its table."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from ....constructions import guarantee_figure as plots
from ....constructions import guarantees as studies
from ... import figures, text, url
from ...service.compute import compute


def _exponent(rows: pd.DataFrame) -> float:
    """The slope of the measured mean on logarithmic axes."""
    return float(np.polyfit(np.log(rows.iloc[:, 1]), np.log(rows.iloc[:, 2]), 1)[0])


def _each(table: pd.DataFrame, say: Callable[[pd.DataFrame], str]) -> str:
    groups = table.groupby("series", sort=False)
    return "; ".join(f"{text.plain(name)}: **{say(rows)}**" for name, rows in groups)


def _exponents(table: pd.DataFrame) -> str:
    return _each(table, lambda rows: f"{_exponent(rows):.2f}")


def _risk(table: pd.DataFrame) -> str:
    gap = (table["excess_risk"] / table["classical"] - 1).abs().max()
    return (
        f"The rates fall like 1/n. The fitted exponents are, for {_exponents(table)}. "
        f"Every risk is within {gap:.1%} of the classical estimator's on the same prompts."
    )


def _steps(table: pd.DataFrame) -> str:
    share = (table["worst"] / table["theory"]).max()
    return (
        f"The guarantee asks for {table['steps'].min()} to {table['steps'].max()} steps. "
        f"After them, the worst error on any prompt is **{share:.2g}** times ε."
    )


def _lasso(table: pd.DataFrame) -> str:
    def per_step(rows: pd.DataFrame) -> str:
        above = rows[rows["gap"] > 1e-14]
        return f"{np.exp(np.polyfit(above['step'], np.log(above['gap']), 1)[0]):.3f}"

    return f"Until round-off, the mean gap's factor per step is, for {_each(table, per_step)}."


def _heads(table: pd.DataFrame) -> str:
    return (
        f"The error's exponent in the number of heads is, for {_exponents(table)}. "
        f"The worst prompt uses **{table['worst_share_of_bound'].max():.0%}** of its bound."
    )


def _compounding(table: pd.DataFrame) -> str:
    worst = _each(table, lambda rows: f"{rows['worst'].iloc[-1]:.2g}")
    refused = table["refused"].max()
    left_out = f" Left out, because they exploded beyond the bounds: {refused}." if refused else ""
    return f"The worst error after {table['step'].max()} steps (dotted) is, for {worst}.{left_out}"


def _validation(table: pd.DataFrame) -> str:
    return (
        f"The excess risk falls with the exponent **{_exponent(table):.1f}** in n. "
        "The theorem's −⅓ is an upper bound, drawn here with its constant set to 1."
    )


def _gate(table: pd.DataFrame) -> str:
    right = _each(table[table["n"] >= 16], lambda rows: f"{rows['exact_share'].mean():.1%}")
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
    text.prose(what)
    table = compute(studies.study, name, None, seed)
    figures.show(
        plots.study(name, table),
        name,
        table,
        f"table = sl.construction_study({name!r}, seed={seed})",
        f"Means of {studies.STUDIES[name].prompts} prompts, with bars of one standard error. "
        "Of the sidebar, only New prompt changes a study.",
    )
    text.finding(finding(table))
