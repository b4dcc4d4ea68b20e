"""How does it break? One prompt at one value of a risk curve: its fit, and its kernel or filter."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from . import kernels, spectral_filter
from .plots.panels import guide
from .risk_curve import stressed, unchanged
from .setting import Setting
from .view import View


def _at_value(kind: str, view: View, **replaced: Any) -> View:
    """`view`, on the prompts where `vary` has the value `at`."""

    def moved(setting: Setting) -> Setting:
        value = unchanged(setting) if setting["at"] is None else setting["at"]
        return view.complete(stressed(setting, value))

    def on_moved(part: str) -> Any:
        given: Callable[..., Any] | str | None = replaced.get(part, getattr(view, part))
        return (lambda data, setting: given(data, moved(setting))) if callable(given) else given

    return View(
        kind,
        lambda setting: view.data(moved(setting)),
        on_moved("figure"),
        on_moved("finding"),
        on_moved("caption"),
        options={"vary": "n", "at": None, **view.options},
        sliders=("at",),
        jacobians=view.jacobians,
    )


def _fits_and_truth(data: pd.DataFrame, setting: Setting) -> go.Figure:
    assert kernels.FITS.figure is not None
    figure, prompt = kernels.FITS.figure(data, setting), setting.prompt
    if setting.task.d == 1:
        order = np.argsort(prompt.x[:, 0])
        figure.add_trace(guide(prompt.x[order, 0], prompt.f[order], "f"))
    return figure


def _fits_caption(data: pd.DataFrame, setting: Setting) -> str:
    return "**Fits** of one prompt. " + (
        "The dotted line joins the true values."
        if setting.task.d == 1
        else "On the line, a fit is exact."
    )


FITS = _at_value("stress-fits", kernels.FITS, figure=_fits_and_truth, caption=_fits_caption)
KERNELS = _at_value("stress-kernels", kernels.KERNELS)
FILTER = _at_value("stress-filter", spectral_filter.FILTER)
