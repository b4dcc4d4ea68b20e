"""The front page: a series of questions, each with a live figure and a thing to try."""

from collections.abc import Callable, Sequence
from typing import Any

import streamlit as st

from smootherlab import catalog
from smootherlab.ui import controls, picker, sidebar, text, url
from smootherlab.ui.show import caption_and_export, play, show
from smootherlab.ui.tour import drag, navigation
from smootherlab.views.setting import Setting
from smootherlab.views.tour import optimism
from smootherlab.views.tour.label import COLUMN, REFIT
from smootherlab.views.tour.steps import ENDING, SLIDERS, STAND_IN, STEPS, Step, why_not

MAX_N = 128
ONWARD = [
    ("linearity.py", "Linearity: how far can J be trusted?"),
    ("kernels.py", "More kernels"),
    ("kernels.py", "More kernels"),
    ("degrees_of_freedom.py", "More on df"),
    ("risk.py", "Risk: SURE for this polynomial, on many curves"),
    ("risk.py", "A larger study"),
    ("constructions.py", "See its weights"),
    ("algorithm_selection.py", "More on selection"),
    ("prior.py", "Is it Bayesian?"),
]


def chosen(step: Step) -> tuple[Setting, list[str]]:
    """The sidebar, and notes. A learner that draws no curve gives way to a shipped one."""
    name, notes = STAND_IN if step.learners is not None else sidebar.learner_picker(), []
    if reason := why_not(picker.learner(name)):
        notes.append(
            f"The tour fits curves, and {text.plain(name)} {reason}, so {STAND_IN} stands in for "
            "it here. The other pages show it."
        )
        name = STAND_IN
    setting = step.setting(name, picker.learner(name))
    if step.learners:
        return setting.at(seed=sidebar.seed_button()), notes
    most = min([MAX_N, *(model.traits.max_n or MAX_N for model in setting.learners.values())])
    noise, n, seed = sidebar.prompt_controls(setting.task, setting.n, most)
    setting = setting.at(noise=noise, n=n, seed=seed)
    notes += step.notes(setting)
    return setting, notes + (sidebar.outside_training(setting) if setting.learners else [])


def presets(setting: Setting, name: str, values: Sequence[Any], then: Callable[..., None]) -> None:
    """A few values of a slider in the sidebar."""
    url.mirror(
        st.segmented_control,
        f"Values of {name}",
        f"preset_{name}",
        setting.value(name) if setting.value(name) in values else None,
        then,
        options=values,
        format_func={"n": "n = {}", "noise": "σ = {:g}", "depth": "depth {}"}[name].format,
        required=True,
        label_visibility="collapsed",
    )


def try_it(step: Step, setting: Setting) -> Setting:
    """The step's own control, beside the words that ask for it: a phone hides the sidebar."""
    name, values = step.slider, step.values
    if name == "query":
        setting = setting.at(query=controls.query_slider(setting, width=260))
    elif name == "depth":
        family = catalog.depth_family(STAND_IN)
        presets(setting, name, list(family), lambda d: sidebar.switch_to(family[d], setting.name))
        return setting
    elif step.learners is None:
        presets(setting, name, values, lambda value: url.choose(**{name: value}))
        return setting
    else:
        label, stride = SLIDERS[name], round(values[1] - values[0], 9)
        parameter = "layers" if name == "layer" else name
        ends = values[0], min(values[-1], setting.n) if name == "terms" else values[-1]
        at = url.slider(
            label, name, *ends, setting.value(name), stride, parameter=parameter, width=260
        )
        setting = setting.at(**{name: at})
    play(name)
    return setting


def onward(number: int, setting: Setting) -> None:
    """A link to a full page, on this learner and prompt."""
    same: dict[str, Any] = {"learner": setting.name, "noise": setting.noise, "n": setting.n}
    if "terms" in setting.options:
        same["learner"] = optimism.least_squares(setting["terms"]).label
    same["query"] = setting.options.get("query")
    url.link(*ONWARD[number - 1], seed=setting.seed, **({} if STEPS[number - 1].learners else same))


def drag_a_label(setting: Setting) -> None:
    with st.container():  # always there, so that a warning does not remount the points
        setting, data = drag.with_edits(REFIT.complete(setting)), None
        with text.section():
            data = REFIT.data(setting)
    points, column = st.columns([3, 2])
    with points:
        drag.editor(setting, data)
    if data is None:
        text.finding("Add a point, or undo the last edit, to get the fit back.")
        return
    with column:
        show(COLUMN, setting)
    text.finding(REFIT.finding_of(data, setting))
    with st.container(horizontal=True, vertical_alignment="center"):
        onward(1, setting)
        caption_and_export(REFIT, setting, data)


def figures(number: int, setting: Setting) -> None:
    """One figure has its finding beside it, and two have theirs below."""
    step = STEPS[number - 1]
    if len(step.views) == 1:
        *places, beside = st.columns([3, 1], vertical_alignment="center")
    else:
        places, beside = list(st.columns(len(step.views))), st.container()
    click = ("query", "x") if step.slider == "query" else None
    for view, place in zip(step.views, places, strict=True):
        own = step.setting_of(view, setting)
        with place.container():
            data = show(
                view, own, finding=place if step.apart else beside, export=False, click=click
            )
        with place:
            caption_and_export(view, own, data)
    with beside:
        if number == 3:
            controls.play_n(setting)
        onward(number, setting)


number = navigation.step_number()
step = STEPS[number - 1]
text.introduce(step.question, step.explanation)
notes: list[str] = []
with st.container(key=f"step-{number}"), text.section():
    with st.sidebar:
        setting, notes = chosen(step)
    with st.container(horizontal=True, vertical_alignment="center", key="try"):
        dragging = "Drag a point up or down, and let go. Then make it an outlier."
        st.markdown(f"**Try it.** {dragging if number == 1 else step.suggestion}", width="stretch")
        setting = setting if number == 1 else try_it(step, setting)
    drag_a_label(setting) if number == 1 else figures(number, setting)
with st.container(key="notes"):  # last, so that a note moves no control and no figure
    for note in notes:
        st.info(note, icon=":material/explore:")
if number == len(STEPS):
    st.header(ENDING[0], anchor=False)
    text.prose(ENDING[1])
    with st.container(horizontal=True):
        url.link("compare.py", "Which classical smoother is it?")
        url.link("your_data.py", "Try it on your data")
        url.link("your_training.py", "Train your own")
