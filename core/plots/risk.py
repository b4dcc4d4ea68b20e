"""SURE against the risk that it estimates."""

import pandas as pd
import plotly.graph_objects as go

from . import theme


def sure_against_risk(study: pd.DataFrame) -> go.Figure:
    """A problem's true risk is its loss averaged over the noise draws."""
    problems = study.groupby("problem")
    risk, means = problems.loss.transform("mean").to_numpy(), problems[["loss", "sure"]].mean()
    bars = {
        "type": "data",
        "array": 2 * problems.sure.sem().to_numpy(),
        "thickness": 2.5,
        "width": 0,
    }
    ends = [0.0, 1.08 * float(risk.max())]
    return theme.figure(
        [
            theme.points(risk, study.sure.to_numpy(), "one noise draw", "#A8A8A8", 6, opacity=0.6),
            theme.line(ends, ends, "SURE = risk", theme.BLUE),
            theme.points(
                means.loss.to_numpy(),
                means.sure.to_numpy(),
                "a problem's mean",
                theme.BLACK,
                12,
                error_y=bars,
            ),
        ],
        height=410,
        xaxis=theme.axis("true risk: (ŷ − f)², averaged over the noise", exponentformat="none"),
        yaxis=theme.axis("SURE", exponentformat="none"),
    )
