"""What does J keep? The matrices side by side, their eigenvalues and their eigenvectors."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from .. import work
from ..diagnostics.kernel import Spectrum, spectrum, unexplained
from ..formatting import fixed, share
from ..inputs import Array
from ..settings import require
from .one_prompt import about_subsample, jacobians, rows_of, stacked, thinned
from .plots import kernels, theme
from .plots.panels import Panel, Styles, side_by_side
from .setting import Setting
from .view import View, arrays_of, tables_of, tidy
from .words import plain

SHOWN, LISTED = 24, 7  # eigenvalues


def _matrices(setting: Setting) -> pd.DataFrame:
    matrices, notes = jacobians(setting)
    if setting["differences"]:
        (name, first), *others = matrices.items()
        require(others, f"No other learner stands beside {name}, so there is no difference.")
        matrices = {f"minus {other}": first - matrix for other, matrix in others}
    lines = rows_of(thinned(setting)).lines
    data = tidy("weight", matrices, query=lines[:, None], label=lines)
    data.attrs["notes"] = notes
    return data


def _square(data: pd.DataFrame) -> dict[str, Array]:
    return arrays_of(data, "weight", -1, data.label.nunique())


def _heatmaps(data: pd.DataFrame, setting: Setting) -> go.Figure:
    """Along x if it has one column, and else in the order of y."""
    rows = rows_of(thinned(setting))
    if rows.x.shape[1] > 1:
        ranks = pd.Series(rows.y).rank(method="first").to_numpy()[:, None]
        return kernels.heatmaps(ranks, _square(data), setting.name, None, "rank in y")
    x_name, dates = rows.x_names[0][:30], rows.dates[0]
    return kernels.heatmaps(rows.x, _square(data), setting.name, None, x_name, dates=dates)


def _shares(data: pd.DataFrame, setting: Setting) -> str:
    (name, first), *others = _square(data).items()
    if setting["differences"] or not others or np.isnan(unexplained(first, first)):
        return ""
    shares = (f"{plain(other)} **{share(unexplained(first, S))}**" for other, S in others)
    return f"The share of the J of {plain(name)} that each leaves unexplained: {', '.join(shares)}."


def _matrices_caption(data: pd.DataFrame, setting: Setting) -> str:
    if not setting["differences"]:
        return kernels.HOW_TO_READ + about_subsample(setting)
    name = plain(setting.name)
    return (
        f"The J of {name} minus each of the others. Blue is where {name} gives a label more "
        f"weight, and df is the difference in df. {kernels.CLIPPING}{about_subsample(setting)}"
    )


def spectra(setting: Setting) -> tuple[dict[str, Spectrum], list[str]]:
    matrices, notes = jacobians(setting)
    return {name: work.run(spectrum, J) for name, J in matrices.items()}, notes


def _values(setting: Setting) -> pd.DataFrame:
    found, notes = spectra(setting)
    columns = {
        name: {
            "real": s.eigenvalues.real,
            "imaginary": s.eigenvalues.imag,
            "singular": s.singular_values,
            "asymmetry": s.asymmetry,
        }
        for name, s in found.items()
    }
    return stacked(columns, notes)


def _values_figure(data: pd.DataFrame, setting: Setting) -> go.Figure:
    """The largest eigenvalues and singular values, and all the eigenvalues in the plane."""
    styles = Styles(data.learner.unique(), setting.reference_name)
    real, singular, plane = [], [], []
    for name, rows in tables_of(data).items():
        top = rows.head(SHOWN)
        ranks = np.arange(1, len(top) + 1)
        real.append(styles.line(ranks, top["real"].to_numpy(), name, mode="lines+markers"))
        singular.append(styles.line(ranks, top.singular.to_numpy(), name, mode="lines+markers"))
        plane.append(styles.points(rows["real"].to_numpy(), rows.imaginary.to_numpy(), name))
    reach = 1.2 * max(0.05, data.imaginary.abs().max())
    imaginary = theme.axis("imaginary part", range=[-reach, reach])
    panels = [
        (real, theme.axis("rank"), theme.axis("eigenvalue, real part", rangemode="tozero")),
        (singular, theme.axis("rank"), theme.axis("singular value", rangemode="tozero")),
        (plane, theme.axis("eigenvalue, real part"), imaginary),
    ]
    return side_by_side(panels, gap=0.09)


def _leading(data: pd.DataFrame, setting: Setting) -> str:
    return "\n\n".join(
        f"**{plain(name)}**: eigenvalues {' '.join(fixed(v, 2) for v in rows['real'][:LISTED])}, "
        f"top singular value {fixed(rows.singular.max(), 2)}, "
        f"asymmetry {fixed(rows.asymmetry.iloc[0], 2)}."
        for name, rows in tables_of(data).items()
    )


def _vectors(setting: Setting) -> pd.DataFrame:
    """Of the first learner and the reference. Signs follow the last one's."""
    (found, notes), x = spectra(setting), thinned(setting).prompt.x
    pair = {
        k: s.eigenvectors for k, s in found.items() if k in (setting.name, setting.reference_name)
    }
    require(pair, notes[0] if notes else "")
    last = [*pair.values()][-1]
    place = {"x": x[:, 0]} if x.shape[1] == 1 else {"row": np.arange(len(x))}
    signed = {
        name: vectors * np.copysign(1, (vectors * last).sum(0)) for name, vectors in pair.items()
    }
    columns = {
        name: place | {f"vector {rank + 1}": vector for rank, vector in enumerate(vectors.T)}
        for name, vectors in signed.items()
    }
    return stacked(columns, notes)


def _vectors_figure(data: pd.DataFrame, setting: Setting) -> go.Figure:
    styles, (_, along, *vectors) = Styles(data.learner.unique(), setting.reference_name), data
    draw = styles.line if along == "x" else styles.points
    tables = {name: rows.sort_values(along) for name, rows in tables_of(data).items()}
    panels: list[Panel] = [
        (
            [draw(t[along].to_numpy(), t[vector].to_numpy(), name) for name, t in tables.items()],
            theme.axis(f"{along}, {vector}"),
            {"matches": "y", "showticklabels": False} if rank else theme.axis("entry"),
        )
        for rank, vector in enumerate(vectors)
    ]
    return side_by_side(panels, height=300, gap=0.03)


SIDE_BY_SIDE = View(
    "side-by-side",
    _matrices,
    _heatmaps,
    _shares,
    _matrices_caption,
    {"differences": False},
    takes_rows=True,
)
SPECTRUM = View(
    "spectrum",
    _values,
    _values_figure,
    _leading,
    "A pattern with eigenvalue 1 is kept, and one with 0 is smoothed away. A singular value above "
    "1 amplifies noise. Only an asymmetric J can have complex eigenvalues; asymmetry is "
    "‖J − J′‖/‖J‖.",
    takes_rows=True,
)
EIGENVECTORS = View(
    "eigenvectors",
    _vectors,
    _vectors_figure,
    caption="The patterns that J keeps best. Where eigenvalues are nearly equal, their "
    "eigenvectors can be any mixture of each other, so compare the sets and not the panels.",
    takes_rows=True,
)
