"""The sidebar: which learner, and which prompt."""

import math
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import streamlit as st

from .. import work
from ..catalog import DEPTH_FAMILY, depth_family, depth_of
from ..diagnostics import prompts, suitability
from ..diagnostics.checks import findings
from ..errors import InputError
from ..formatting import short_label
from ..learners.base import Learner
from ..learners.capabilities import Checkable
from ..serving import OPTIONS
from ..tasks import Task, task_from
from ..tasks.bank import Bank
from ..views.kernels import KERNELS
from ..views.setting import Setting, loudest_noise, opening_noise
from . import picker, text, url
from .service.limits import require_affordable
from .show.exports import python

MAX_N = 256
MAX_D = 128  # of a task in the URL; the weights of a construction grow like d²
MAX_SEED = 10**9


def setting(
    usual_n: int | Callable[[Learner, Task], int] = 64, needs_noise: bool = False
) -> Setting:
    """Draw the sidebar, and say above the figures what to bear in mind."""
    with st.sidebar:
        name = learner_picker()
        learner = picker.learner(name)
        task = _task_picker(name, learner)
        max_n = min(learner.traits.max_n or MAX_N, task.max_n or MAX_N, MAX_N)
        n = usual_n(learner, task) if callable(usual_n) else usual_n
        n = prompts.usual_n(learner, max(n, min(64, learner.traits.shortest_trained_n)))
        noise, n, seed = prompt_controls(task, n, max_n, needs_noise)
    chosen = Setting({name: learner}, task, n, noise, seed)
    require_affordable(learner, n, task.d, python(KERNELS, chosen))
    with st.container():  # always there, so that a warning does not remount the figures below
        for warning in outside_training(chosen):
            st.info(warning, icon=":material/explore:")
        if tuning := suitability.held_fixed(learner):
            st.caption(text.plain(f"{tuning} SURE counts it."))
        if isinstance(task, Bank):
            st.caption(_about_bank(task, seed))
        if learner.capability(Checkable) and (
            checks := work.run(findings, learner, chosen.prompt.x, chosen.prompt.y)
        ):
            st.info(text.plain(" ".join(checks)), icon=":material/fact_check:")
    return chosen


def introduce(title: str, lede: str, **prompts: Any) -> Setting:
    """A page's top and its `setting`. A notice takes the lede's place, so figures stay put."""
    st.title(title, anchor=False)
    with st.container(key="lede"):
        text.prose(lede)
        return setting(**prompts)


def learner_picker(default: str | None = None) -> str:
    """The picker, with the depth slider while the learner is of a depth family."""
    by_depth = f"depth-{url.get('depth')}"
    if url.get("depth") and (
        by_depth not in DEPTH_FAMILY or url.get("learner") not in (None, by_depth)
    ):
        url.instead("depth", None)
    default = default or next(iter(OPTIONS.learners), "depth-8")
    usual = by_depth if by_depth in DEPTH_FAMILY else default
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
    if family := depth_family(name):
        url.mirror(
            st.select_slider,
            "Depth",
            "depth",
            depth_of(name) or 0,
            lambda new: switch_to(family[new], name),
            options=list(family),
        )
    return name


def switch_to(name: str, before: str | None = None) -> None:
    """Choose a learner for every page. If its task is another, its own prompts come with it."""
    if name in DEPTH_FAMILY:
        url.choose(learner=None, depth=depth_of(name))
    else:
        url.choose(learner=name, depth=None)
    with suppress(InputError):  # the page reports a bad name
        if before is not None and prompts.task_of(picker.learner(before)) == prompts.task_of(
            picker.learner(name)
        ):
            return
    url.choose(task=None, noise=None, n=None, query=None)


def prompt_controls(
    task: Task, usual_n: int, max_n: int, needs_noise: bool = False
) -> tuple[float, int, int]:
    """The sliders for noise and n, and the button for the seed."""
    noise = noise_slider(task, needs_noise)
    return noise, url.slider("Context length", "n", 1, max_n, usual_n, 1), seed_button()


def noise_slider(task: Task, needs_noise: bool = False) -> float:
    """It starts at the task's own noise or, with `needs_noise`, above 0."""
    if task.binary:
        return 0.0
    loudest = loudest_noise(task)
    step = 10.0 ** (math.floor(math.log10(loudest)) - 2)
    usual = opening_noise(task) or 10 * step * needs_noise
    return url.slider("Noise", "noise", 0.0, loudest, usual, step)


def seed_button() -> int:
    seed = url.number("seed", 0, MAX_SEED, 0)
    st.button(
        "New prompt",
        icon=":material/casino:",
        width="stretch",
        on_click=lambda: url.choose(seed=(seed + 1) % MAX_SEED),
    )
    return seed


def outside_training(chosen: Setting) -> list[str]:
    """Where the view leaves what a trained model saw."""
    gap = suitability.outside_training(chosen.learner, chosen.n, chosen.task, chosen.noise)
    who = "These models were" if depth_family(chosen.name) else f"{text.plain(chosen.name)} was"
    return [f"Outside the training range. {who} trained {text.plain(gap)}."] if gap else []


def noise_in_words(task: Task) -> str:
    low, high = task.noise_range
    return f"{low:g}" if low == high else f"from {low:g} to {high:g}"


def _about_bank(bank: Bank, seed: int) -> str:
    ran_out = " The bank has run out, so this prompt repeats one." if seed >= len(bank) else ""
    return (
        f"The prompts come from {len(bank)} draws of the prior {text.plain(bank)}, stored in the "
        f"model's file. A study that needs more repeats them with fresh noise.{ran_out}"
    )


def _tasks(learner: Learner) -> list[Task]:
    """The learner's own task, then others that it can read. A prompt has one kind of label."""
    own, d = prompts.task_of(learner), learner.traits.dimension
    tasks = list(own.components) if own.has_binary_part and not own.binary else [own]
    others = ["legendre", "legendre-unknown-noise", "curves"] if d in (None, 1) else []
    size = d or (own.d if own.d > 1 else 5)
    others += [
        f"linear:d={size}",
        f"sparse:d={size},active={min(2, size)}",
        f"classification:d={size}",
    ]
    kinds = {task.name for task in own.components}
    tasks += [task for task in map(task_from, others) if task.name not in kinds]
    return [task for task in tasks if task.binary or not learner.traits.binary]


def _task_picker(name: str, learner: Learner) -> Task:
    tasks = {str(task): task for task in _tasks(learner)}
    d = learner.traits.dimension
    served = {label: task for label, task in OPTIONS.tasks.items() if d in (None, task.d)}
    # A prior that was served leads for the models served with it, and replaces its stored bank.
    leads = name in OPTIONS.learners or learner.traits.task is None
    tasks = served | tasks | served if leads else tasks | served
    written = url.get("task")
    if written is not None and written not in tasks:
        with suppress(InputError):
            task = task_from(written)
            if task.d == d or (d is None and task.d <= MAX_D):
                tasks[written] = task
    labels = {spec: short_label(spec) for spec in tasks}
    return tasks[url.select("Task", "task", labels, next(iter(tasks)), resets=("noise", "query"))]
