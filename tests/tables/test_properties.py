"""Whatever the habits of the writer, a table reads back exactly or is called ambiguous."""

import csv
import io
from contextlib import suppress
from datetime import date

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from tables_support import read, workbook

import smootherlab as sl
from smootherlab.tables.options import OptionNeeded

many = settings(max_examples=50)
floats = st.floats(allow_nan=False, allow_infinity=False)
remarks = st.text('ab ,;|\t"\n=é', max_size=8)


def written(rows, separator, ending="\n", quoting=csv.QUOTE_MINIMAL):
    writer = csv.writer(file := io.StringIO(), delimiter=separator, quoting=quoting)
    writer.writerows(rows)
    return file.getvalue().replace("\r\n", ending)


def numbers_in(rows):
    """Any of them may look like a missing code."""
    return tuple(cell for row in rows for cell in row if isinstance(cell, int | float))


@many
@given(
    st.lists(st.tuples(floats, st.none() | floats, remarks), min_size=1, max_size=4),
    st.sampled_from(",;\t|"),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    st.sampled_from([[], [["A title"]], [["Made by", "me"], []]]),
)
def test_floats_read_back_to_the_last_bit(rows, separator, ending, quoting, encoding, title):
    rows = [(0.5, -0.25, ""), *rows]
    text = written([*title, ["X ", "y", "remark"], *rows], separator, ending, quoting)
    data = read(text.encode(encoding), keep=numbers_in(rows))
    complete = [[x, y] for x, y, _ in rows if y is not None]
    assert np.c_[data.x, data.y].tolist() == complete
    assert len(data.left_out) == len(rows) - len(complete)


@many
@given(
    st.lists(st.integers(-(10**10), 10**10), min_size=1, max_size=4),
    st.sampled_from([0, 1, 2, 4]),
    st.sampled_from([(",", ".", "\t"), (",", ".", ","), (".", ",", ";"), (".", ",", "\t"),
                     ("\u202f", ",", ";"), ("'", ".", ";"), ("", ",", ","), (" ", ".", ",")]),
    st.sampled_from(["{}", "{} €", "${}", "{}%"]),
)  # fmt: skip
def test_local_numbers_are_right_or_called_ambiguous_or_noted(wholes, places, habits, dress):
    group, mark, separator = habits
    values = [whole / 10**places for whole in wholes]
    marks = str.maketrans({",": group, ".": mark})
    cells = [dress.format(f"{value:,.{places}f}".translate(marks)) for value in values]
    text = written([["x", "y"], *enumerate(cells)], separator)
    assert read(text, decimal=mark, keep=tuple(values)).y.tolist() == values
    # Left to itself, a lone 1.234 among tabs is a decimal number, as most programs write it.
    if (places, group, separator) != (0, ".", "\t"):
        with suppress(OptionNeeded):
            assert read(text).y.tolist() == values


@many
@given(
    st.lists(st.dates(date(1900, 1, 1), date(2099, 1, 1)), min_size=1, max_size=5),
    st.sampled_from(["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d %b %Y", "%B %d, %Y"]),
)
def test_dates_are_right_or_truly_ambiguous(dates, form):
    text = written([["x", "y"], *([day.strftime(form), 1] for day in dates)], ",")
    try:
        assert read(text).x[:, 0].tolist() == [(day - date(1970, 1, 1)).days for day in dates]
    except OptionNeeded:
        assert "/" in form and all(day.day <= 12 for day in dates)


@given(st.lists(st.tuples(st.integers(-99, 99), st.integers(-999, 999)), min_size=1, max_size=4))
def test_a_workbook_equals_its_csv(rows):
    rows = [["x", "y"], *([x, y / 8] for x, y in rows)]
    ours, theirs = (
        read(content, keep=numbers_in(rows)) for content in (workbook(a=rows), written(rows, ","))
    )
    assert (
        np.c_[ours.x, ours.y, ours.rows].tolist() == np.c_[theirs.x, theirs.y, theirs.rows].tolist()
    )


@many
@given(
    st.lists(
        st.tuples(
            st.sampled_from(["Poor", "Good", "Max", "a b", "St. John's", "x;y"]),
            st.integers(-99, 2000),
            st.integers(0, 9999).map(lambda cents: cents / 100),
        ),
        min_size=1,
        max_size=12,
    ),
    st.permutations(range(3)),
    st.sampled_from(",;\t|"),
)
def test_no_row_of_a_clean_table_is_skipped(rows, order, separator):
    lines = [[row[place] for place in order] for row in [("name", "x", "y"), *rows]]
    data = read(written(lines, separator), keep=numbers_in(rows))
    assert np.c_[data.x, data.y].tolist() == [[x, y] for _, x, y in rows] and not data.skipped


pieces = st.sampled_from(
    [*'0123456789,;.\t "\n\n-e:/()%#|x\0²٣', "2020-01-", "sep=", "---", "total"]
)


@settings(max_examples=120)
@given(st.binary(max_size=40) | st.lists(pieces, max_size=40).map("".join).map(str.encode))
def test_any_bytes_give_finite_numbers_or_an_input_error(content):
    with suppress(sl.InputError):
        sl.read_table(io.BytesIO(content))
        data = read(content, [1], 2)
        assert np.isfinite(data.x).all() and np.isfinite(data.y).all()


@given(st.data())
def test_a_damaged_workbook_gives_its_numbers_or_an_input_error(data):
    content = bytearray(workbook(a=[["x", "y"], [1, 2], [3, 4]]))
    content[data.draw(st.integers(4, 4000))] ^= data.draw(st.integers(1, 255))
    with suppress(sl.InputError):
        assert read(bytes(content)).y.tolist() == [2, 4]
