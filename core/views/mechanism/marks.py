"""Lines along the layers."""

from typing import Any

import numpy as np
import pandas as pd

from ..plots import theme
from ..plots.panels import Trace

TITLED = {"t": 72}  # a margin with room for the legend above the panels' titles


def layer_axis(layers: pd.Series) -> dict[str, Any]:
    return theme.axis("layer", tickvals=layers.unique(), tickangle=0, zeroline=False)


def marked(x: Any, y: Any, name: str, colour: str, symbol: str, errors: Any = None) -> Trace:
    """A line with markers, and bars of two standard errors."""
    marker = {"symbol": symbol, "size": 9, "color": colour}
    line = theme.line(
        np.asarray(x), np.asarray(y), name, colour, mode="lines+markers", marker=marker
    )
    if errors is not None:
        line["error_y"] = {"array": 2 * np.asarray(errors), "thickness": 2.5, "color": colour}
    return line
