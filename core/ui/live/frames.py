"""A figure as JSON, and the parts of it that change along a slider."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

import plotly.graph_objects as go
import plotly.io

MOST_BYTES = 8 * 2**20  # sent ahead for one figure and slider

Path = tuple[str | int, ...]
Changes = list[tuple[Path, Any]]  # where in the figure, and its value at each slider position


def as_json(figure: go.Figure) -> Any:
    """Arrays become Plotly's base64 records."""
    return json.loads(plotly.io.to_json(figure, validate=False))


def changes(figures: Iterable[go.Figure]) -> Changes:
    """From a figure for each position of a slider."""
    return list(_differences([as_json(figure) for figure in figures], ()))


def stacked_changes(stacked: go.Figure, single: go.Figure) -> Changes:
    """From one figure drawn for all positions at once, which is far quicker for a fine slider.

    Whatever depends on the slider has one more axis than in `single`, the first, along it.
    """
    pair = [as_json(stacked), as_json(single)]
    return [(path, values[0]) for path, values in _differences(pair, ())]


def packed(found: Changes) -> str:
    """Empty if too large, and the browser then asks for each position."""
    text = json.dumps(found, separators=(",", ":"))
    return text if len(text) <= MOST_BYTES else ""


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
    return isinstance(node, dict) and "bdata" not in node


def _is_records(node: Any) -> bool:
    return isinstance(node, list) and all(map(_is_record, node))
