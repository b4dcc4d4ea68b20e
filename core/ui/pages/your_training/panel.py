"""Train a small model from a page: choose it, watch it learn, stop it, and take it away."""

from itertools import count

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from ....checkpoints import native
from ....learners.base import Learner
from ....models.architecture import Architecture
from ....serving import OPTIONS
from ....tasks.legendre import Legendre
from ....training.recipe import Recipe
from ... import picker, sidebar, text, url
from .drawing import Watch
from .visit import MAX_SECONDS, NAME, Run

FILE = f"{NAME}.safetensors"
N = 32
RUN, WANTED = "training_run", "training_wanted"
PAGES = {"Kernels": "kernels.py", "Degrees of freedom": "degrees_of_freedom.py", "Risk": "risk.py"}


def show() -> None:
    """Call it last on a page: while a model trains, it does not return.

    The training runs in the page's own script, so any click ends it, as does leaving.
    """
    if OPTIONS.read_only:
        st.info(
            "Training is turned off on this server. On your own computer, start the dashboard "
            "without `--read-only`, or run `smootherlab train`.",
            icon=":material/lock:",
        )
        return
    recipe = _chosen_recipe()
    run: Run | None = st.session_state.get(RUN)
    buttons, notice = st.empty(), st.empty()
    watch = Watch(recipe if run is None else run.recipe)
    if st.session_state.pop(WANTED, False) and run is not None:
        row = buttons.container(horizontal=True, vertical_alignment="center")
        row.button("Stop", type="primary", icon=":material/stop:")  # its click ends this script
        with notice, text.section():
            _train(run, watch, row.empty())
        buttons.empty()
    model = None if run is None or run.trainer.step == 0 else _offered(run)
    with buttons.container(horizontal=True, vertical_alignment="center"):
        _show_buttons(recipe, run, model)
    watch.finish(model)


def _chosen_recipe() -> Recipe:
    columns = st.columns(5)
    with columns[0]:
        layers = url.slider("Layers", "layers", 1, 4, 2, 1)
    with columns[1]:
        width = url.select_slider("Width", "width", (16, 32, 64), 32)
    with columns[2]:
        steps = url.slider("Steps", "steps", 50, 3000, 1000, 50)
    with columns[3]:
        terms = url.slider("Coefficients of a curve", "terms", 1, 8, 5, 1)
    with columns[4]:
        noise = url.slider("Training noise", "sigma", 0.02, 1.0, 0.1, 0.02)
    return Recipe(
        Legendre(terms, noise),
        Architecture(depth=layers, width=width),
        n=N,
        steps=steps,
        learning_rate=1e-2,
        precision="float32",
    )


def _train(run: Run, watch: Watch, status: DeltaGenerator) -> None:
    """Each drawing is where Streamlit ends the script, after a click or once the visitor left."""

    def report(words: str) -> None:
        status.progress(run.trainer.step / run.recipe.steps, words)

    with run.seated():
        report("Starting…")
        for bursts in count():
            run.burst(lambda ahead: report(f"In line, behind {ahead} other jobs…"))
            if run.over:
                break
            report(f"Step {run.trainer.step:,} of {run.recipe.steps:,}")
            if bursts % 2 == 0:
                watch.update(_offered(run))


def _offered(run: Run) -> Learner:
    """The model as it stands, which takes its earlier form's place in the picker."""
    model = run.learner()
    run.listed_as = picker.add(model, NAME, FILE, replaces=run.listed_as)
    return model


def _start(recipe: Recipe) -> None:
    st.session_state.update({RUN: Run(recipe), WANTED: True})


def _show_buttons(recipe: Recipe, run: Run | None, model: Learner | None) -> None:
    play = ":material/play_arrow:"
    if run is None or model is None:
        st.button("Train", type="primary", icon=play, on_click=_start, args=(recipe,))
        return
    if not run.over:
        st.button("Continue", icon=play, on_click=lambda: st.session_state.update({WANTED: True}))
    st.button("Train a new model", icon=":material/replay:", on_click=_start, args=(recipe,))
    st.download_button(
        "Download",
        lambda: native.to_bytes(model),
        file_name=FILE,
        mime="application/octet-stream",
        icon=":material/download:",
        on_click="ignore",
    )
    page = st.menu_button("Open it on…", list(PAGES), type="primary")
    if page is not None:
        sidebar.switch_to(run.listed_as or NAME)
        st.switch_page(PAGES[page])
    ending = f", at the limit of {MAX_SECONDS:.0f} s" if run.out_of_time else ""
    step, steps = run.trainer.step, run.recipe.steps
    st.markdown(
        (f"Finished {steps:,} steps." if step == steps else f"Stopped at step {step:,}{ending}.")
        + f" Every page's picker has it as {run.listed_as}."
        + ("" if recipe == run.recipe else " The sliders are for a new model.")
    )
