"""A visitor's changes to a prompt, as the text that the URL keeps: `move_3_0.5~add_0.1_2`.

A point is known by its row in the prompt; added points are −1, −2, and so on. A move is
a shift of the label, so edits keep their meaning when a slider changes the prompt.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ....errors import InputError
from ....inputs import Array
from ....settings import require
from ....tasks import Prompt

MAX_EDITS = 100
LARGEST = 1000.0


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
class Edited:
    """A prompt after its edits. `edits` leaves out those that it had no point for."""

    points: list[int]
    x: Array  # (n, 1)
    y: Array  # (n,)
    edits: list[Edit]


def read(written: str, reach: float) -> list[Edit]:
    """`reach` is half the width of the x axis, within which points may be added."""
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
                    edits.append(Move(int(point), _within(by, LARGEST)))
                case ["add", x, y]:
                    added = sum(isinstance(edit, Add) for edit in edits)
                    edits.append(Add(-1 - added, _within(x, reach), _within(y, LARGEST)))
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


def _within(written: str, limit: float) -> float:
    if not abs(float(written)) <= limit:  # NaN fails too
        raise ValueError
    return float(written)


def apply(prompt: Prompt, edits: Sequence[Edit]) -> Edited:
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
    return Edited(list(points), rows[:, :1].copy(), rows[:, 1].copy(), made)


def code(edit: Edit) -> str:
    """Python that makes the edit in a data frame called `data`."""
    if isinstance(edit, Move):
        return f"data.loc[{edit.point}, 'y'] += {edit.by}\n"
    if isinstance(edit, Add):
        return f"data.loc[{edit.point}] = {edit.x}, {edit.y}\n"
    return f"data = data.drop({edit.point})\n"
