"""The loss and the kernel over training, and how many functions and prompts training needs."""

import zlib
from pathlib import Path

import streamlit as st

from smootherlab.assets import DIVERSITY, POOL_STUDY, TRANSIENCE
from smootherlab.diagnostics.prompts import task_of, usual_n
from smootherlab.serving import OPTIONS
from smootherlab.training.sweep import grid_columns, read_results, scores_in
from smootherlab.training.sweep_file import read_sweep
from smootherlab.ui import controls, picker, sidebar, text, url
from smootherlab.ui.show import show
from smootherlab.views import diversity, sweeps, training
from smootherlab.views.api import asked
from smootherlab.views.setting import Setting


def task_diversity() -> None:
    st.header("Does it memorise its functions, or learn?", anchor=False)
    text.prose(
        "A small model is trained on M linear functions of four columns, with fresh x and noise. "
        "If it memorises, it only picks one of the M, so a label barely moves its fit and df is "
        "near 0. If it learns, it is ridge, with df near 4 (Raventós et al., 2023)."
    )
    sizes = diversity.runs_in(DIVERSITY).functions.unique().tolist()
    longest = int(diversity.runs_in(TRANSIENCE).functions[0])
    size = url.select_slider("Functions in the pool, M", "functions", sizes, longest)
    show(*asked("diversity", functions=size), click=("functions", "x"), wide=True)
    show(*asked("transience", functions=size), wide=True)


def pool_study() -> None:
    st.header("How many prompts does pretraining need?", anchor=False)
    table = show(*asked("pool-gap"), wide=True)
    recipe = read_sweep(POOL_STUDY / "sweep.toml")[0].recipe
    assert recipe is not None
    with st.expander("The experiment, and the bound"):
        text.prose(
            f"A small model (depth {recipe.model.depth}, width {recipe.model.width}, n = "
            f"{recipe.n}) is trained for {recipe.steps:,} steps on a fixed pool of m prompts, with "
            f"{table.seed.nunique()} seeds a size. Bai et al. bound the gap between its "
            "losses on fresh prompts and on the pool, for L layers of M heads, widths D and D′, "
            "labels within $B_y$ and a logarithmic factor ι, with probability 1 − ξ."
        )
        st.latex(
            r"|L_{\text{test}} - L_{\text{train}}| \;\lesssim\; "
            r"B_y^2 \sqrt{\frac{L^2 (M D^2 + D D')\,\iota + \log(1/\xi)}{m}}"
        )
        st.code("smootherlab sweep checkpoints/pool/sweep.toml --out pool", language="sh")


def served_sweep(folder: Path) -> None:
    name, table = f"sweep-{zlib.crc32(bytes(folder)):08x}", read_results(folder)
    st.header(f"The sweep {text.plain(folder.resolve().name)}", anchor=False)
    text.prose("Its finished models are in the learner picker.")
    settings, varied = grid_columns(table), sweeps.varied_in(table)
    if scores := scores_in(table):
        left, right = st.columns(2)
        with left:
            score = url.select("Score", f"{name}-score", scores, scores[0])
        with right:
            against = url.select("Against", f"{name}-against", settings, (varied or settings)[0])
        show(*asked("sweep", folder=str(folder), score=score, against=against), name=name)
    if varied == ["pool"] and table.pool[table.gap.notna()].nunique() > 1:
        show(*asked("pool-gap", folder=str(folder)), name=f"{name}-gaps", wide=True)
    if varied == ["functions"] and diversity.is_diversity_sweep(folder):
        show(*asked("diversity", folder=str(folder)), name=f"{name}-diversity", wide=True)
    st.dataframe(table.drop(columns="model").dropna(axis=1, how="all"), hide_index=True)


text.introduce(
    "How does it learn its smoother?",
    "Training only asks for good predictions on prompts drawn from a prior. Press Play, and "
    "watch it learn.",
)
with st.sidebar:  # the figures come from the model's log, so there is no prompt to choose
    model = picker.learner(chosen := sidebar.learner_picker())
setting = Setting({chosen: model}, task_of(model), usual_n(model), None)
with text.section():
    controls.kernel_forming(setting)
    st.header("How near is its loss to the best possible?", anchor=False)
    show(training.LOSS, setting.with_family())
url.link("stress.py", "See its risk beside the best rule's", learner=setting.name)
with text.section():
    task_diversity()
with text.section():
    pool_study()
for served in OPTIONS.sweeps:
    with text.section():
        served_sweep(served)
url.link("your_training.py", "Train a small model yourself")
