"""Measure every claim of both papers again, into one HTML report that opens offline."""

import argparse
import sys
from pathlib import Path


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--out", required=True, type=Path, metavar="DIR", help="for report.html and claims.csv"
    )


def run(arguments: argparse.Namespace) -> None:
    from .. import claims
    from ..atomic import require_folder, write_atomically
    from ..reports import html
    from ..reports.csv import to_csv

    require_folder(arguments.out)
    table, blocks = claims.reproduce(say=lambda line: print(line, file=sys.stderr))
    write_atomically(arguments.out / "claims.csv", to_csv(table))
    write_atomically(arguments.out / "report.html", html.document(claims.TITLE, blocks).encode())
    for row in table.itertuples():
        print(f"{row.Verdict:<13} {row.Claim}")
    print(f"The report is in {arguments.out / 'report.html'}")
