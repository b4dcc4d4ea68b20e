"""Which classical estimator is it? The families, by how much of J they leave unexplained."""

import pandas as pd
import plotly.graph_objects as go

from ..diagnostics.kernel import POOR
from ..diagnostics.match import Match, matched
from ..formatting import sentence, share
from .plots import theme
from .rows import Rows
from .setting import Setting
from .view import View
from .words import plain

_GREY = '<span style="color:#444">{}</span>'


def match_of(setting: Setting) -> Match:
    prompts = [setting.given] if setting.given else setting.design.prompts(setting["prompts"])
    reference = setting.reference or (setting.learner.traits.reference if setting.given else None)
    encoding = setting.given.encoding if isinstance(setting.given, Rows) else None
    pairs = [(p.x, p.y) for p in prompts]
    return matched(setting.learner, pairs, reference, setting["implied"], encoding)


def data(setting: Setting) -> pd.DataFrame:
    """`Match.table`, and with several prompts a column of shares for each."""
    found = match_of(setting)
    shares = {f"prompt {k}": row.to_numpy() for k, row in found.shares.iterrows()}
    table = found.table.assign(**shares if len(shares) > 1 else {})
    table.attrs = {"answer": found.answer, "caveats": found.caveats}
    return table


def figure(data: pd.DataFrame, setting: Setting) -> go.Figure:
    """A bar for each family's mean share, and a tick for each prompt.

    The words lie along the bars, so that a phone has room for both.
    """
    families, means = data.family.tolist(), data.unexplained.tolist()
    colour = theme.colours([setting.name])[setting.name]
    bars = {"type": "bar", "orientation": "h", "x": means, "y": families, "name": "mean"}
    bars["marker"] = {"color": [theme.translucent(colour, 0.25 if k else 0.55) for k in data.index]}
    bars["hovertemplate"] = "%{y}: %{x:.2%}<extra></extra>"
    dots = data.set_index("family").filter(like="prompt ").melt(ignore_index=False)
    ticks = {"marker": {"symbol": "line-ns-open", "size": 16, "color": colour}}
    place = {"x": 0, "xref": "x domain", "xanchor": "left", "xshift": 3}
    words = [
        {"text": f"<b>{share(mean)}</b>  {name}  {_GREY.format(theme.plain(text))}", "y": name}
        | place
        for name, mean, text in zip(families, means, data.setting, strict=True)
    ]
    reach = 1.02 * min(max(POOR, *means, *dots.value), 1.0)
    return theme.figure(
        [bars, theme.points(dots.value.tolist(), list(dots.index), "one prompt") | ticks],
        height=70 + 28 * len(families),
        xaxis=theme.axis("share of J unexplained", tickformat=".0%", range=[0, reach]),
        yaxis={"range": [len(families) - 0.5, -0.5], "showticklabels": False},
        annotations=words,
        showlegend=False,
        bargap=0.12,
        margin={"t": 6},
    )


def finding(data: pd.DataFrame, setting: Setting) -> str:
    """The answer in bold, and its caveats below. The filter's view has the same form."""
    caveats = " ".join(map(sentence, data.attrs["caveats"]))
    return f"**{plain(setting.name)}: {plain(data.attrs['answer'])}.**\n\n{plain(caveats)}".rstrip()


def caption(data: pd.DataFrame, setting: Setting) -> str:
    prompts = len(data.filter(like="prompt ").columns)
    over = f"Bars are means, and ticks {prompts} prompts" if prompts else "On this prompt alone"
    return (
        f"{over}. The share unexplained is ‖J − S‖²/‖J‖². The family that the verdict "
        "names is first, and then the nearest."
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
