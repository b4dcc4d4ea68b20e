import csv
import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from smootherlab.reports.csv import to_csv


def cells(content, separator=","):
    text = io.StringIO(content.decode("utf-8-sig"), newline="")
    return list(csv.reader(text, delimiter=separator))


@pytest.mark.parametrize("text", ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1+1", "＝1+1"])
def test_formulas_in_headers_and_cells_become_text(text):
    frame = pd.DataFrame({text: [text], "kind": pd.Categorical([text])})
    assert cells(to_csv(frame)) == [[f"'{text}", "kind"], [f"'{text}", f"'{text}"]]
    assert frame.iloc[0, 0] == frame.columns[0] == text


def test_numbers_stay_numbers_to_the_last_digit():
    frame = pd.DataFrame({-0.5: [-1 / 3, np.nan], "mixed": [-2, "-1e-3"]})
    assert to_csv(frame) == f"-0.5,mixed\n{-1 / 3!r},-2\n,-1e-3\n".encode()


def test_text_beyond_ascii_is_marked_as_utf8():
    assert to_csv(pd.DataFrame({"ŷ": [1]})) == b"\xef\xbb\xbf" + "ŷ\n1\n".encode()


@given(st.text('=+-@;,"\t\r\n a', min_size=1), st.sampled_from(",;\t"))
def test_no_cell_starts_a_formula_whatever_separator_opens_the_file(text, separator):
    for row in cells(to_csv(pd.DataFrame({text: [text]})), separator):
        assert not any(cell.lstrip().startswith(tuple("=+-@")) for cell in row)
