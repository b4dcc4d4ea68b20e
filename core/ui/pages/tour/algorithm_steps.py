"""The tour's last steps: a transformer that is gradient descent, and one that selects."""

import pandas as pd
import plotly.graph_objects as go
import streamlit as st

import smootherlab as sl

from ....constructions.figures import contours
from ....constructions.landscape import Landscape, landscape
from ....constructions.unrolled import Unrolled
from ....formatting import fixed, number
from ....inputs import Array
from ....tasks import Prompt
from ... import live, picker, sidebar, url
from ...calls import Call
from .. import degrees_of_freedom as df_sections
from ..degrees_of_freedom import BY_NOISE, KNOWS_NOISE
from ..kernels import fit, fits_figure, fits_table
from . import layout as tour

LAYERS, DESCENT_ROWS = 60, 6  # so few rows make a tilted valley, and a path that bends
SPECS = {name: BY_NOISE[name] for name in ("adaptive", "depth-8", KNOWS_NOISE)}
NOISES, PROMPTS, ROWS = (0.03, 0.1, 0.3, 0.6, 1.0), 6, 16


def descent(prompt: Prompt) -> Unrolled:
    run: Unrolled = sl.unroll(sl.load("constructed-ridge", steps=LAYERS), prompt.x, prompt.y)
    return run


def descent_table(run: Unrolled, layers: int) -> pd.DataFrame:
    return pd.DataFrame(run.iterates[: layers + 1], columns=["w1", "w2"])


def descent_figure(run: Unrolled, surface: Landscape, layers: int, height: int) -> go.Figure:
    figure = contours(run, surface, layers)
    figure.layout.height = height
    return figure


def descent_df(run: Unrolled, prompt: Prompt) -> tuple[Array, float]:
    """Its df after each layer, and that of exact ridge regression."""
    return run.df, sl.degrees_of_freedom(run.learner.construction.limit(), prompt.x, prompt.y)


def descend_by_layers() -> None:
    with st.sidebar:
        seed = sidebar.seed_button()
    with tour.try_this("Add layers, and watch the coefficients walk downhill."):
        layers = url.slider("Layers", "layers", 1, LAYERS, 5, 1, width=260)
        live.play("layers")
    prompt = Call(sl.sample, "linear:d=2", n=DESCENT_ROWS, seed=seed)
    run = Call(descent, prompt)
    surface, dfs = Call(landscape, run), Call(descent_df, run, prompt)

    def figure(layers: int) -> Call[go.Figure]:
        return Call(descent_figure, run, surface, layers, tour.TALL)

    def words(layers: int) -> str:
        (df, ridge), gap = dfs.result, run.result.error[layers]
        agree = f"are within **{number(gap, 1)}** of" if gap else "**equal**"
        return (
            f"After layer {layers}, the transformer's coefficients {agree} those of a plain "
            f"gradient-descent loop.\n\nIts df there is **{fixed(df[layers], 2)}**; that of exact "
            f"ridge regression is **{fixed(ridge, 2)}**."
        )

    left, right = tour.figure_and_finding()
    with left:
        table, caption = (
            Call(descent_table, run, layers),
            "The rings are contours of the ridge loss.",
        )
        live.plot("descent", figure, table, caption, ahead={"layers": layers})
    with right:
        live.finding("descent", words, ahead={"layers": layers})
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
        style = {"height": tour.SHORT, "marked": noise}
        table = df_sections.show_by_noise(ROWS, seed, PROMPTS, SPECS, NOISES, **style)
    df_sections.state_changes(table)
    url.link("algorithm_selection.py", "More on selection", seed=seed)


def _show_fits(noise: float, seed: int) -> None:
    span = (-1.0, 1.0)

    def curves(noise: float) -> tuple[Call[Prompt], dict[str, Call[Array]]]:
        prompt = Call(sl.sample, "legendre", n=ROWS, noise=noise, seed=seed)
        learners = {name: picker.learner(spec.format(noise)) for name, spec in SPECS.items()}
        return prompt, {name: Call(fit, m, prompt, span) for name, m in learners.items()}

    def figure(noise: float) -> Call[go.Figure]:
        style = {"chosen": "", "reference": KNOWS_NOISE, "height": tour.SHORT}
        return Call(fits_figure, *curves(noise), span, **style)

    table = Call(fits_table, curves(noise)[1], span)
    live.plot("fits", figure, table, "One prompt.", asked={"noise": noise})
