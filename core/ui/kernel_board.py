"""A learner's fits and kernels, laid out for the first screen of a page."""

import streamlit as st

from ..diagnostics.spectral_filter import PROMPTS
from ..views.kernels import AGREEMENT, FITS, KERNELS, SLICES, forecasts
from ..views.setting import Setting
from ..views.spectral_filter import FILTER, PRECONDITIONER
from . import controls, text
from .show import caption_and_export, show

QUICK_JACOBIAN = 0.1  # nominal seconds; a slower learner is read on fewer prompts


def draw(setting: Setting) -> None:
    (one_column if setting.task.d == 1 else several_columns)(setting)


def one_column(setting: Setting) -> None:
    """All three figures on the first screen, and their captions below."""
    count = len(setting.learners if forecasts(setting) else setting.with_reference)
    with st.container(key="board", gap=None):
        if count > 2:
            fits, beside = st.columns([9, 4] if text.presenting() else [5, 3], gap="medium")
            panels = st.container(key="wide-panels", gap=None)  # they scroll together on a phone
        else:
            left, right = st.columns([9, 11] if count == 2 else [6, 5])
            fits, beside, panels = left.container(), left.container(), right.container(gap=None)
    with beside, st.container(horizontal=True, vertical_alignment="center"):
        query = controls.query_slider(setting)
        controls.play_n(setting)
    setting = setting.at(query=query, compact=True, height=170 if count > 2 else 300)
    words = st.container() if count > 2 and text.presenting() else beside
    shown = []
    for view, place, axis in [(FITS, fits, "x"), (KERNELS, panels, "y"), (SLICES, panels, "x")]:
        click = None if view is SLICES and forecasts(setting) else ("query", axis)
        with place:
            shown.append((view, show(view, setting, finding=words, export=False, click=click)))
    for view, data in shown:
        caption_and_export(view, setting, data)


def several_columns(setting: Setting) -> None:
    """The spectral filter first, since these heatmaps look like noise."""
    n, d = setting.n, setting.task.d
    quick = n * setting.learner.cost(n, d).fit < QUICK_JACOBIAN
    filters = setting.at(prompts=PROMPTS if quick else PROMPTS // 3, height=360)
    with text.section():
        left, right = st.columns([5, 3], gap="medium")
        with left:
            data = show(FILTER, filters, finding=right.container())
        with right:
            controls.play_n(setting)
            if data.attrs["families"][0]["family"] == "preconditioned step":
                show(PRECONDITIONER, filters.at(height=220))
    st.header("The same learner on one prompt", anchor=False)
    matrices = show(KERNELS, setting, wide=len(setting.with_reference) > 2)
    left, right = st.columns(2)
    with left:
        show(FITS, setting.at(height=270))
    if setting.reference_name in matrices.learner.cat.categories:
        with right:
            show(AGREEMENT, setting)
