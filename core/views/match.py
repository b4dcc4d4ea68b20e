"""Which classical estimator is it? The families, by how much of J they leave unexplained."""

import pandas as pd
import plotly.graph_objects as go

from ..diagnostics.match import POOR, Match, matched
from ..formatting import percent, sentence
from .plots import theme
from .setting import Setting
from .view import View
from .words import plain


def match_of(setting: Setting) -> Match:
    prompts = [setting.given] if setting.given else setting.design.prompts(setting["prompts"])
    reference = setting.reference or (setting.given and setting.learner.traits.reference)
    return matched(setting.learner, [(p.x, p.y) for p in prompts], reference, setting["implied"])


def data(setting: Setting) -> pd.DataFrame:
    """`Match.table`, and with several prompts a column of shares for each."""
    found = match_of(setting)
    shares = {f"prompt {k}": row.to_numpy() for k, row in found.shares.iterrows()}
    table = found.table.assign(**shares if len(shares) > 1 else {})
    table.attrs = {"answer": found.answer, "caveats": found.caveats}
    return table


def figure(data: pd.DataFrame, setting: Setting) -> go.Figure:
    """A bar for each family's mean share, and a dot for each prompt."""
    families, means = data.family.tolist(), data.unexplained.tolist()
    colour = theme.colours([setting.name])[setting.name]
    bars = {"type": "bar", "orientation": "h", "x": means, "y": families, "name": "mean"}
    bars["marker"] = {"color": [colour] + [theme.translucent(colour, 0.4)] * (len(means) - 1)}
    bars["hovertemplate"] = "%{y}: %{x:.2%}<extra></extra>"
    dots = data.set_index("family").filter(like="prompt ").melt(ignore_index=False)
    traces = [
        bars,
        theme.points(dots.value.tolist(), list(dots.index), "one prompt", theme.BLACK, 7),
    ]
    place = {"x": 1, "xref": "x domain", "xanchor": "left", "xshift": 6}
    notes = [
        {"text": f"<b>{percent(mean)}</b>  {theme.plain(words)}", "y": family} | place
        for family, mean, words in zip(families, means, data.setting, strict=True)
    ]
    reach = 1.05 * max(POOR, *means, *dots.value)
    return theme.figure(
        traces,
        height=90 + 32 * len(families),
        xaxis=theme.axis(
            "share of J unexplained", tickformat=".0%", range=[0, reach], domain=[0, 0.56]
        ),
        yaxis=theme.axis("family", autorange="reversed"),
        annotations=notes,
        showlegend=False,
        margin={"t": 10},
    )


def finding(data: pd.DataFrame, setting: Setting) -> str:
    caveats = " ".join(map(sentence, data.attrs["caveats"]))
    return f"**{plain(setting.name)}: {plain(data.attrs['answer'])}.** {plain(caveats)}"


def caption(data: pd.DataFrame, setting: Setting) -> str:
    prompts = len(data.filter(like="prompt ").columns)
    over = f"Bars are means, and dots {prompts} prompts" if prompts else "On this prompt alone"
    return (
        f"{over}. The share unexplained is ‖J − S‖²/‖J‖². Of the families that come about "
        "equally near, the simplest is first."
    )


MATCH = View(
    "match",
    data,
    figure,
    finding,
    caption,
    {"prompts": 8, "implied": True},
    takes_rows=True,
    jacobians=lambda setting: setting["prompts"],
)
