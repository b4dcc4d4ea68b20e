"""Small tables laid out as public data files are, each with its least-squares line."""

import json
from pathlib import Path

import numpy as np
import pytest
from tables_support import as_arrays

from smootherlab.cli import main
from smootherlab.tables import read_dataset

FOLDER = Path(__file__).parents[1] / "data" / "tables"
CASES = json.loads((FOLDER / "expected.json").read_text())


@pytest.mark.parametrize("name", CASES)
def test_a_layout_gives_its_line(name):
    case = CASES[name]
    missing = [-200] if name == "sentinel_200.csv" else []
    data = read_dataset(
        FOLDER / name, [case["x"]], case["y"], header=case.get("header"), missing=missing
    )
    data = as_arrays(data)
    line = np.polyval(np.polyfit(data.x[:, 0], data.y, 1), data.x[:, 0])
    assert len(line) == case["n"] and data.notes
    assert line[[0, -1]] == pytest.approx([case["first"], case["last"]], abs=1e-5)


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--keep", "-200"], '"n": 20'),
        (["--missing", "-200", "--missing", "M"], "3 rows were left out for missing values"),
        (["--lines", "8-14", "--encoding", "cp1250"], "lines 2 to 7 and 15 to 21"),
    ],
)
def test_the_command_takes_the_same_options(flags, said, capsys):
    main(["inspect", "ols", "--data", str(FOLDER / "sentinel_200.csv"), "--json", *flags])
    assert said in capsys.readouterr().out


def test_the_command_gives_a_classical_learner_indicators_and_loses_no_row(tmp_path, capsys):
    rows = [f"{('NA', 'EU', 'APAC')[k % 3]},{k if k % 5 else ''},{k * k % 7}" for k in range(18)]
    (tmp_path / "t.csv").write_text("\n".join(["region,x,y", *rows]))
    columns = ["--x", "region", "--x", "x", "--y", "y"]
    main(["inspect", "ols", "--data", str(tmp_path / "t.csv"), *columns, "--json"])
    report = json.loads(capsys.readouterr().out)
    assert report["n"] == 18 and report["df"] == pytest.approx(4)
    assert "nearest to least squares" in report["match"]["verdict"]
