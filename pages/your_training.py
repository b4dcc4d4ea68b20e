"""Train a small model, and watch its loss fall and its kernel form."""

from functools import partial

import streamlit as st

from smootherlab.catalog import reference_of
from smootherlab.checkpoints import native
from smootherlab.models.architecture import Architecture
from smootherlab.serving import OPTIONS
from smootherlab.tasks.legendre import Legendre
from smootherlab.training.bursts import Run, burst
from smootherlab.training.recipe import Recipe
from smootherlab.ui import picker, service, sidebar, text, url
from smootherlab.ui.service import limits
from smootherlab.ui.show import show
from smootherlab.views.kernels import FITS, KERNELS
from smootherlab.views.setting import Setting
from smootherlab.views.training import LOSS

NAME, FILE = "my-model", "my-model.safetensors"
N, HEIGHT = 32, 300
BURST_SECONDS = 0.8  # between two drawings
PAGES = {"Kernels": "kernels.py", "Degrees of freedom": "degrees_of_freedom.py", "Risk": "risk.py"}

state = st.session_state


def chosen_recipe() -> Recipe:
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
    model = Architecture(depth=layers, width=width)
    task = Legendre(terms, noise)
    return Recipe(task, model, n=N, steps=steps, learning_rate=1e-2, precision="float32")


def is_over(run: Run) -> bool:
    return run.step == run.recipe.steps or run.seconds >= limits.TRAINING_SECONDS


def start(recipe: Recipe) -> None:
    state.update(training_run=Run(recipe), training_listed=None, training_wanted=True)


def buttons(run: Run, recipe: Recipe) -> None:
    play = ":material/play_arrow:"
    if (model := run.model) is None:
        st.button("Train", type="primary", icon=play, on_click=start, args=(recipe,))
        return
    if not is_over(run):
        st.button("Continue", icon=play, on_click=lambda: state.update(training_wanted=True))
    st.button("Train a new model", icon=":material/replay:", on_click=start, args=(recipe,))
    st.download_button(
        "Download",
        lambda: native.to_bytes(model),
        file_name=FILE,
        mime="application/octet-stream",
        icon=":material/download:",
        on_click="ignore",
    )
    if (page := st.menu_button("Open it on…", list(PAGES), type="primary")) is not None:
        sidebar.switch_to(state["training_listed"])
        st.switch_page(PAGES[page])
    ending = f", at the limit of {limits.TRAINING_SECONDS:.0f} s" if is_over(run) else ""
    finished, steps = run.step == run.recipe.steps, f"{run.step:,}"
    st.markdown(
        (f"Finished {steps} steps." if finished else f"Stopped at step {steps}{ending}.")
        + f" Every page's picker has it as {state['training_listed']}."
        + ("" if recipe == run.recipe else " The sliders are for a new model.")
    )


def figures(run: Run) -> None:
    """With no model yet, they show what it should learn."""
    task = run.recipe.task
    learners = {NAME: run.model} if run.model else {"Bayes": reference_of(task)}
    setting = Setting(learners, task, N, None).at(height=HEIGHT)  # type: ignore[arg-type]
    left, right = st.columns([2, 3])
    with left:
        if run.model:
            show(LOSS, setting)
        else:
            st.info(
                "Press **Train**, and the loss will fall here. The model's kernel will form "
                "beside that of the Bayes rule, which is the best that it could learn."
            )
    with right:
        show(KERNELS, setting, finding=run.model is not None)
    show(FITS, setting)


def train_on(run: Run) -> None:
    """One burst, and then the page runs again. Any click ends the chain, as does leaving."""
    service.keep_private()
    runner = service.Runner(service.current_token(), "training", cached=False)
    [later] = runner([partial(burst, run, NAME, BURST_SECONDS)], draft=False)
    listed = picker.add(later.model, NAME, FILE, replaces=state["training_listed"])
    state.update(training_run=later, training_listed=listed, training_wanted=not is_over(later))
    st.rerun()


text.introduce(
    "Can you train a statistician in a minute?",
    "A small transformer starts from random weights, and learns to predict each label of a random "
    r"curve from those before it, with loss ${(y_t - \hat y_t)^2}$. Nobody tells it about kernels; "
    "watch one form. Your model lasts for this visit, so download it to keep it.",
)
if OPTIONS.read_only:
    st.info(
        "Training is turned off on this server. On your own computer, start the dashboard "
        "without `--read-only`, or run `smootherlab train`.",
        icon=":material/lock:",
    )
else:
    wanted, training = chosen_recipe(), state.pop("training_wanted", False)
    current = state.get("training_run", Run(wanted))
    current = current if training or current.model else Run(wanted)
    with st.container(horizontal=True, vertical_alignment="center"):
        if training:
            st.button("Stop", type="primary", icon=":material/stop:")
            total = current.recipe.steps
            st.progress(current.step / total, f"Step {current.step:,} of {total:,}")
        else:
            buttons(current, wanted)
    figures(current)
    if training:
        train_on(current)
