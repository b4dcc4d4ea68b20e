"""Time `smootherlab reproduce`, and copy its verdicts into docs/claims.md."""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import pandas as pd
from timing import machine, replace_table, seconds

from smootherlab.assets import ROOT

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        out = Path(sys.argv[1] if len(sys.argv) > 1 else temporary)
        command = [sys.executable, "-m", "smootherlab", "reproduce", "--out", str(out)]
        taken = seconds(partial(subprocess.check_call, command), 1, warm_up=False)
        table = pd.read_csv(out / "claims.csv")
    page, table = ROOT / "docs" / "claims.md", table.replace(r"\|", r"\\|", regex=True)
    holds = table.Verdict == "holds"
    table.loc[table.pop("Verdict") == "fails", "Claim"] += " (**fails**)"
    replace_table(page, list(table.columns), table[~holds].to_numpy().tolist())
    papers = table[holds].groupby("Paper", sort=False).Claim
    replace_table(page, ["Paper", "Claims that hold"], [[k, ". ".join(v) + "."] for k, v in papers])
    print(f"{taken:.0f} s on {machine()}")
