"""The classical families, ranked by how much of a learner's J they leave unexplained."""

import plotly.graph_objects as go

from ...diagnostics.match import POOR, Match
from ...formatting import percent
from . import theme


def ranking(result: Match) -> go.Figure:
    """A bar for each family's mean share, and a dot for each prompt."""
    table, prompts = result.table, len(result.shares)
    families, means = table["family"].tolist(), table["unexplained"].tolist()
    colour = theme.colours([result.label])[result.label]
    traces = [
        {
            "type": "bar",
            "orientation": "h",
            "x": means,
            "y": families,
            "name": "mean",
            "marker": {"color": [colour] + [theme.translucent(colour, 0.4)] * (len(means) - 1)},
            "hovertemplate": "%{y}: %{x:.2%}<extra></extra>",
        }
    ]
    if prompts > 1:
        dots = result.shares.melt()
        shares, rows = dots["value"].tolist(), dots["variable"].tolist()
        traces.append(theme.points(shares, rows, "one prompt", theme.BLACK, size=7))
    notes = [
        {
            "text": f"<b>{percent(mean)}</b>  {theme.plain(setting)}",
            "x": 1,
            "xref": "x domain",
            "xanchor": "left",
            "y": family,
            "xshift": 6,
        }
        for family, mean, setting in zip(families, means, table["setting"], strict=True)
    ]
    over = f"bars: mean; dots: {prompts} prompts" if prompts > 1 else "one prompt"
    reach = 1.05 * max(result.shares.to_numpy().max(), POOR)
    return theme.figure(
        traces,
        height=90 + 32 * len(families),
        xaxis=theme.axis(
            f"Share of J unexplained ({over})", tickformat=".0%", range=[0, reach], domain=[0, 0.56]
        ),
        yaxis=theme.axis("Family", autorange="reversed"),
        annotations=notes,
        showlegend=False,
        margin={"t": 10},
    )
