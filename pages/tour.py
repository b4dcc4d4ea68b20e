"""The front page: a series of questions, each with a live figure and a thing to try."""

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
    if step.rows == "fixed":
        noise, n, seed = sidebar.noise_slider(setting.task), setting.n, sidebar.seed_button()
    else:
        noise, n, seed = sidebar.prompt_controls(setting.task, setting.n, most)
    setting = setting.at(noise=noise, n=n, seed=seed)
    notes += step.notes(setting)
    return setting, notes + (sidebar.outside_training(setting) if setting.learners else [])


def try_it(step: Step, setting: Setting) -> Setting:
    """The step's own control, beside the words that ask for it: a phone hides the sidebar."""
    name, values = step.slider, step.values
    if name == "move":  # the points themselves are the control
        return setting
    if name == "query":
        setting = setting.at(query=controls.query_slider(setting, width=260))
    elif name == "depth":
        family = catalog.depth_family(STAND_IN)
        controls.presets(
            setting, name, list(family), lambda d: sidebar.switch_to(family[d], setting.name)
        )
        return setting
    elif step.learners is None:
        controls.presets(setting, name, values)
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


def onward(step: Step, setting: Setting) -> None:
    """A link to a full page, on this learner and prompt."""
    same: dict[str, Any] = {"learner": setting.name, "noise": setting.noise, "n": setting.n}
    if "terms" in setting.options:
        same["learner"] = optimism.least_squares(setting["terms"]).label
    same["query"] = setting.options.get("query")
    url.link(*step.onward, seed=setting.seed, **({} if step.learners else same))


def drag_a_label(step: Step, setting: Setting) -> None:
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
        onward(step, setting)
        caption_and_export(REFIT, setting, data)


def figures(step: Step, setting: Setting) -> None:
    """One figure has its finding beside it, and two have theirs below."""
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
        if step.rows == "played":
            controls.play_n(setting)
        onward(step, setting)


step = navigation.current_step()
text.introduce(step.question, step.explanation)
notes: list[str] = []
with st.container(key=f"step-{STEPS.index(step) + 1}"), text.section():
    with st.sidebar:
        setting, notes = chosen(step)
    with st.container(horizontal=True, vertical_alignment="center", key="try"):
        st.markdown(f"**Try it.** {step.suggestion}", width="stretch")
        setting = try_it(step, setting)
    (drag_a_label if step.slider == "move" else figures)(step, setting)
with st.container(key="notes"):  # last, so that a note moves no control and no figure
    for note in notes:
        st.info(note, icon=":material/explore:")
if step is STEPS[-1]:
    st.header(ENDING[0], anchor=False)
    text.prose(ENDING[1])
    with st.container(horizontal=True):
        url.link("compare.py", "Which classical smoother is it?")
        url.link("your_data.py", "Try it on your data")
        url.link("your_training.py", "Train your own")
