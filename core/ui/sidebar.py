"""The sidebar: which learner, and which prompt."""

from contextlib import suppress

import streamlit as st

from ..catalog import DEPTH_FAMILY, DEPTHS
from ..diagnostics import prompts
from ..diagnostics.checks import findings
from ..errors import InputError
from ..learners.base import Learner
from ..tasks import Task, task_from
from . import picker, text, url
from .service.compute import compute
from .view import View

MAX_N = 256
MAX_D = 128  # of a task in the URL; the weights of a construction grow like d²
MAX_SEED = 10**9


def view() -> View:
    """Draw the sidebar, and say above the figures what to bear in mind."""
    with st.sidebar:
        name = learner_picker()
        learner = picker.learner(name)
        task = _task_picker(learner)
        max_n = min(learner.traits.max_n or MAX_N, MAX_N)
        chosen = View(name, learner, task, *prompt_controls(task, prompts.usual_n(learner), max_n))
    with st.container():  # always there, so that a warning does not remount the figures below
        for warning in outside_training(chosen):
            st.info(warning, icon=":material/explore:")
        if checks := compute(findings, learner, chosen.prompt.x, chosen.prompt.y):
            st.info(text.plain(" ".join(checks)), icon=":material/fact_check:")
    return chosen


def learner_picker(default: str | None = None) -> str:
    """The picker, with the depth slider while the learner is of the depth family."""
    by_depth = f"depth-{url.get('depth')}"
    usual = by_depth if by_depth in DEPTH_FAMILY else default or picker.default()
    name = url.get("learner") or usual
    url.select(
        "Learner",
        "learner",
        list(dict.fromkeys([*picker.names(), name])),
        usual,
        then=lambda new: switch_to(new, name),
        accept_new_options=True,
        help="Pick one, or type it with settings, such as `spline:df=6`.",
    )
    if name in DEPTH_FAMILY:
        depth = DEPTHS[DEPTH_FAMILY.index(name)]
        url.mirror(
            st.select_slider,
            "Depth",
            "depth",
            depth,
            lambda new: switch_to(f"depth-{new}", name),
            options=DEPTHS,
        )
    return name


def switch_to(name: str, before: str | None = None) -> None:
    """Choose a learner for every page. If its task is another, its own prompts come with it."""
    if name in DEPTH_FAMILY:
        url.choose(learner=None, depth=DEPTHS[DEPTH_FAMILY.index(name)])
    else:
        url.choose(learner=name, depth=None)
    with suppress(InputError):  # the page reports a bad name
        if before is not None and prompts.task_of(picker.learner(before)) == prompts.task_of(
            picker.learner(name)
        ):
            return
    url.choose(task=None, noise=None, n=None, query=None)


def prompt_controls(task: Task, usual_n: int, max_n: int) -> tuple[float, int, int]:
    """The sliders for noise and n, and the button for the seed."""
    noise = 0.0
    if not task.binary:
        loudest = max(1.0, task.noise_range[1])
        noise = url.slider("Noise", "noise", 0.0, loudest, _usual_noise(task), 0.01)
    n = url.slider("Context length", "n", 1, max_n, usual_n, 1)
    return noise, n, seed_button()


def seed_button() -> int:
    seed = url.number("seed", 0, MAX_SEED, 0)
    st.button(
        "New prompt",
        icon=":material/casino:",
        width="stretch",
        on_click=lambda: url.choose(seed=(seed + 1) % MAX_SEED),
    )
    return seed


def outside_training(chosen: View) -> list[str]:
    """Where the view leaves what a trained model saw."""
    own, longest = chosen.learner.traits.task, chosen.learner.traits.trained_n
    if longest is None:
        return []
    gaps = []
    if own is not None and chosen.task not in (own, *own.components):
        gaps.append(f"on the task {text.plain(own)}, not this one")
    elif own is not None and not chosen.task.binary:
        low, high = own.noise_range
        if not low - 1e-9 <= chosen.noise <= high + 1e-9:
            gaps.append(f"at noise {noise_in_words(own)}, not {chosen.noise:g}")
    if chosen.n > longest:
        gaps.append(f"on contexts up to n = {longest}, not {chosen.n}")
    elif chosen.n < chosen.learner.traits.shortest_trained_n:
        gaps.append(f"on contexts of n = {longest}, not {chosen.n}")
    who = "These models were" if chosen.name in DEPTH_FAMILY else f"{text.plain(chosen.name)} was"
    return [f"Outside the training range. {who} trained {', and '.join(gaps)}."] if gaps else []


def noise_in_words(task: Task) -> str:
    low, high = task.noise_range
    return f"{low:g}" if low == high else f"from {low:g} to {high:g}"


def _usual_noise(task: Task) -> float:
    low, high = task.noise_range
    return min(max(0.1, low), high)


def _tasks(learner: Learner) -> list[Task]:
    """The learner's own task, then others that it can read. A prompt has one kind of label."""
    own, d = prompts.task_of(learner), learner.traits.dimension
    tasks = list(own.components) if own.has_binary_part and not own.binary else [own]
    others = ["legendre", "curves"] if d in (None, 1) else []
    size = d or (own.d if own.d > 1 else 5)
    others += [
        f"linear:d={size}",
        f"sparse:d={size},active={min(2, size)}",
        f"classification:d={size}",
    ]
    kinds = {task.name for task in own.components}
    tasks += [task for task in map(task_from, others) if task.name not in kinds]
    return [task for task in tasks if task.binary or not learner.traits.binary]


def _task_picker(learner: Learner) -> Task:
    choices = [str(task) for task in _tasks(learner)]
    written = url.get("task")
    if written is not None and written not in choices:
        with suppress(InputError):
            d = task_from(written).d
            if d == learner.traits.dimension or (learner.traits.dimension is None and d <= MAX_D):
                choices.append(written)
    spec = url.select(
        "Task",
        "task",
        choices,
        choices[0],
        then=lambda new: url.choose(task=new, noise=None, query=None),
    )
    return task_from(spec)
