"""Ask a view without Streamlit."""

from typing import NamedTuple

import pandas as pd
import plotly.graph_objects as go

from smootherlab.formatting import UNDEFINED
from smootherlab.views.api import asked
from smootherlab.views.words import unmarked


class Answer(NamedTuple):
    data: pd.DataFrame
    figure: go.Figure | None
    finding: str
    caption: str


def ask(kind, *arguments, **setting):
    """As `sl.figure` takes them. Plotly checks the figure, and no sentence may hold a NaN."""
    view, chosen = asked(kind, *arguments, **setting)
    data = view.data(chosen)
    made = view.figure and view.figure(data, chosen)
    figure = made and go.Figure(made.data, made.layout)
    finding = view.finding_of(data, chosen)
    words = [unmarked(markdown) for markdown in (finding, view.caption_of(data, chosen))]
    assert not undefined_in(" ".join(words)), words
    return Answer(data, figure, *words)


def undefined_in(text):
    """NaN prints as a dash that stands alone."""
    return [word for word in text.split() if word.strip("*.,;:()%") in (UNDEFINED, "nan", "inf")]
