"""Eigenvalues, singular values and leading eigenvectors of J. Spectra come by name."""

import numpy as np
import plotly.graph_objects as go

from ...diagnostics.kernel import Spectrum
from ...inputs import Array
from . import theme
from .panels import Panel, Styles, side_by_side

SHOWN = 24


def values(spectra: dict[str, Spectrum], reference: str | None = None) -> go.Figure:
    """The largest eigenvalues and singular values, and all the eigenvalues in the plane."""
    styles, real, singular, plane = Styles(spectra, reference), [], [], []
    for name, spectrum in spectra.items():
        eigenvalues = spectrum.eigenvalues
        ranks = np.arange(1, min(SHOWN, len(eigenvalues)) + 1)
        real.append(styles.line(ranks, eigenvalues.real[:SHOWN], name, mode="lines+markers"))
        singular.append(
            styles.line(ranks, spectrum.singular_values[:SHOWN], name, mode="lines+markers")
        )
        plane.append(styles.points(eigenvalues.real, eigenvalues.imag, name, opacity=0.8))
    reach = 1.2 * max(0.05, *(np.abs(s.eigenvalues.imag).max() for s in spectra.values()))
    return side_by_side(
        [
            (real, theme.axis("rank"), theme.axis("eigenvalue, real part", rangemode="tozero")),
            (singular, theme.axis("rank"), theme.axis("singular value", rangemode="tozero")),
            (
                plane,
                theme.axis("eigenvalue, real part"),
                theme.axis("imaginary part", range=[-reach, reach]),
            ),
        ],
        gap=0.09,
    )


def vectors(x: Array, spectra: dict[str, Spectrum], reference: str | None = None) -> go.Figure:
    """A panel for each rank, along x if that has one column. Signs follow the last learner's."""
    styles, along_x = Styles(spectra, reference), x.shape[1] == 1
    order = np.argsort(x[:, 0], kind="stable") if along_x else np.arange(len(x))
    places, draw = (x[order, 0], styles.line) if along_x else (order, styles.points)
    panels: list[Panel] = []
    for rank, leader in enumerate([*spectra.values()][-1].eigenvectors.T):
        columns = {name: spectrum.eigenvectors[:, rank] for name, spectrum in spectra.items()}
        traces = [
            draw(places, np.copysign(1, v @ leader) * v[order], name) for name, v in columns.items()
        ]
        shared = {"matches": "y", "showticklabels": False} if rank else theme.axis("entry")
        panels.append(
            (traces, theme.axis(f"{'x' if along_x else 'row'}, vector {rank + 1}"), shared)
        )
    return side_by_side(panels, height=300, gap=0.03)
