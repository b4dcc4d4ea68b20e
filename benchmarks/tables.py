"""Read two columns of a 100,000-row table, beside pandas told exactly how it is written."""

import io
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from timing import machine, print_table, seconds

import smootherlab as sl

ROWS = 100_000


def compared(name: str, content: bytes, x: str, peer: Callable[..., pd.DataFrame]) -> list[str]:
    def ours() -> pd.DataFrame:
        return sl.read_table(io.BytesIO(content), [x, "y"])

    def theirs() -> pd.DataFrame:
        return peer(io.BytesIO(content), usecols=[x, "y"])

    pd.testing.assert_frame_equal(ours().reset_index(drop=True), theirs(), check_dtype=False)
    we, they = (seconds(read, repeats=3, warm_up=False) for read in (ours, theirs))
    return [name, f"{len(content) / 1e6:.1f}", f"{we:.2f}", f"{they:.2f}", f"{we / they:.1f}"]


def main() -> None:
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(ROWS, 3)), columns=["x", "y", "z"])
    frame.insert(0, "when", pd.date_range("2000-01-01", periods=ROWS, freq="h"))
    german = {"sep": ";", "decimal": ",", "date_format": "%d.%m.%Y %H:%M"}
    frame.to_excel(book := io.BytesIO(), index=False)
    cases = [
        ("CSV", frame.to_csv(index=False).encode(), "x", pd.read_csv),
        (
            "CSV with decimal commas and day-first dates",
            frame.to_csv(index=False, **german).encode(),
            "when",
            partial(pd.read_csv, parse_dates=["when"], **german),
        ),
        ("xlsx", book.getvalue(), "when", pd.read_excel),
    ]
    print(f"{ROWS:,} rows on {machine()}\n")
    print_table(["File", "MB", "Ours (s)", "pandas (s)", "Ratio"], [compared(*c) for c in cases])


if __name__ == "__main__":
    main()
