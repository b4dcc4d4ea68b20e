"""The tour's middle steps: degrees of freedom, and SURE for least squares and a transformer."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go
import streamlit as st

import smootherlab as sl

from ....formatting import counted
from ....tasks import Prompt
from ....tasks.legendre import Legendre
from ....views.plots import kernels as kernel_plots
from ....views.plots import tour as plots
from ... import live, picker, sidebar, text, url
from ...calls import Call
from ...view import View
from .. import degrees_of_freedom as df_sections
from .. import risk as risk_sections
from . import layout as tour

MOST_TERMS = 16
DRAWS = 1000


def count_degrees_of_freedom() -> None:
    view = tour.view(usual_n=64)
    with tour.try_this("Find the line that spends most. Then give it few rows, or many."):
        tour.presets("n", view.n, (8, 64, 128), "n = {}")
    left, right = tour.figure_and_finding()
    with left:
        table = df_sections.show_by_length(view, prompts=4)
    with right:
        df_sections.state_ordering(view, table)
        if view.task.df_ceiling is not None:
            count = counted(view.task.df_ceiling[0], "coefficient")
            text.prose(f"The true curves have {count}, and the Bayes rule never spends more.")
        tour.onward("degrees_of_freedom.py", "More on df", view)


def errors_by_terms(n: int, noise: float, seed: int) -> pd.DataFrame:
    """For least squares on one curve, the mean over many draws of the noise at each size of fit."""
    fits = [sl.load("polynomial", degree=degree) for degree in range(min(n, MOST_TERMS))]
    studies = [sl.sure_study(fit, 1, DRAWS, n, noise, seed, True, "legendre") for fit in fits]
    errors = pd.DataFrame([study[["df", "loss", "sure"]].mean() for study in studies])
    training = errors.sure + noise**2 - 2 * noise**2 * errors.df / n
    return errors.assign(training=training, new_labels=errors.loss + noise**2)


def polynomial(prompt: Prompt, terms: int, seed: int) -> pd.DataFrame:
    dense = sl.sample("legendre", n=200, seed=seed)  # the same curve, at more points
    fit = sl.predict(sl.load("polynomial", degree=terms - 1), prompt.x, prompt.y, dense.x)
    table = pd.DataFrame({"x": dense.x[:, 0], "least squares": fit, "true curve": dense.f})
    return table.sort_values("x", ignore_index=True)


def polynomial_figure(prompt: Prompt, table: pd.DataFrame, height: int) -> go.Figure:
    curves = {name: table[name].to_numpy() for name in ("least squares", "true curve")}
    style = {"height": height, "steady": curves["true curve"]}
    return kernel_plots.fits(prompt, np.array(table.x), curves, "", "true curve", **style)


def correct_the_training_error() -> None:
    task = Legendre(noise=0.3)
    with st.sidebar:
        noise, n, seed = sidebar.prompt_controls(task, usual_n=32, max_n=128)
    with tour.try_this("Take coefficients away. Which error knows when to stop?"):
        terms = url.slider("Coefficients", "terms", 1, min(n, MOST_TERMS), 12, 1, width=260)
        live.play("terms")

    def curves(noise: float, n: int, terms: int) -> tuple[Call[Prompt], Call[pd.DataFrame]]:
        prompt = Call(sl.sample, "legendre", n=n, noise=noise, seed=seed)
        return prompt, Call(polynomial, prompt, min(terms, n), seed)

    def fit(noise: float, n: int, terms: int) -> Call[go.Figure]:
        return Call(polynomial_figure, *curves(noise, n, terms), tour.SHORT)

    def optimism(noise: float, n: int, terms: int) -> Call[go.Figure]:
        errors = Call(errors_by_terms, n, noise, seed)
        return Call(plots.optimism, errors, min(terms, n), noise, tour.SHORT)

    def words(noise: float, n: int) -> str:
        errors = Call(errors_by_terms, n, noise, seed).result
        best = errors[["training", "new_labels", "sure"]].round(12).idxmin() + 1
        least = counted(best.training, "coefficient").replace(" ", "** ")
        return (
            f"The training error is least with **{least}, and the error on new labels with "
            f"**{best.new_labels}**. SURE, which sees no new label, picks **{best.sure}**."
        )

    ahead, asked = {"terms": terms}, {"noise": noise, "n": n}
    left, right = st.columns([5, 6])
    with left:
        table = curves(noise, n, terms)[1]
        live.plot("polynomial", fit, table, "One draw of the noise.", ahead=ahead, asked=asked)
    with right:
        table, caption = Call(errors_by_terms, n, noise, seed), f"Means of {DRAWS:,} noise draws."
        live.plot("optimism", optimism, table, caption, ahead=ahead, asked=asked)
    live.finding("best", words, asked=asked)
    name = f"polynomial:degree={terms - 1}"
    view = View(name, picker.learner(name), task, noise, n, seed)
    tour.onward("risk.py", "Risk: SURE for this polynomial, on many curves", view)


def trust_sure() -> None:
    view = tour.view(usual_n=32)
    with tour.try_this("Raise the noise beyond its training. Do the large dots leave the line?"):
        tour.presets("noise", view.noise, (0.1, 0.3, 1.0), "σ = {:g}")
    left, right = tour.figure_and_finding()
    with left:
        study = risk_sections.show_study(view, problems=6, draws=20)
    with right:
        risk_sections.state_bias(study)
        tour.onward("risk.py", "A larger study", view)
