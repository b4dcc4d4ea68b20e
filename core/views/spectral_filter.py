"""Which algorithm does it run? J's factors against the eigenvalues of X′X/n."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from ..diagnostics.spectral_filter import PROMPTS, SpectralFilter, filter_of
from ..formatting import counted, number, share
from .match import finding
from .plots import theme
from .plots.panels import padded
from .setting import Setting
from .view import View

CURVE_POINTS = 80
DECADES = 3  # of eigenvalues below the largest, past which every filter is near 0 or 1

# family: its name in the legend, and its line
CURVES = {
    "ols": ("least squares", {"color": theme.GREY, "dash": "dot"}),
    "ridge": ("ridge", {"color": theme.BLACK, "dash": "dash"}),
    "gradient-descent": ("descent", {"color": theme.ORANGE}),
    "newton": ("Newton", {"color": theme.GREEN, "dash": "dashdot"}),
    "polynomial filter": ("polynomial", {"color": theme.PINK, "dash": "longdash"}),
}
ALWAYS_DRAWN = ("ridge", "gradient-descent", "newton")
PLAIN_AXES = "variance of x in a direction", "share fitted"


def _found(setting: Setting) -> SpectralFilter:
    return filter_of(setting.learner, setting.design, setting["prompts"])


def _factors(setting: Setting) -> pd.DataFrame:
    """`SpectralFilter.table`. `attrs["families"]` has each family's share, and its curve."""
    found = _found(setting)
    data, ranking = found.table.copy(), found.ranking
    top = 1.1 * data.eigenvalue.max()
    grid = np.geomspace(max(data.eigenvalue.min() / 1.1, top / 10**DECADES), top, CURVE_POINTS)
    families = found.families.to_dict("records")
    for family, fit in zip(families, ranking.fits, strict=True):
        family["curve"] = None if fit.curve is None else fit.curve(grid).clip(-1e6, 1e6).tolist()
    data.attrs = {"answer": ranking.answer, "caveats": ranking.caveats, "families": families}
    data.attrs |= {"off_diagonal": found.off_diagonal, "grid": grid.tolist()}
    data.attrs["relative"] = getattr(found.best, "per", "unit") != "unit"
    return data


def _figure(data: pd.DataFrame, setting: Setting) -> go.Figure:
    grid, families = data.attrs["grid"], data.attrs["families"]
    at, factors = data.eigenvalue.to_numpy(), data.factor.to_numpy()
    traces = [
        theme.points(
            at, factors, setting.name, theme.BLUE, 7, opacity=0.55, showlegend=False, zorder=1
        )
    ]
    for family in families:
        named = family is families[0]
        if family["curve"] is not None and (named or family["family"] in ALWAYS_DRAWN):
            name, line = CURVES[family["family"]]
            label = f"{name} {share(family['unexplained'])}"
            traces.append(theme.line(grid, family["curve"], label, hoverinfo="skip"))
            traces[-1]["line"] = line | {"width": 4 if named else 2.5}
    ends = np.log10([grid[0], grid[-1]])
    steps = [1] if ends[1] - ends[0] > 2 else [1, 2, 5]
    ticks = [k * 10.0**power for power in range(int(ends[0]) - 1, int(ends[1]) + 1) for k in steps]
    # A few prompts on which the learner diverges must not flatten the rest.
    reach = 4 * max(1.0, float(np.median(np.abs(factors))))
    shown = np.r_[0.0, 1.0, np.quantile(factors, [0.005, 0.995]).clip(-reach, reach)]
    across, up = PLAIN_AXES if setting["brief"] else ("eigenvalue a of X′X/n", "factor u′Ju")
    return theme.figure(
        traces,
        height=setting["height"],
        xaxis=theme.axis(
            across,
            type="log",
            range=ends.tolist(),
            tickvals=ticks,
            ticktext=[number(tick) for tick in ticks],
        ),
        yaxis=theme.axis(up, range=padded(shown, 0.08)),
        showlegend=True,
    )


def _caption(data: pd.DataFrame, setting: Setting) -> str:
    if setting["brief"]:
        return "A dot for each direction of x. At 1, the layer fits it fully."
    return (
        f"**Filter.** A point for each principal direction u of x, in "
        f"{counted(setting['prompts'], 'prompt')}. A factor of 1 fits that direction fully, and 0 "
        "ignores it. The legend gives the share of J that each algorithm leaves unexplained; "
        f"{share(data.attrs['off_diagonal'])} of J lies outside these factors."
    ) + " Its rate follows the prompt, so its curve is a typical one." * data.attrs["relative"]


def _preconditioner(setting: Setting) -> pd.DataFrame:
    gamma = _found(setting).preconditioner
    row, column = np.indices(gamma.shape).reshape(2, -1) + 1
    return pd.DataFrame({"row": row, "column": column, "gamma": gamma.ravel()})


def _preconditioner_figure(data: pd.DataFrame, setting: Setting) -> go.Figure:
    gamma = data.gamma.to_numpy().reshape(data.row.max(), -1)
    cells = {"type": "heatmap", "z": gamma, "x0": 1, "y0": 1, "coloraxis": "coloraxis"}
    bare = {"showgrid": False, "zeroline": False, "constrain": "domain", "tickformat": "d"}
    return theme.figure(
        [cells | {"hovertemplate": "%{z:.3f}<extra></extra>"}],
        height=setting["height"],
        coloraxis=theme.signed_scale(float(np.abs(gamma).max()), "Γ"),
        xaxis=theme.axis("column of x", scaleanchor="y", **bare),
        yaxis=theme.axis("column of x", autorange="reversed", **bare),
        margin={"t": 10},
    )


FILTER = View(
    "filter",
    _factors,
    _figure,
    finding,
    _caption,
    options={"prompts": PROMPTS, "height": 380, "brief": False},
    sliders=("noise", "n", "depth"),
    jacobians=lambda setting: setting["prompts"],
)
PRECONDITIONER = View(
    "preconditioner",
    _preconditioner,
    _preconditioner_figure,
    caption="**Preconditioner.** The Γ that brings one step, ŵ = ΓX′y/n, nearest to J. A plain "
    "gradient step has its rate on the diagonal, and 0 elsewhere.",
    options=FILTER.options,
    sliders=FILTER.sliders,
    jacobians=FILTER.jacobians,
)
