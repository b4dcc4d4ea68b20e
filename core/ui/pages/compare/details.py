"""The compare page's further diagnostics, of which it shows one at a time."""

from collections.abc import Callable

import numpy as np
import pandas as pd
import plotly.graph_objects as go

import smootherlab as sl

from ....diagnostics import kernel
from ....diagnostics.inspection import PRODUCTS, SHUFFLES
from ....formatting import fixed, listed, number, plus_minus
from ....reports.blocks import sentence
from ....views.plots import kernels, sensitivity, spectrum, summary
from ....views.plots.match import ranking
from ... import calls, figures, text
from ...calls import Call
from .comparison import Comparison, Reports
from .sections import matrices_of, table_of

MATCH_PROMPTS = 4


def by_learner(columns: dict[str, dict[str, object]]) -> pd.DataFrame:
    tables = [pd.DataFrame({"learner": name, **each}) for name, each in columns.items()]
    return pd.concat(tables, ignore_index=True)


def fit_table(reports: Reports) -> pd.DataFrame:
    return by_learner(
        {
            name: {"y": r.y, "fit": r.fitted, "standard_errors": r.standard_errors}
            if r.curve is None
            else vars(r.curve)
            for name, r in reports.items()
        }
    )


def _fits(c: Comparison) -> None:
    figure, caption = Call(summary.fits, c.reports, c.reference), summary.about_bands
    figures.plot("fits", figure, Call(fit_table, c.reports), caption(c.found[c.view.name]))


def differences(reports: Reports) -> dict[str, np.ndarray]:
    (_, first), *others = matrices_of(reports).items()
    return {f"minus {name}": first - matrix for name, matrix in others}


def draw_differences(reports: Reports) -> go.Figure:
    return kernels.heatmaps(next(iter(reports.values())).study_x, differences(reports))


def difference_entries(reports: Reports) -> pd.DataFrame:
    return kernel.entries(differences(reports))


def _differences(c: Comparison) -> None:
    count, name = len(matrices_of(c.found)) - 1, text.plain(c.view.name)
    if not count:
        text.finding(f"No other kernel is drawn beside that of {name}, so there is no difference.")
        return
    figures.plot(
        "differences",
        Call(draw_differences, c.reports),
        Call(difference_entries, c.reports),
        f"The J of {name} minus each of the others. Blue is where {name} gives a label more "
        f"weight. The colour scale is this figure's own, and df is the difference in df. "
        f"{kernels.CLIPPING}",
        wide=count > 1,
    )


def draw_spectra(reports: Reports, reference: str) -> go.Figure:
    return spectrum.values({name: r.spectrum for name, r in reports.items()}, reference)


def spectrum_table(reports: Reports) -> pd.DataFrame:
    return by_learner(
        {
            name: {
                "real": r.spectrum.eigenvalues.real,
                "imaginary": r.spectrum.eigenvalues.imag,
                "singular": r.spectrum.singular_values,
            }
            for name, r in reports.items()
        }
    )


def _spectra(c: Comparison) -> None:
    asymmetries = (f"{text.plain(k)} {fixed(r.spectrum.asymmetry, 2)}" for k, r in c.found.items())
    figures.plot(
        "spectra",
        Call(draw_spectra, c.reports, c.reference),
        Call(spectrum_table, c.reports),
        "A pattern with eigenvalue 1 is kept, and one with 0 is smoothed away. Only an asymmetric "
        f"J can have complex eigenvalues. Asymmetry, ‖J − J′‖/‖J‖: {', '.join(asymmetries)}.",
        wide=True,
    )


def draw_vectors(reports: Reports, reference: str) -> go.Figure:
    x = next(iter(reports.values())).study_x
    return spectrum.vectors(x, {name: r.spectrum for name, r in reports.items()}, reference)


def vector_table(reports: Reports) -> pd.DataFrame:
    return by_learner(
        {
            name: {f"vector {k + 1}": v for k, v in enumerate(r.spectrum.eigenvectors.T)}
            for name, r in reports.items()
        }
    )


def _eigenvectors(c: Comparison) -> None:
    pair = {k: c.reports[k] for k in matrices_of(c.found) if k in (c.view.name, c.reference)}
    figures.plot(
        "eigenvectors",
        Call(draw_vectors, pair, c.reference),
        Call(vector_table, pair),
        "The patterns that J keeps best. Where eigenvalues are nearly equal, their eigenvectors "
        "can be any mixture of each other, so compare the sets and not the panels.",
        wide=True,
    )


def draw_locality(reports: Reports, reference: str) -> go.Figure:
    return sensitivity.locality(
        {name: r.locality for name, r in reports.items()},
        {name: r.locality_by_length or {} for name, r in reports.items()},
        reference,
    )


def locality_table(reports: Reports) -> pd.DataFrame:
    return by_learner(
        {
            k: {"nearest": r.locality.fractions, "share": r.locality.shares}
            for k, r in reports.items()
        }
    )


def _locality(c: Comparison) -> None:
    if reports := c.with_part("locality_by_length"):
        figures.plot(
            "locality",
            Call(draw_locality, reports, c.reference),
            Call(locality_table, reports),
            "Right: the same learners on random subsets of the rows, with their settings "
            "unchanged. A learner localises if its share rises with n; a plain average has 10%.",
            wide=True,
        )


def draw_order(reports: Reports, reference: str) -> go.Figure:
    return sensitivity.order({name: r.order for name, r in reports.items() if r.order}, reference)


def order_table(reports: Reports) -> pd.DataFrame:
    return by_learner(
        {
            name: {"leverage": r.order.leverage.mean(0), "effect": r.order.position_effect}
            for name, r in reports.items()
            if r.order
        }
    )


def _order(c: Comparison) -> None:
    reports = c.with_part("order")
    orders = {name: r.order for name, r in calls.values(reports).items()}
    for name, order in orders.items():
        if order.matters:
            df = f", and df by {number(order.df_spread, 2)}" if len(order.df) > 1 else ""
            text.finding(
                f"Over {SHUFFLES} shuffles of the rows, a fitted value of **{text.plain(name)}** "
                f"varies by {number(order.fit_spread, 2)}{df} (standard deviations)."
            )
    if steady := [text.plain(name) for name, order in orders.items() if not order.matters]:
        text.finding(f"On this prompt the order makes no difference to {listed(steady, 'or')}.")
    if moved := {name: reports[name] for name, order in orders.items() if len(order.df)}:
        figures.plot(
            "order",
            Call(draw_order, moved, c.reference),
            Call(order_table, moved),
            "A row's leverage by its place in the context, as a mean over "
            f"{min(len(orders[name].df) for name in moved)} shuffles. On the right, a trend "
            "means that early and late rows are treated differently, as a causal mask allows.",
            wide=True,
        )


def df_table(reports: Reports) -> pd.DataFrame:
    rows: list[tuple[object, ...]] = []
    for name, r in reports.items():
        rows.append((name, "tr J", np.trace(r.study_jacobian), 0.0))
        for method, estimate in {**r.trace_estimates, "covariance": r.covariance_df}.items():
            rows += [(name, method, *estimate)] if estimate else []
    return pd.DataFrame(rows, columns=["learner", "method", "df", "standard_error"])


def _hidden_df(c: Comparison) -> None:
    if not (reports := c.with_part("covariance_df")):
        return
    table = Call(df_table, reports)
    table.known(table.run_here())
    figures.plot(
        "df",
        Call(sensitivity.df_estimates, table, c.reference),
        table,
        f"Bars are ±2 standard errors. Hutchinson and XTrace use {PRODUCTS} products with J. "
        "The covariance df refits on labels redrawn around the fit, where tr J may differ too. "
        "To see what choosing k costs, tune by GCV and raise the noise.",
    )
    if c.found[c.view.name].binary:
        text.finding("Stein's lemma fails for binary labels, so the two df need not agree.")
        return
    hiding = [
        f"{plus_minus(*r.covariance_df.hidden)} df of **{text.plain(name)}**"
        for name, r in calls.values(reports).items()
        if r.covariance_df.hides_df
    ]
    text.finding(
        f"On the redrawn labels, tr J misses {listed(hiding)}: the cost of tuning or of jumps."
        if hiding
        else "On the redrawn labels, no learner's covariance df is clearly above its tr J."
    )


def refit_table(reports: Reports) -> pd.DataFrame:
    return by_learner(
        {k: {"y": r.y, "refit": r.loo, "shortcut": r.loo_shortcut} for k, r in reports.items()}
    )


def _leave_one_out(c: Comparison) -> None:
    if not any(np.isfinite(r.loo + r.loo_shortcut).any() for r in c.found.values()):
        text.finding("No learner has both a refit and a shortcut here. Try a longer context.")
        return
    figures.plot(
        "leave-one-out",
        Call(summary.leave_one_out, c.reports, c.reference),
        Call(refit_table, c.reports),
        "On the line, the shortcut is exact, as it is for least squares, Gaussian processes "
        "and kernels of fixed bandwidth.",
    )


def _more_prompts(c: Comparison) -> None:
    view = c.view
    found = Call(
        sl.match,
        view.learner,
        task=view.task,
        problems=MATCH_PROMPTS,
        n=view.n,
        noise=view.noise,
        seed=view.seed,
        implied=False,
    )
    with text.section():
        text.finding(text.plain(sentence(found.result.verdict)))
        figures.plot(
            "match-mean",
            Call(ranking, found),
            Call(table_of, found),
            f"This prompt and the next {MATCH_PROMPTS - 1}. Each share is a mean over them, with "
            "the setting chosen anew on each; the setting shown is a middling one.",
            wide=True,
        )


# the URL's value: (its button, what draws it)
DETAILS: dict[str, tuple[str, Callable[[Comparison], None]]] = {
    "fits": ("Fits", _fits),
    "differences": ("Differences", _differences),
    "spectra": ("Spectra", _spectra),
    "eigenvectors": ("Eigenvectors", _eigenvectors),
    "locality": ("Locality", _locality),
    "order": ("Row order", _order),
    "df": ("Hidden df", _hidden_df),
    "loo": ("Leave-one-out", _leave_one_out),
    "prompts": ("More prompts", _more_prompts),
}
