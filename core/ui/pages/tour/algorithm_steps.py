"""The tour's last steps: a transformer that is gradient descent, and one that selects."""

import pandas as pd
import streamlit as st

from .... import catalog
from ....constructions import figures as construction_plots
from ....constructions.api import unroll
from ....constructions.landscape import Landscape, landscape
from ....constructions.unrolled import Unrolled
from ....diagnostics import basic, kernel, prompts
from ....inputs import Array
from ....plots import df as df_plots
from ....plots import kernels as kernel_plots
from ....plots import theme
from ....tasks.legendre import Legendre
from ....tasks.linear import Linear
from ... import exports, figures, picker, sidebar, text, url
from ...service.compute import compute
from .. import degrees_of_freedom as df_sections
from ..degrees_of_freedom import BY_NOISE, KNOWS_NOISE
from . import layout as tour

LAYERS, DESCENT_ROWS = 60, 6  # so few rows make a tilted valley, and a path that bends
SPECS = {name: BY_NOISE[name] for name in ("adaptive", "depth-8", KNOWS_NOISE)}
NOISES, PROMPTS, ROWS = (0.03, 0.1, 0.3, 0.6, 1.0), 6, 16


def descent(seed: int) -> tuple[Unrolled, Landscape, Array, float]:
    """The pass, the loss that it descends, its df by layer, and the df of exact ridge."""
    prompt = prompts.sample(Linear(2), DESCENT_ROWS, None, seed)
    run = unroll(catalog.named("constructed-ridge", steps=LAYERS), prompt.x, prompt.y)
    limit = run.learner.construction.limit()
    assert limit is not None
    ridge = basic.degrees_of_freedom(limit, prompt.x, prompt.y)
    return run, landscape(run), run.df, ridge


def descend_by_layers() -> None:
    with st.sidebar:
        seed = sidebar.seed_button()
    with tour.try_this("Add layers, and watch the coefficients walk downhill."):
        layers = url.slider("Layers", "layers", 1, LAYERS, 5, 1, width=260)
    run, surface, df, ridge = compute(descent, seed)
    left, right = tour.figure_and_finding()
    with left:
        figure = construction_plots.contours(run, surface, layers)
        figure.layout.height = tour.TALL
        figures.show(
            figure,
            "descent",
            lambda: pd.DataFrame(run.iterates[: layers + 1], columns=["w1", "w2"]),
            f"prompt = sl.sample('linear:d=2', n={DESCENT_ROWS}, seed={seed})\n"
            f"run = sl.unroll(sl.load('constructed-ridge', steps={LAYERS}), prompt.x, prompt.y)\n"
            f"table = pd.DataFrame(run.iterates[:{layers + 1}], columns=['w1', 'w2'])",
            "The rings are contours of the ridge loss.",
        )
    with right:
        text.finding(
            f"After layer {layers}, the transformer's coefficients differ from those of a plain "
            f"gradient-descent loop by **{run.error[layers]:.0e}**.\n\n"
            f"Its df there is **{df[layers]:.2f}**; that of exact ridge regression is "
            f"**{ridge:.2f}**."
        )
        url.link("constructions.py", "See its weights", seed=seed)


def select_by_noise() -> None:
    with st.sidebar:
        seed = sidebar.seed_button()
    with tour.try_this("Turn the noise down, and up. Which fit chases it?"):
        noise = url.slider("Noise", "noise", NOISES[0], NOISES[-1], 0.6, 0.01, width=260)
    left, right = st.columns(2)
    with left:
        _show_fits(noise, seed)
    with right:
        table = _show_df(noise, seed)
    df_sections.state_changes(table)
    url.link("algorithm_selection.py", "More on selection", seed=seed)
    _show_ending()


def _show_fits(noise: float, seed: int) -> None:
    prompt, grid = prompts.sample(Legendre(), ROWS, noise, seed), kernel.grid(1.0)
    specs = {name: spec.format(noise) for name, spec in SPECS.items()}
    curves = {
        name: compute(basic.predict, picker.learner(spec), prompt.x, prompt.y, grid[:, None])
        for name, spec in specs.items()
    }
    figure = kernel_plots.fits(prompt, grid, curves, "", KNOWS_NOISE)
    figure.layout.height = tour.SHORT
    figure.data[-1].showlegend = False
    figures.show(
        figure,
        "fits",
        lambda: pd.DataFrame({"x": grid} | curves),
        f"learners = {specs}\n"
        + exports.prompt_code(f"sl.sample('legendre', n={ROWS}, noise={noise}, seed={seed})")
        + exports.curves_code(grid),
        "One prompt.",
    )


def _show_df(noise: float, seed: int) -> pd.DataFrame:
    table, code = df_sections.by_noise(SPECS, NOISES, PROMPTS, ROWS, seed)
    figure = df_plots.by_noise(table, KNOWS_NOISE)
    figure.layout.height = tour.SHORT
    figure.layout.shapes = [theme.rule("x", noise)]
    figures.show(figure, "df-by-noise", table, code, f"Mean ± sd of {PROMPTS} prompts.")
    return table


def _show_ending() -> None:
    st.header("What you can now ask of any learner", anchor=False)
    text.prose(
        "One derivative gave all of it. The rows of $J$ say **which labels it uses**, its trace "
        "says **how many parameters it spends**, and SURE turns that into **how wrong it is**. "
        "None of them needs to know what is inside."
    )
    with st.container(horizontal=True):
        url.link("compare.py", "Which classical smoother is it?")
        url.link("your_data.py", "Try it on your data")
        url.link("your_training.py", "Train your own")
