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
MOTTO = "What kind of statistician is a transformer?"
KEPT = ("learner", "depth", "seed", "present")  # from step to step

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
    if number == 1 and not text.presenting():
        _ways_in()
    text.introduce(step.question, step.explanation)
    notes: list[str] = []
    st.session_state["tour_notes"] = notes
    with st.container(key=f"step-{number}"), text.section():
        step.show()
    with st.container(key="notes"):  # last, so that a note moves no control and no figure
        for note in notes:
            st.info(note, icon=":material/explore:")


def _ways_in() -> None:
    with st.container(horizontal=True, vertical_alignment="center", key="ways-in"):
        url.link("tour.py", "**Learn** on a ten-minute tour", step=2)
        st.page_link("kernels.py", label="**Explore** a learner", icon=":material/grid_on:")
        st.page_link("your_data.py", label="**Bring your own** data", icon=":material/table:")
        st.page_link(
            "your_checkpoint.py", label="**Bring your own** model", icon=":material/upload:"
        )


def _go_to(number: int) -> None:
    """Each step starts from its own defaults, which are the ones that its words describe."""
    leaving = {name: None for name in st.query_params if name not in KEPT}
    url.choose(**(leaving | {"step": number}))


def _navigation(steps: Sequence[Step], number: int) -> None:
    last, numbers = len(steps), range(1, len(steps) + 1)
    with st.container(horizontal=True, vertical_alignment="center", key="tour-navigation"):
        where = f"Step {number} of {last}: {steps[number - 1].name}"
        st.markdown(f"**smootherlab** {MOTTO if number == 1 else where}", width="stretch")
        st.button(
            "Previous", key="previous", disabled=number == 1,
            on_click=_go_to, args=(number - 1,),
        )  # fmt: skip
        url.mirror(
            st.segmented_control, "Step", "step", number, _go_to,
            options=numbers, required=True, label_visibility="collapsed",
        )  # fmt: skip
        st.button(
            "Next", key="next", type="primary", disabled=number == last,
            on_click=_go_to, args=(number + 1,),
        )  # fmt: skip


def view(usual_n: int, max_n: int = 128) -> View:
    """The sidebar, for a learner of curves. Any other gives way to a shipped one, with a note."""
    with st.sidebar:
        name = sidebar.learner_picker()
    learner, notes = picker.learner(name), st.session_state["tour_notes"]
    task = task_of(learner)
    reasons = {
        f"has {task.d} columns of x": task.d > 1,
        "has labels that are 0 or 1": task.has_binary_part,
        "only forecasts": learner.traits.forecasts,
    }
    if reason := next(filter(reasons.get, reasons), None):
        notes.append(
            f"The tour fits curves, and {text.plain(name)} {reason}, so {STAND_IN} stands "
            "in for it here. The other pages show it."
        )
        name, learner = STAND_IN, picker.learner(STAND_IN)
        task = task_of(learner)
    with st.sidebar:
        controls = sidebar.prompt_controls(task, usual_n, min(max_n, learner.traits.max_n or max_n))
    chosen = View(name, learner, task, *controls)
    notes += sidebar.outside_training(chosen)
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


def ending() -> None:
    """Under the last step."""
    st.header("What you can now ask of any learner", anchor=False)
    text.prose(
        "One derivative gave all of it. The rows of $J$ say **which labels it uses**, its trace "
        "says **how many parameters it spends**, and SURE turns that into **how wrong it is**. "
        "Across prompts, $J$ shows **which prior it holds**. "
        "None of them needs to know what is inside."
    )
    with st.container(horizontal=True):
        url.link("compare.py", "Which classical smoother is it?")
        url.link("your_data.py", "Try it on your data")
        url.link("your_training.py", "Train your own")


def onward(page_file: str, label: str, chosen: View, **values: object) -> None:
    """A link to a full page, on this learner and prompt."""
    same = {"learner": chosen.name, "noise": chosen.noise, "n": chosen.n, "seed": chosen.seed}
    url.link(page_file, label, **(same | values))
