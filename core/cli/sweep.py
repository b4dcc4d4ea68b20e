"""Train and score a grid of recipes. Run it again to finish what is missing."""

import argparse
import sys
from pathlib import Path

from ..settings import require, whole


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE", help="a TOML recipe with a [grid]")
    parser.add_argument("--out", required=True, type=Path, metavar="DIR", help="the sweep's folder")
    where = parser.add_mutually_exclusive_group()
    where.add_argument("--scheduler", metavar="ADDRESS", help="run the jobs on this Dask cluster")
    where.add_argument(
        "--processes", type=int, metavar="N", help="local jobs at once (default: one a core)"
    )


def run(arguments: argparse.Namespace) -> int:
    from ..training.sweep import RESULTS, grid_columns, run_sweep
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
    )
    failed = table["error"].notna()
    if not failed.all():
        shown = table.loc[~failed, [*grid_columns(table), "test_loss", "gap", "risk", "df"]]
        print(shown.dropna(axis=1, how="all").to_string(index=False, max_rows=60, na_rep=""))
        print(f"Open the models with: smootherlab serve {arguments.out}")
    print(f"The table is in {arguments.out / RESULTS}")
    if failed.any():
        print(
            f"smootherlab: {failed.sum()} of {len(table)} jobs failed; the table's error column "
            "says why. Running the command again retries them.",
            file=sys.stderr,
        )
    return int(failed.any())
