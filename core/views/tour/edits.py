"""A visitor's changes to a prompt, as the text that the URL keeps: `move_3_0.5~add_0.1_2`.

A point is known by its row in the prompt; added points are −1, −2, and so on. A move is
a shift of the label, so edits keep their meaning when a slider changes the prompt.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...errors import InputError
from ...inputs import Array
from ...settings import require
from ...tasks import Prompt

MAX_EDITS = 100


@dataclass(frozen=True)
class Move:
    point: int
    by: float


@dataclass(frozen=True)
class Add:
    point: int
    x: float
    y: float


@dataclass(frozen=True)
class Remove:
    point: int


Edit = Move | Add | Remove


@dataclass(frozen=True)
class EditedPrompt:
    """A prompt after its edits. `edits` leaves out those of points that it does not have."""

    points: list[int]
    x: Array  # (n, 1)
    y: Array  # (n,)
    edits: list[Edit]


def read(written: str, span: tuple[float, float], largest: float) -> list[Edit]:
    """Points may be added at x within `span`. No label or move may be larger than `largest`."""
    words = [word for word in written.split("~") if word]
    require(
        len(words) <= MAX_EDITS,
        f"The address holds {len(words)} edits, and the most is {MAX_EDITS}. They are left out.",
    )
    edits: list[Edit] = []
    for word in words:
        try:
            match word.split("_"):
                case ["move", point, by]:
                    edits.append(Move(int(point), _within(by, -largest, largest)))
                case ["add", x, y]:
                    added = sum(isinstance(edit, Add) for edit in edits)
                    edits.append(Add(-1 - added, _within(x, *span), _within(y, -largest, largest)))
                case ["remove", point]:
                    edits.append(Remove(int(point)))
                case _:
                    raise ValueError
        except ValueError:
            raise InputError(
                f"The address holds an edit that this view cannot make, {word[:40]!r}, "
                "so the edits are left out. Check that the link was copied whole."
            ) from None
    return edits


def _within(written: str, low: float, high: float) -> float:
    if not low <= float(written) <= high:  # NaN fails too
        raise ValueError
    return float(written)


def apply(prompt: Prompt, edits: Sequence[Edit]) -> EditedPrompt:
    points = dict(enumerate(zip(prompt.x[:, 0], prompt.y, strict=True)))
    made = []
    for edit in edits:
        if isinstance(edit, Add):
            points[edit.point] = edit.x, edit.y
        elif isinstance(edit, Move) and edit.point in points:
            x, y = points[edit.point]
            points[edit.point] = x, y + edit.by
        elif edit.point in points and len(points) > 1:
            del points[edit.point]
        else:
            continue
        made.append(edit)
    rows = np.array(list(points.values()))
    return EditedPrompt(list(points), rows[:, :1].copy(), rows[:, 1].copy(), made)
