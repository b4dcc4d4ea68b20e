"""A view on a page, as JSON for the browser, at any position of the sliders that it follows."""

import base64
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from plotly.utils import PlotlyJSONEncoder

from ...diagnostics.budget import exact_rows
from ...fingerprint import fingerprint
from ...views.plots import theme
from ...views.setting import Setting
from ...views.view import View
from ..service.limits import require_affordable

PRESENTING_FONT = 20

Path = tuple[str | int, ...]


@dataclass(frozen=True)
class Shown:
    view: View
    setting: Setting
    choices: Mapping[str, Sequence[Any]]  # of each slider that it follows
    presenting: bool

    @cached_property
    def id(self) -> str:
        """The same at every position of the sliders."""
        first = self.setting.at(**{slider: values[0] for slider, values in self.choices.items()})
        return fingerprint((self.view.kind, first, self.choices, self.presenting)).hex()[:24]

    @cached_property
    def positions(self) -> dict[str, int]:
        return {
            name: position(values, self.setting.value(name))
            for name, values in self.choices.items()
        }

    def setting_at(self, positions: Mapping[str, int]) -> Setting:
        moved = {name: at for name, at in positions.items() if at != self.positions[name]}
        return self.setting.at(**{name: self.choices[name][at] for name, at in moved.items()})

    def data(self, setting: Setting) -> pd.DataFrame:
        """A view whose cost is known to be past the limits is refused at once."""
        if setting.learners and setting.given is None:
            learner, rows, count = setting.learner, setting.n, 1
            if self.view.jacobians is not None:  # an estimate of tr J costs the largest exact J
                rows, count = (
                    exact_rows(learner, rows, setting.task.d),
                    self.view.jacobians(setting),
                )
            require_affordable(learner, rows, setting.task.d, "", count)
        return self.view.data(setting)

    def text(self, setting: Setting, data: pd.DataFrame | None = None, draft: bool = False) -> str:
        """The figure and the finding. A draft has no finding."""
        data, figure = self.data(setting) if data is None else data, self.view.figure
        finding = "" if draft else self.view.finding_of(data, setting)
        return as_text(
            {"figure": figure and self._styled(figure(data, setting)), "finding": finding}
        )

    def key(self, setting: Setting, along: str | None = None) -> bytes:
        return fingerprint((self.id, setting, along))

    def changes(self, setting: Setting, slider: str) -> str:
        """Each place in the content that a slider changes, with its value at each position."""
        values = self.choices[slider]
        if slider == self.view.stacked:  # whatever depends on it gains a first axis along it
            pair = [setting.at(**{slider: np.array(values)}), setting]
            found = _differences([json.loads(self.text(each)) for each in pair], ())
            return as_text([(path, stacked) for path, (stacked, _) in found])
        contents = [json.loads(self.text(setting.at(**{slider: value}))) for value in values]
        return as_text(list(_differences(contents, ())))

    def _styled(self, figure: go.Figure) -> dict[str, Any]:
        spec = theme.as_dict(figure)
        return (
            theme.with_type_scaled(spec, PRESENTING_FONT / theme.FONT_SIZE)
            if self.presenting
            else spec
        )


class _Encoder(PlotlyJSONEncoder):
    def default(self, node: Any) -> Any:
        """Arrays of numbers travel as base64, in Plotly's own form."""
        if not (
            isinstance(node, np.ndarray) and node.dtype.kind in "fiu" and node.size and node.ndim
        ):
            return super().default(node)
        kind = "f4" if node.dtype == np.float32 else "f8"
        letters = base64.b64encode(node.astype(kind).tobytes()).decode()
        return {"dtype": kind, "bdata": letters, "shape": ",".join(map(str, node.shape))}


def as_text(content: Any) -> str:
    return json.dumps(content, cls=_Encoder, separators=(",", ":"))


def position(values: Sequence[Any], value: Any) -> int:
    """A link may hold a number between two of the slider's steps."""
    if value in values:
        return values.index(value)
    return int(np.abs(np.subtract(values, value)).argmin())


def _differences(nodes: list[Any], path: Path) -> Iterator[tuple[Path, list[Any]]]:
    first = nodes[0]
    if all(node == first for node in nodes):
        return
    if all(map(_is_record, nodes)):
        for key in dict.fromkeys(key for node in nodes for key in node):
            yield from _differences([node.get(key) for node in nodes], (*path, key))
    elif all(_is_records(node) and len(node) == len(first) for node in nodes):
        for index in range(len(first)):
            yield from _differences([node[index] for node in nodes], (*path, index))
    else:
        yield path, nodes


def _is_record(node: Any) -> bool:
    return isinstance(node, dict) and "bdata" not in node  # which is Plotly's packed array


def _is_records(node: Any) -> bool:
    return isinstance(node, list) and all(map(_is_record, node))
