"""Reading long tables beside pandas, and the first view of /your-data.

python benchmarks/tables.py [read] [page]
"""

import io
import sys
import time
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from servers import Server, cores_in_use, current, view
from timing import machine, print_table, seconds

import smootherlab as sl

ROWS = 100_000


def compared(name: str, content: bytes, peer: Callable[..., pd.DataFrame]) -> list[str]:
    """pandas is told exactly how the file is written."""

    def ours() -> pd.DataFrame:
        return sl.read_table(io.BytesIO(content))

    def theirs() -> pd.DataFrame:
        return peer(io.BytesIO(content))

    pd.testing.assert_frame_equal(ours().reset_index(drop=True), theirs(), check_dtype=False)
    we, they = (seconds(read, repeats=3, warm_up=False) for read in (ours, theirs))
    return [name, f"{we:.2f}", f"{they:.2f}", f"{we / they:.1f}"]


def reading() -> None:
    rng = np.random.default_rng(0)
    numbers = pd.DataFrame(rng.normal(size=(ROWS, 11))).add_prefix("x")
    dated = numbers.iloc[:, :3].assign(when=pd.date_range("2000-01-01", periods=ROWS, freq="h"))
    german = {"sep": ";", "decimal": ",", "date_format": "%d.%m.%Y %H:%M"}
    dated[: ROWS // 5].to_excel(book := io.BytesIO(), index=False)
    cases = [
        ("CSV, 100,000 × 11, all digits", numbers.to_csv(index=False).encode(), pd.read_csv),
        ("The same, four decimals", numbers.round(4).to_csv(index=False).encode(), pd.read_csv),
        (
            "CSV, 100,000 × 4, decimal commas and day-first dates",
            dated.to_csv(index=False, **german).encode(),
            partial(pd.read_csv, parse_dates=["when"], **german),
        ),
        ("xlsx, 20,000 × 4", book.getvalue(), partial(pd.read_excel, engine="openpyxl")),
    ]
    print_table(["File", "Ours (s)", "pandas (s)", "Ratio"], [compared(*case) for case in cases])
    too_large = b"a,b,c,d,e,f,g,h,i,j,k\n" + b"1.5,2.5,3,4,5,6,7,8,9,1,2\n" * 920_000
    started = time.perf_counter()
    try:
        sl.read_table(io.BytesIO(too_large))
    except sl.InputError as error:
        print(f"Refused in {time.perf_counter() - started:.2f} s: {error}\n")


def cold_view(server: Server) -> list[str]:
    """On a new server with an empty cache, once it has finished starting."""
    view(server, "your-checkpoint")
    while cores_in_use(server) > 0.05:
        pass
    run = view(server, "your-data")
    return [f"{run.first_figure:.2f}", f"{run.seconds:.2f}"]


def page() -> None:
    with current() as server:
        row = ["`/your-data` with an empty cache", *cold_view(server)]
    print_table(["Seconds", "First figure", "All"], [row])


if __name__ == "__main__":
    print(f"{machine()}\n")
    for part in sys.argv[1:] or ["read", "page"]:
        {"read": reading, "page": page}[part]()
