"""Train and score a grid of recipes. Run it again to finish what is missing."""

import argparse
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from ..settings import require, whole

if TYPE_CHECKING:
    import pandas as pd


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE", help="a TOML recipe with a [grid]")
    parser.add_argument("--out", required=True, type=Path, metavar="DIR", help="the sweep's folder")
    where = parser.add_mutually_exclusive_group()
    where.add_argument("--scheduler", metavar="ADDRESS", help="run the jobs on this Dask cluster")
    where.add_argument(
        "--processes", type=int, metavar="N", help="local jobs at once (default: one a core or GPU)"
    )
    parser.add_argument(
        "--device", default="cpu", help="cpu (default), mps, cuda:N, or cuda to use every GPU"
    )


def run(arguments: argparse.Namespace) -> int:
    from ..training.sweep import RESULTS, SUMMARY, grid_columns, over_seeds, run_sweep
    from ..training.sweep_file import read_sweep

    require(arguments.scheduler != "", "--scheduler needs an address, like tcp://127.0.0.1:8786.")
    if arguments.processes is not None:
        whole(arguments.processes, "--processes")
    table = run_sweep(
        read_sweep(arguments.file),
        arguments.out,
        arguments.scheduler,
        arguments.processes,
        lambda line: print(line, file=sys.stderr, flush=True),
        arguments.device,
    )
    failed = table["error"].notna()
    if not failed.all():
        means = over_seeds(table)
        if means is None:
            print(_shown(table[~failed], grid_columns(table)))
            print("Each ± is a standard error over fresh prompts.")
        else:
            print(_shown(means, list(means.loc[:, :"seeds"])))
            print(f"Each ± is a standard error over seeds, as in {arguments.out / SUMMARY}")
        print(f"Open the models with: smootherlab serve {arguments.out}")
    print(f"The table is in {arguments.out / RESULTS}")
    if failed.any():
        print(
            f"smootherlab: {failed.sum()} of {len(table)} jobs failed; the table's error column "
            "says why. Running the command again retries them.",
            file=sys.stderr,
        )
    return int(failed.any())


def _shown(table: "pd.DataFrame", settings: list[str]) -> str:
    from ..formatting import plus_minus

    shown = table[settings].copy()
    for score in ("test_loss", "gap", "risk", "df", "second_risk", "second_df"):
        if score in table and table[score].notna().any():
            shown[score] = list(map(plus_minus, table[score], table[f"{score}_se"]))
    return str(shown.to_string(index=False, max_rows=60))
