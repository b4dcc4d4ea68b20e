"""Risk as the prompts leave the training task, one prompt there, and the pull of one label."""

from dataclasses import replace

import streamlit as st

from smootherlab.errors import InputError
from smootherlab.ui import picker, sidebar, text, url
from smootherlab.ui.show import caption_and_export, show
from smootherlab.views import stressed_prompt
from smootherlab.views.influence import INFLUENCE
from smootherlab.views.risk_curve import RISK_CURVE, levels_of
from smootherlab.views.setting import Setting

TABS = {
    "n": "Rows",
    "noise": "Noise",
    "signal": "Signal",
    "x_scale": "Scale of x",
    "x_shift": "Shift of x",
    "condition": "Skewed x",
    "outliers": "Outliers",
}


def with_rivals(setting: Setting) -> Setting:
    learners = dict(setting.learners)
    options = {"accept_new_options": True, "max_selections": 3, "placeholder": "Such as spline"}
    with st.sidebar:
        names = url.multiselect("Beside", "beside", picker.names(), [], **options)
    for name in names:
        try:
            (rival := picker.learner(name)).require_shape(setting.n, setting.task.d)
            learners[name] = rival
        except InputError as error:
            text.left_out(name, error)
    return replace(setting, learners=learners)


def curve_and_prompt(setting: Setting, prompts: int) -> None:
    levels = levels_of(setting)
    with choices:
        at = url.select_slider("Show a prompt at", "at", levels, levels[-2:][0])
    setting = setting.at(at=at)
    curve = setting.at(prompts=prompts)
    data = show(RISK_CURVE, curve, export=False, click=("at", "x"), wide=True)
    left, right = st.columns([4, 5])
    caption_and_export(RISK_CURVE, curve, data)
    with left, text.section():
        show(stressed_prompt.FITS, setting.at(height=280))
    with right, text.section():
        how = stressed_prompt.KERNELS if setting.task.d == 1 else stressed_prompt.FILTER
        show(how, setting.at(height=280))


chosen = sidebar.introduce(
    "Where does it break?",
    "One thing about the prompts changes, and no learner is told. Click a value to see how.",
    needs_noise=True,
)
chosen = with_rivals(chosen)
with st.sidebar:
    count = url.select_slider("Prompts", "prompts", [2, 4, 8, 16, 32, 64, 128, 256], 32)
with (choices := st.container(horizontal=True, vertical_alignment="bottom")):
    vary = url.tabs("What to vary", "vary", TABS, "n", resets=["at"])
with text.section():
    curve_and_prompt(chosen.at(vary=vary), count)

st.header("How far can one label pull its fit?", anchor=False)
text.prose(
    "J gives the slope at the labels as they are, and a linear smoother keeps it however far a "
    "label moves."
)
show(INFLUENCE, chosen, wide=True)
