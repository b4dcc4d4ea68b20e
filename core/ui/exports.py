"""Tables, and lines of Python that rebuild them, which several pages export."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from ..inputs import Array


def learners_code(sources: Mapping[str, str]) -> str:
    """Python that defines `learners`, given an expression for each."""
    return "learners = {\n" + "".join(f"    {k!r}: {v},\n" for k, v in sources.items()) + "}\n"


def prompt_code(sample: str) -> str:
    """Python that defines `prompt`, `x` and `y`, given an expression for the first."""
    return f"prompt = {sample}\nx, y = prompt.x, prompt.y\n"


def entries_code(n: int) -> str:
    """From the dictionary `kernels` to the table of `kernel.entries`."""
    return (
        f"query, label = np.indices(({n}, {n})).reshape(2, -1)\n"
        "entries = {name: J.ravel() for name, J in kernels.items()}\n"
        "table = pd.DataFrame({'query': query, 'label': label} | entries)"
    )


def kernels_code(n: int) -> str:
    """The same table, from `learners`, `x` and `y`."""
    kernels = "kernels = {name: sl.jacobian(m, x, y) for name, m in learners.items()}\n"
    return kernels + entries_code(n)


def curves_code(grid: Array) -> str:
    """From `learners`, `x` and `y` to the table of their fits on an even grid."""
    return (
        f"grid = np.linspace({grid[0]}, {grid[-1]}, {len(grid)})\n"
        "fits = {name: sl.predict(m, x, y, grid) for name, m in learners.items()}\n"
        "table = pd.DataFrame({'x': grid} | fits)"
    )


def stacked(parts: Mapping[str, Mapping[str, Any]]) -> pd.DataFrame:
    """Each learner's columns, one learner under another."""
    frames = [pd.DataFrame({"learner": name, **columns}) for name, columns in parts.items()]
    return pd.concat(frames, ignore_index=True)


def stacked_code(columns: str, condition: str = "") -> str:
    """From `reports` to that table, with `columns` written in terms of a report `r`."""
    return (
        f"table = pd.concat(\n    pd.DataFrame({{'learner': name, {columns}}})\n"
        f"    for name, r in reports.items(){condition and f' if {condition}'}\n)"
    )
