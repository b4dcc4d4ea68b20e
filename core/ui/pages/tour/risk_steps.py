"""The tour's middle steps: degrees of freedom, and SURE for least squares and a transformer."""

import numpy as np
import pandas as pd
import streamlit as st

from .... import catalog
from ....diagnostics import basic, prompts
from ....diagnostics import sure as stein
from ....plots import kernels as kernel_plots
from ....plots import tour as plots
from ....progress import track
from ....tasks.legendre import Legendre
from ... import figures, sidebar, text, url
from ...service.compute import compute
from ...view import View
from .. import degrees_of_freedom as df_sections
from .. import risk as risk_sections
from . import layout as tour

MOST_TERMS = 16
DRAWS = 1000


def count_degrees_of_freedom() -> None:
    view = tour.view(usual_n=64)
    with tour.try_this("Find the line that spends most. Then starve it of data, or flood it."):
        tour.presets("n", view.n, (8, 64, 128), "n = {}")
    left, right = tour.figure_and_finding()
    with left:
        table = df_sections.show_by_length(view, prompts=4)
    with right:
        df_sections.state_ordering(view, table)
        tour.onward("degrees_of_freedom.py", "More on df", view)


def errors_by_terms(n: int, noise: float, seed: int) -> pd.DataFrame:
    """For least squares on one curve, the mean over many draws of the noise at each size of fit."""
    rows = []
    for degree in track(range(min(n, MOST_TERMS))):
        fit = catalog.named("polynomial", degree=degree)
        study = stein.study_problem(fit, Legendre(), 0, DRAWS, n, noise, seed, exact=True)
        rows.append(study[["df", "loss", "sure"]].mean())
    errors = pd.DataFrame(rows)
    return errors.assign(training=errors.sure + noise**2 - 2 * noise**2 * errors.df / n)


def correct_the_training_error() -> None:
    task = Legendre(noise=0.3)
    with st.sidebar:
        noise, n, seed = sidebar.prompt_controls(task, usual_n=32, max_n=128)
    with tour.try_this("Take coefficients away. Which error knows when to stop?"):
        terms = url.slider("Coefficients", "terms", 1, min(n, MOST_TERMS), 12, 1, width=260)
    name = f"polynomial:degree={terms - 1}"
    view = View(name, catalog.named("polynomial", degree=terms - 1), task, noise, n, seed)
    errors = compute(errors_by_terms, n, noise, seed)
    left, right = st.columns(2)
    with left:
        _show_polynomial(view)
    with right:
        figures.show(
            plots.optimism(errors, terms, noise, tour.SHORT),
            "optimism",
            errors,
            f"n, noise = {n}, {noise}\n"
            f"fits = [sl.load('polynomial', degree=k) for k in range({len(errors)})]\n"
            f"runs = [sl.sure_study(fit, 1, {DRAWS}, n, noise, seed={seed}) for fit in fits]\n"
            "table = pd.DataFrame([run[['df', 'loss', 'sure']].mean() for run in runs])\n"
            "table['training'] = table.sure + noise**2 - 2 * noise**2 * table.df / n",
            f"Means of {DRAWS:,} noise draws.",
        )
    best = errors[["training", "loss", "sure"]].round(12).idxmin() + 1
    text.finding(
        f"The training error is least with **{best.training}** coefficients, and the true error "
        f"with **{best.loss}**. SURE, which never sees the true curve, picks **{best.sure}**."
    )
    tour.onward("risk.py", "Risk: SURE for this polynomial, on many curves", view)


def _show_polynomial(view: View) -> None:
    dense = prompts.sample(view.task, 200, 0.0, view.seed)  # the same curve, at more points
    order, prompt = np.argsort(dense.x[:, 0]), view.prompt
    at, truth = dense.x[order, 0], dense.f[order]
    fit = compute(basic.predict, view.learner, prompt.x, prompt.y, at[:, None])
    curves = {"least squares": fit, "true curve": truth}
    figure = kernel_plots.fits(prompt, at, curves, "least squares", "true curve")
    seen = np.concatenate([truth, prompt.y])
    figure.layout.height = tour.SHORT
    figure.layout.yaxis.range = [seen.min() - 0.5, seen.max() + 0.5]
    figures.show(
        figure,
        "polynomial",
        lambda: pd.DataFrame({"x": at} | curves),
        f"{view.code}\ndense = sl.sample('legendre', n=200, seed={view.seed})\n"
        "fit = sl.predict(learner, prompt.x, prompt.y, dense.x)\n"
        "table = pd.DataFrame({'x': dense.x[:, 0], 'least squares': fit, 'true curve': dense.f})\n"
        "table = table.sort_values('x')",
        "One draw of the noise.",
    )


def trust_sure() -> None:
    view = tour.view(usual_n=32)
    with tour.try_this("Raise the noise beyond its training. Do the black dots leave the line?"):
        tour.presets("noise", view.noise, (0.1, 0.3, 1.0), "σ = {:g}")
    left, right = tour.figure_and_finding()
    with left:
        study = risk_sections.show_study(view, problems=6, draws=20)
    with right:
        risk_sections.state_bias(study)
        tour.onward("risk.py", "A larger study", view)
