"""What the tour's steps share: the way from one to the next, the sidebar, and the layout."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from ....catalog import DEPTH_FAMILY, DEPTHS
from ....diagnostics.prompts import task_of
from ... import picker, sidebar, text, url
from ...view import View

# With the question and the thing to try, each fits a window of 1280 × 720.
TALL, SHORT = 380, 290  # a figure with its finding beside it, and one with its finding below
STAND_IN = DEPTH_FAMILY[-1]

_STYLE = (Path(__file__).parent / "tour.css").read_text(encoding="utf-8")


@dataclass(frozen=True)
class Step:
    name: str
    question: str
    explanation: str
    show: Callable[[], None]


def run(steps: Sequence[Step]) -> None:
    st.html(f"<style>{_STYLE}</style>")
    number = url.number("step", 1, len(steps), 1)
    step = steps[number - 1]
    _navigation(steps, number)
    text.introduce(step.question, step.explanation)
    with st.container(key=f"step-{number}"), text.section():
        step.show()


def _go_to(number: int) -> None:
    """Each step starts from its own defaults, which are the ones that its words describe."""
    leaving = {name: None for name in st.query_params if name not in ("learner", "seed", "present")}
    url.choose(**(leaving | {"step": number}))


def _navigation(steps: Sequence[Step], number: int) -> None:
    last, numbers = len(steps), range(1, len(steps) + 1)
    back, on = ("PageUp", "PageDown") if text.presenting() else (None, None)  # a clicker's keys
    with st.container(horizontal=True, vertical_alignment="center", key="tour-navigation"):
        st.markdown(
            "**What kind of statistician is a transformer?** A ten-minute tour"
            if number == 1
            else f"**Step {number} of {last}:** {steps[number - 1].name}",
            width="stretch",
        )
        st.button(
            "Previous", key="previous", disabled=number == 1, shortcut=back,
            on_click=_go_to, args=(number - 1,),
        )  # fmt: skip
        url.mirror(
            st.segmented_control, "Step", "step", number, _go_to,
            options=numbers, required=True, label_visibility="collapsed",
        )  # fmt: skip
        st.button(
            "Next", key="next", type="primary", disabled=number == last, shortcut=on,
            on_click=_go_to, args=(number + 1,),
        )  # fmt: skip


def view(usual_n: int, max_n: int = 128) -> View:
    """The sidebar, for a learner of curves. Any other gives way to a shipped one, with a note."""
    with st.sidebar:
        name = sidebar.learner_picker()
    learner, notes = picker.learner(name), []
    task = task_of(learner)
    if task.d > 1 or task.has_binary_part:
        reason = f"{task.d} columns of x" if task.d > 1 else "labels that are 0 or 1"
        notes.append(
            f"The tour draws curves, and {text.plain(name)} has {reason}, so {STAND_IN} stands "
            "in for it here. The other pages show it."
        )
        name, learner = STAND_IN, picker.learner(STAND_IN)
        task = task_of(learner)
    with st.sidebar:
        controls = sidebar.prompt_controls(task, usual_n, min(max_n, learner.traits.max_n or max_n))
    chosen = View(name, learner, task, *controls)
    with st.container():  # always there, so that a note does not remount the figures below
        for note in [*notes, *sidebar.outside_training(chosen)]:
            st.info(note, icon=":material/explore:")
    return chosen


def try_this(suggestion: str) -> DeltaGenerator:
    """The thing to try. Its control goes in the row that this returns."""
    row = st.container(horizontal=True, vertical_alignment="center", key="try")
    row.markdown(f"**Try it.** {suggestion}", width="stretch")
    return row


def figure_and_finding() -> Sequence[DeltaGenerator]:
    return st.columns([3, 1], vertical_alignment="center")


def presets(name: str, current: float, choices: Sequence[float], label: str) -> None:
    """A few values of a sidebar slider, beside the words that ask for them."""
    url.mirror(
        st.segmented_control,
        f"Values of {name}",
        f"preset_{name}",
        current if current in choices else None,
        lambda value: url.choose(**{name: value}),
        options=choices,
        format_func=label.format,
        required=True,
        label_visibility="collapsed",
    )


def depth_buttons(chosen: View) -> None:
    """The sidebar's depth again, beside the words that ask for it: a phone hides the sidebar."""
    url.mirror(
        st.segmented_control,
        "Layers",
        "layers",
        DEPTHS[DEPTH_FAMILY.index(chosen.name)] if chosen.name in DEPTH_FAMILY else None,
        lambda depth: sidebar.switch_to(f"depth-{depth}", chosen.name),
        options=DEPTHS,
        format_func=lambda depth: f"depth {depth}",
        required=True,
        label_visibility="collapsed",
    )


def onward(page_file: str, label: str, chosen: View, **values: object) -> None:
    """A link to a full page, on this learner and prompt."""
    same = {"learner": chosen.name, "noise": chosen.noise, "n": chosen.n, "seed": chosen.seed}
    url.link(page_file, label, **(same | values))
