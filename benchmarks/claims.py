"""Time `smootherlab reproduce`, and copy its table into docs/claims.md."""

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
    rows = [[cell.replace("|", r"\|") for cell in row] for row in table.itertuples(index=False)]
    replace_table(ROOT / "docs" / "claims.md", list(table.columns), rows)
    print(f"{taken:.0f} s on {machine()}")
