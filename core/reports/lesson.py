"""The tour as one HTML file. Every position of each step's slider is in it."""

from html import escape
from pathlib import Path
from typing import Any

import plotly.graph_objects as go
from plotly.io.json import to_json_plotly

from .. import catalog, progress, work
from ..formatting import short_label
from ..learners.base import Learner
from ..loading import load_name
from ..settings import require, whole
from ..views import animation
from ..views.setting import Setting, loudest_noise
from ..views.tour.steps import ENDING, MOTTO, SLIDERS, STAND_IN, STEPS, Step, why_not
from ..views.words import as_html
from . import html

_STYLE, _SCRIPT = (
    (Path(__file__).parent / name).read_text(encoding="utf-8")
    for name in ("lesson.css", "lesson.js")
)


def document(learner: Learner, seed: int = 0) -> str:
    name, seed = short_label(learner.label), whole(seed, "seed", least=0)
    reason = why_not(learner)
    require(
        not reason,
        f"The tour fits curves, and {name} {reason}. Export the tour without naming a learner, "
        "and this learner's figures with smootherlab.figure(…, over=…).",
    )
    with work.using(work.Remembering()):
        steps = [_step(step, step.setting(name, learner, seed)) for step in progress.track(STEPS)]
    sections = [
        _section(step, len(data["labels"])) for step, data in zip(STEPS, steps, strict=True)
    ]
    sections[-1] += f"<h2>{escape(ENDING[0])}</h2>{as_html(ENDING[1])}"
    links = "".join(
        f'<a href="#{k}" title="{escape(step.name)}">{k}</a>' for k, step in enumerate(STEPS, 1)
    )
    body = (
        f"<header><p><strong>smootherlab</strong> {escape(MOTTO)}</p><nav>"
        f'<a rel="prev">Previous</a><span>{links}</span><a rel="next">Next</a></nav></header>'
        + "".join(f"<section hidden>{section}</section>" for section in sections)
        + f'<script type="application/json" id="steps">{to_json_plotly(steps)}</script>'
        + f"<script>{_SCRIPT}</script>"
    )
    return html.page(MOTTO, body, _STYLE, plotly=True)


def _section(step: Step, positions: int) -> str:
    figures = '<figure><div class="plot"></div><figcaption></figcaption></figure>' * len(step.views)
    return (
        f"<h1>{escape(step.question)}</h1>{as_html(step.explanation)}"
        f'<div class="try"><p><strong>Try it.</strong> {escape(step.suggestion)}</p>'
        f'<label>{escape(SLIDERS[step.slider])} <input type="range" max="{positions - 1}">'
        "<output></output></label><button>Play</button></div>"
        f'<div class="figures">{figures}</div><div class="finding" aria-live="polite"></div>'
    )


def _step(step: Step, setting: Setting) -> dict[str, Any]:
    """For each position that every view can draw: the figures, their captions, and the findings."""
    settings, start = _settings(step, setting)
    views = [
        animation.along(view, {k: step.setting_of(view, s) for k, s in settings.items()}, start)
        for view in step.views
    ]
    for view, positions in zip(step.views, views, strict=True):
        if view.jacobians is None:  # a study's errors grow a hundredfold with the noise
            animation.hold_still(positions, start)
    kept = [value for value in settings if all(value in view for view in views)]
    return {
        "labels": [value if isinstance(value, str) else f"{value:g}" for value in kept],
        "start": kept.index(start),
        "positions": [
            {
                "figures": [go.Figure(view[value].figure).to_dict() for view in views],
                "captions": [as_html(view[value].caption) for view in views],
                "finding": "".join(
                    f"<div>{as_html(words)}</div>"
                    for words in [*(v[value].finding for v in views), *step.notes(settings[value])]
                ),
            }
            for value in kept
        ],
    }


def _settings(step: Step, setting: Setting) -> tuple[dict[Any, Setting], Any]:
    """By the slider's value, and the value at which the step starts."""
    view, slider = step.views[0], step.slider
    if slider == "depth":  # as on the page, a user's learner stands beside the shipped depths
        shipped = {name: load_name(name) for name in catalog.depth_family(STAND_IN).values()}
        return {
            name: step.setting(name, learner, setting.seed)
            for name, learner in (shipped | dict(setting.learners)).items()
        }, setting.name
    now = view.complete(setting).value(slider)
    values = step.values or animation.usual_values(view, view.complete(setting), slider)
    if slider in ("move", "noise") and step.learners is None:  # in the units of its labels
        values = [round(value * loudest_noise(setting.task), 12) for value in values]
    now = values[len(values) // 2] if now is None else now
    values = sorted({*animation.thinned(values), now})
    return {value: setting.at(**{slider: value}) for value in values}, now
