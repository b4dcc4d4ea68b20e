"""The compare page's further diagnostics, of which it shows one at a time."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from ....diagnostics.inspection import PRODUCTS, SHUFFLES, Study
from ....plots import sensitivity, spectrum, summary
from ....reports.blocks import cell, plus_minus
from ... import exports, figures, text
from .comparison import Comparison


def _eigenvectors(c: Comparison) -> None:
    spectra = c.each(Study.spectrum)
    shown = [name for name in spectra if name in (c.view.name, c.reference)]
    if not shown:
        return
    pair = {name: spectra[name] for name in shown}
    figures.show(
        spectrum.vectors(c.view.prompt.x, pair, c.reference),
        "eigenvectors",
        lambda: exports.stacked(
            {
                name: {f"vector {k + 1}": v for k, v in enumerate(s.eigenvectors.T)}
                for name, s in pair.items()
            }
        ),
        c.reports
        + exports.stacked_code(
            "**{\n        f'vector {k + 1}': v for k, v in enumerate(r.spectrum.eigenvectors.T)}",
            f"name in {shown!r}",
        ),
        "The patterns that J keeps best. Where eigenvalues are nearly equal, their eigenvectors "
        "can be any mixture of each other, so compare the sets and not the panels.",
        wide=True,
    )


def _locality(c: Comparison) -> None:
    curves = c.each(Study.locality)
    figures.show(
        sensitivity.locality(curves, c.each(Study.locality_by_length), c.reference),
        "locality",
        lambda: exports.stacked(
            {k: {"nearest": v.fractions, "share": v.shares} for k, v in curves.items()}
        ),
        c.reports
        + exports.stacked_code("'nearest': r.locality.fractions, 'share': r.locality.shares"),
        "A learner that localises puts more of its weight near the query as n grows. "
        "The Bayes rule of a prior with a few terms has no need to.",
        wide=True,
    )


def _order(c: Comparison) -> None:
    results = c.each(Study.order)
    for name, result in results.items():
        if result.matters:
            df = f", and df by {cell(result.df_spread, 2)}" if len(result.df) > 1 else ""
            text.finding(
                f"Over {SHUFFLES} shuffles of the rows, a fitted value of **{text.plain(name)}** "
                f"varies by {cell(result.fit_spread, 2)}{df} (standard deviations)."
            )
    if steady := [text.plain(name) for name, result in results.items() if not result.matters]:
        text.finding(f"The order of the rows makes no difference to {', '.join(steady)}.")
    moved = {name: result for name, result in results.items() if len(result.df)}
    if moved:
        shuffles = min(len(result.df) for result in moved.values())
        figures.show(
            sensitivity.order(moved, c.reference),
            "order",
            lambda: exports.stacked(
                {
                    k: {"leverage": r.leverage.mean(0), "effect": r.position_effect}
                    for k, r in moved.items()
                }
            ),
            c.reports
            + exports.stacked_code(
                "'leverage': r.order.leverage.mean(0), 'effect': r.order.position_effect",
                f"name in {[*moved]!r}",
            ),
            f"A row's leverage by its place in the context, over {shuffles} "
            "shuffles. A causal mask lets a deep decoder treat early and late rows differently.",
            wide=True,
        )


def _hidden_df(c: Comparison) -> None:
    covariances, estimates = c.each(Study.covariance_df), c.each(Study.trace_estimates)
    if not covariances:
        return
    rows = []
    for name, covariance in covariances.items():
        rows.append((name, "tr J", c.summaries[name].df, 0.0))
        for method, estimate in (estimates[name] | {"covariance": covariance}).items():
            rows.append((name, method, estimate.value, estimate.standard_error))
    table = pd.DataFrame(rows, columns=["learner", "method", "df", "standard_error"])
    figures.show(
        sensitivity.df_estimates(table, c.reference),
        "df",
        table,
        f"{c.reports}rows = []\nfor name in {[*covariances]!r}:\n    r = reports[name]\n"
        "    rows.append((name, 'tr J', r.df, 0.0))\n"
        "    for method, e in (r.trace_estimates | {'covariance': r.covariance_df}).items():\n"
        "        rows.append((name, method, e.value, e.standard_error))\n"
        f"table = pd.DataFrame(rows, columns={[*table]!r})",
        f"Bars are ±2 standard errors. Hutchinson and XTrace use {PRODUCTS} products with J. "
        "The covariance df refits on labels redrawn around the fit. "
        "Add `knn:k=gcv` to see the price of choosing k.",
    )
    if c.summaries[c.view.name].binary:
        text.finding(
            "Stein's lemma fails for binary labels, so the two kinds of df need not agree."
        )
        return
    hiding = [
        f"**{text.plain(name)}** hides {plus_minus(v.hidden.value, v.hidden.standard_error)}"
        for name, v in covariances.items()
        if v.hides_df
    ]
    text.finding(
        f"tr J misses the df that jumps in a fit cost: {', '.join(hiding)}."
        if hiding
        else "No learner's covariance df is clearly above its tr J, so none shows hidden df here."
    )


def _leave_one_out(c: Comparison) -> None:
    if not any(np.isfinite(s.loo + s.loo_shortcut).any() for s in c.summaries.values()):
        text.finding("No learner has both a refit and a shortcut here. Try a longer context.")
        return
    figures.show(
        summary.leave_one_out(c.summaries, c.reference),
        "leave-one-out",
        lambda: exports.stacked(
            {
                k: {"y": s.y, "refit": s.loo, "shortcut": s.loo_shortcut}
                for k, s in c.summaries.items()
            }
        ),
        c.reports + exports.stacked_code("'y': y, 'refit': r.loo, 'shortcut': r.loo_shortcut"),
        "On the line, the shortcut is exact, as it is for least squares, Gaussian processes "
        "and kernels of fixed bandwidth.",
    )


# the URL's value: (its button, what draws it)
DETAILS: dict[str, tuple[str, Callable[[Comparison], None]]] = {
    "eigenvectors": ("Eigenvectors", _eigenvectors),
    "locality": ("Locality", _locality),
    "order": ("Order of the rows", _order),
    "df": ("Hidden df", _hidden_df),
    "loo": ("Leave-one-out", _leave_one_out),
}
