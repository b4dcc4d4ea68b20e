"""Controls that several pages put beside a figure."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import streamlit as st

from ..training.history import training_log
from ..views.animation import lengths
from ..views.kernels import query_span
from ..views.plots import theme
from ..views.setting import Setting
from ..views.training import KERNEL_FORMING, has_kernel
from . import url
from .show import play, show


def query_slider(setting: Setting, **options: Any) -> float:
    low, high = query_span(setting)
    step = theme.round_step((high - low) / 300)
    first, last = math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9)
    low, high, middle = (round(k * step, 12) for k in (first, last, round((first + last) / 2)))
    digits = max(0, -math.floor(math.log10(step)))
    return url.slider("Query", "query", low, high, middle, step, format=f"%.{digits}f", **options)


def presets(
    setting: Setting, name: str, values: Sequence[Any], then: Callable[[Any], None] | None = None
) -> None:
    """A few values of a slider in the sidebar, which a phone hides."""
    url.mirror(
        st.segmented_control,
        f"Values of {name}",
        f"preset_{name}",
        setting.value(name) if setting.value(name) in values else None,
        then or (lambda value: url.choose(**{name: value})),
        options=values,
        format_func={"n": "n = {}", "noise": "σ = {:g}", "depth": "depth {}"}[name].format,
        required=True,
        label_visibility="collapsed",
    )


def play_n(setting: Setting) -> None:
    play("n", lengths(setting), "Play the rows in")


def kernel_forming(setting: Setting) -> None:
    """With a slider through the steps at which training logged a kernel, if there are any."""
    if steps := training_log(setting.learner).snapshots.step.tolist():
        with st.container(horizontal=True, vertical_alignment="center"):
            setting = setting.at(step=url.select_slider("Training step", "step", steps, steps[-1]))
            play("step")
        show(KERNEL_FORMING, setting, wide=has_kernel(KERNEL_FORMING.data(setting)))
