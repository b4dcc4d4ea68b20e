"""The shortcut for long tables of bare numbers gives what the general reader gives."""

import io

import numpy as np
import pandas as pd
import pytest
from tables_support import read

import smootherlab as sl
from smootherlab.tables import Reading, grid, open_table, plain

ROWS = [f"{k},{value!r}" for k, value in enumerate(np.sin(np.arange(60)).tolist())]
LONG = "x,y\n" + "\n".join(ROWS) + "\n"
TAKEN = {
    "clean": LONG,
    "windows": LONG.replace("\n", "\r\n") + "\r\n",
    "tabs": LONG.replace(",", "\t"),
    "title": "Größe, 2020\n\n# by me\n" + LONG,
    "no header": LONG[4:],
    "gaps": LONG + "60,\n61,NA\nNaN,1\n63,2",
    "a code": LONG + "60,-200\n61,-200\n",
    "a total": "x,y\n" + "1,2.5\n3,1\n" * 30 + "120,105\n",
}
PASSED_ON = {
    "a blank line": LONG + "\n60,1\n",
    "an empty row": LONG + ",\n60,1\n",
    "a footnote": LONG + "Source: me\n",
    "a short row": LONG + "60\n61,1\n",
    "a stray cell": LONG + "60,1.2.3\n",
    "overflow": LONG + "60,1e999\n",
    "row names": "x,y\n" + "".join(f'"{k}",{row}\n' for k, row in enumerate(ROWS)),
}


@pytest.mark.parametrize("name", TAKEN | PASSED_ON)
@pytest.mark.filterwarnings("ignore:.*(left out|missing value)")
def test_both_readers_agree(name, monkeypatch):
    content = (TAKEN | PASSED_ON)[name].encode()
    general = sl.read_table(io.BytesIO(content), [1, 2])
    monkeypatch.setattr(plain, "HEAD_BYTES", 150)
    assert isinstance(open_table(content, Reading()), plain.PlainTable) == (name in TAKEN)
    quick = sl.read_table(io.BytesIO(content), [1, 2])
    pd.testing.assert_frame_equal(quick, general, check_exact=True)
    assert quick.attrs == general.attrs


def test_thousands_marks_below_the_head_are_still_asked_about(monkeypatch):
    monkeypatch.setattr(plain, "HEAD_BYTES", 150)
    with pytest.raises(sl.InputError, match="ambiguous"):
        read("x;y\n" + "1;963\n" * 60 + "2;1.120\n")


@pytest.mark.parametrize("row", ["1,2,3\n", "a,2,3\n"])
def test_too_many_cells_are_refused_before_they_are_split(row, monkeypatch):
    monkeypatch.setattr(grid, "MAX_CELLS", 100_000)
    split, padded = [], grid.padded
    monkeypatch.setattr(
        "smootherlab.tables.text.padded", lambda *a: split.append(len(a[0])) or padded(*a)
    )
    with pytest.raises(sl.InputError, match="more than 100,000 cells"):
        read("w,x,y\n" + row * 34_000)
    assert max(split) < 20_000
