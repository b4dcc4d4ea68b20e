"""No row is lost to a guess, and where two readings are likely the reader asks."""

import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tables_support import read, workbook

import smootherlab as sl
from smootherlab.tables.options import OptionNeeded

LEVELS = [
    ["None", "Light", "Heavy"],
    ["NA", "EU", "APAC"],
    ["Poor", "Average", "Good"],
    ["Total", "Partial", "Nil"],
    ["Min", "Median", "Max"],
    ["Yes", "No", "Unknown"],
    ["All", "Some", "Above average"],
    ["#FF0000", "@ann", "!Kung"],
    ["1", "2", "3+"],
    ["+", "-", "?!"],
    ["1", "2", "3", "4", "5", "6+"],
    ["2-door", "4-door", "5-door"],
    ["Null", "N/A", "Sham"],
    ["AA", "Aa", "aa"],
    ["# of cars", "% change", "// a"],
    ["ns", "*", "**", "***"],
    ["*", "**", "***"],
]


def csv(*columns, names="x,y"):
    return "\n".join([names, *(",".join(map(str, row)) for row in zip(*columns, strict=True))])


@pytest.mark.parametrize("levels", LEVELS, ids=" ".join)
def test_any_word_is_a_level(levels):
    rng = np.random.default_rng(0)
    group, x, y = rng.choice(levels, 120), *rng.normal(50, 1, (2, 120)).round(1)
    text = csv(group, x, y, names="group,x,y")
    assert read(text).y.tolist() == y.tolist()
    frame = sl.read_table(io.StringIO(text), ["group", "y"])
    assert frame.group.tolist() == group.tolist()
    assert sl.read_table(io.StringIO(text)).group.tolist() == group.tolist()


@settings(max_examples=120)
@given(
    st.lists(
        st.tuples(
            st.sampled_from(["Poor", "Average", "None", "Max", "Count", "a b"]),
            st.integers(0, 40),
            st.sampled_from([1.5, 2.25, 7, 30, "", "NA"]),
            st.sampled_from([3, 4.5, "", "pending", "<0.5"]),
        ),
        min_size=2,
        max_size=8,
    ),
    st.permutations(range(4)),
)
def test_a_row_is_left_out_only_for_its_chosen_cells(rows, order):
    rows = [*rows, ("Good", 41, 8.75, 9), *rows[::-1]]
    names = np.array(["group", "x", "y", "other"])[order]
    data = read(csv(*([row[k] for row in rows] for k in order), names=",".join(names)))
    assert np.c_[data.x, data.y].tolist() == [[x, y] for _, x, y, _ in rows if y not in ("", "NA")]


@pytest.mark.parametrize(
    "text",
    [
        "a,b,c,x,y\n1,2,3,1,5\n4,5,6,2,7\nabsent,absent,absent,3,4",
        "who,swim,run,y\na,1,2,5\nb,4,5,7\nc,DNF,DNF,4",
        "x,y,z\n1,5,8\n\n2,7,open\n3,4,late",
        "x,dose,y\n1,10,5\n2,20,7\n3,Max,4",
        "x,z,dose,y\n1,2,10,5\n2,3,20,7\nMean,late,late,4",
        "who,x,z,y\na,1,2,5\n#1 Dad,NA,,7\nc,3,4,4",
        "who,x,y,z\na,1,5,2\nb,2,7,1\nc,late,4",
        "who,x,y,z\na,1,5,2\nb,2,7,1\nBank of New York,3,4",
        "# station A\nx,y\n1,5\n2,7\n# station B\nx,y\n3,4",
        "@time,x,y\n7,1,5\n8,2,7\n9,3,4",
        "# by hand\nwho,x,y\na,1,5\n# b,9,9\n#2,2,7\nd,3,4",
    ],
)
def test_marks_and_words_in_other_columns_cost_no_row(text):
    assert sl.read_table(io.StringIO(text), "y").y.tolist() == [5, 7, 4]


def test_accounts_write_zero_as_a_dash():
    assert read("x,y\n1,$5\n2, $-  \n3,- $\n4,$7").y.tolist() == [5, 0, 0, 7]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('who,x,y\nAnn,1,2\n",2,3\n",3,5\nBob,4,4', "quotation mark on line 3"),
        ("x,y\nJan-01,1\nJan-02,2\nJan-03,4", "'Jan-01' on line 2 may end in a day"),
        ("x,y\n1-Jan,1\n2-Jan,2\n3-Jan,4", "'1-Jan' on line 2"),
        (csv(range(30), [*np.arange(27) + 20.5, -1, -1, -1]), "set missing to -1"),
        (csv(range(30), [1, 2, 3, 4, "refused"] * 6), "set missing"),
        (csv([f"2020-{k:02}" for k in range(1, 15)], range(14)), "'2020-13' on line 14 may end"),
        (csv(range(33), [*range(-15_000, 15_000, 1000), *[-9999] * 3]), "set missing to -9999"),
    ],
    ids=["ditto marks", "Jan-01", "1-Jan", "-1", "refused", "weeks", "a code within the range"],
)
def test_what_may_be_read_in_two_ways_is_quoted(text, cause):
    with pytest.raises(sl.InputError, match=cause):
        read(text)


def test_two_words_beside_a_gap_are_asked_about_as_y():
    assert read("x,y\n1,yes\n2,NA\n3,no\n4,n/a").y.tolist() == [1, 0]
    assert read("x,y\n1,None\n2,Some\n3,None").y.tolist() == [0, 1, 0]
    text = "x,y\n1,alive\n2,NA\n3,dead\n4,dead"
    with pytest.raises(OptionNeeded) as asked:
        read(text)
    assert list(asked.value.answers.values()) == [("missing", "NA")]
    assert read(text, missing=("NA",)).y.tolist() == [0, 1, 1]


ROWS = "who,x,y\na,1,10\nb,2,25\nc,4,31\nd,5,44\n"


@pytest.mark.parametrize(
    ("foot", "kept"),
    [
        ("Total,12,110", False),
        ("Total,,500", False),
        ("Average,3,27.5", False),
        ("SD,1.83,14.11", False),
        (",12,110", False),
        (",,110", False),
        ("Max,5,44.0\nMin,1,10", False),
        ("N,4,4\nMean,3,27.5", False),
        ("Sum,7,52", True),
        ("Max,5,30", True),
        ("Mean,3,30", True),
        ("Average,7,52", True),
        ("Total Eclipse,7,52", True),
        ("Count,7,52", True),
        (",7,52", True),
    ],
)
def test_a_last_row_goes_only_if_it_is_plainly_a_total(foot, kept):
    data = read(ROWS + foot, ["x"])
    assert len(data.y) == 4 + kept and list(data.skipped) == ["totals of other rows"] * (not kept)


@pytest.mark.parametrize("foot", ["Max,5,44", "Total,3.1,28", "Mean,3,27.5\nSEM,0.9,7.1"])
def test_a_last_row_that_may_be_a_summary_is_asked_about_and_both_answers_hold(foot):
    with pytest.raises(OptionNeeded, match=r"'(Max|Total|SEM)' on line . may be") as asked:
        read(f"A title\n{ROWS}{foot}\nSource: us")
    answers = (dict([answer]) for answer in asked.value.answers.values())
    summary, data = (read(f"A title\n{ROWS}{foot}\nSource: us", **answer) for answer in answers)
    assert summary.y.tolist() == [10, 25, 31, 44] and len(data.y) == 5 and not data.left_out


@pytest.mark.parametrize("foot", ["Overall,12,110,9.2", "UK,12,110,", ",12,110,9.2"])
def test_a_total_needs_no_known_word_and_may_hold_a_rate(foot):
    rows = "who,x,y,rate\na,1,10,10\nb,2,25,12.5\nc,4,31,7.8\nd,5,44,8.8\n"
    assert read(rows + foot).y.tolist() == [10, 25, 31, 44]
    assert read(rows + foot.replace("110", "140")).y.tolist() == [10, 25, 31, 44, 140]


@pytest.mark.parametrize("foot", ["Max,100,100", "Max Weber,100,100\nMin Lee,62,55\nZoe,70,71"])
def test_people_named_max_and_min_are_not_dropped_unasked(foot):
    text = f"name,x,y\nAnn,62,55\nBen,100,80\nEva,70,100\nJon,85,84\n{foot}"
    with pytest.raises(OptionNeeded, match="on line 6 may be") as asked:
        read(text)
    assert len(read(text, **dict([asked.value.answers["It is data"]])).y) == text.count("\n")


@pytest.mark.parametrize(
    "text",
    [
        "who,x,y,pop\na,1,1,9.1\nb,1,1,11.7\nc,2,1,19.6\nd,1,2,5.9\nFrance,5,5,68.2",
        "who,x,y\na,10.5,22.1\nb,12.5,31.2\nc,13.1,18.4\nd,15.7,25.3\nMax,15.7,31.2\nRange,5,13",
    ],
)
def test_what_adds_up_and_may_be_chance_is_asked_about(text):
    with pytest.raises(OptionNeeded, match="on line 6 may be a summary"):
        read(text)


@pytest.mark.parametrize(
    "text", ["# Raw\nx,y\n1,5\n2,7\n\n# Means\nx,y\n1.5,6", "x,y\n\n1,5\n\n2,7\n\na,b\n\n9,9"]
)
def test_a_second_table_after_a_blank_line_is_left_out(text):
    assert read(text).y.tolist() == [5, 7]


def test_names_that_do_not_line_up_stay_single_words():
    text = "   STEP  TEMP PRESSURE\n  1  20.5  101.2\n  2  21.5  101.9\n  3  22.1  100.2"
    assert list(sl.read_table(io.StringIO(text))) == ["STEP", "TEMP", "PRESSURE"]


def test_a_row_of_words_does_not_end_a_double_spaced_table():
    data = read("who,x,y\n\na,1,5\n\nb,DNS,DNF\n\nc,2,7\n\nd,3,4\n\ne,4,4\n")
    assert data.y.tolist() == [5, 7, 4, 4] and data.left_out == (5,)


@pytest.mark.parametrize("codes", [(-9999, -9998), (998, 999), (-98, -99), (-8, -9), (9997, 9999)])
def test_each_of_two_codes_is_asked_about(codes):
    text, missing = csv(range(72), [*range(18, 78), *codes * 6]), ()
    for _ in codes:
        with pytest.raises(OptionNeeded, match="code for a missing value") as asked:
            read(text, missing=missing)
        missing += (next(iter(asked.value.answers.values()))[1],)
    assert read(text, missing=missing).y.tolist() == list(range(18, 78))


@pytest.mark.parametrize(("start", "every"), [("2024-03-01", "D"), ("2021-03-01", "MS")])
@pytest.mark.parametrize("count", [20, 90])
def test_dates_that_may_start_with_a_short_year_are_asked_about(start, every, count):
    days = pd.date_range(start, periods=count, freq=every)
    expected = (days - pd.Timestamp(0)).days.tolist()
    text = csv(days.strftime("%y-%m-%d"), range(count))
    with pytest.raises(OptionNeeded, match="may start with its year") as asked:
        read(text)
    data = read(text, **dict([asked.value.answers["Year first"]]))
    assert data.x[:, 0].tolist() == expected and "day-first" not in " ".join(data.notes)
    assert read(csv(days.strftime("%d.%m.%y"), range(count))).x[:, 0].tolist() == expected


@pytest.mark.parametrize("day", ["01/01/", "31/12/", "30/06/", "01.07."])
def test_a_yearly_series_with_short_years_needs_no_question(day):
    data = read(csv([f"{day}{year}" for year in range(15, 25)], range(10)))
    assert set(np.diff(data.x[:, 0])) == {365, 366}


@pytest.mark.parametrize(
    "names", [["2010", "2020"], ["2023", "2022"], ["0h", "24h"], ["1/22/20", "1/23/20"]]
)
def test_names_may_be_years_dates_or_times(names):
    frame = sl.read_table(io.StringIO(f"who,{','.join(names)}\na,3.1,4\nb,5.5,6\nc,1,2"))
    assert list(frame) == ["who", *names] and len(frame) == 3
    assert len(sl.read_table(io.StringIO("a,1850,2100\nb,1100,1400\nc,600,750"))) == 3


def test_an_unreadable_first_value_is_no_name():
    assert list(sl.read_table(io.StringIO("id,lead\nS1,BDL\nS2,3.1\nS3,4.5\nS4,1"))) == [
        "id",
        "lead",
    ]


@pytest.mark.parametrize("index", [False, True])
def test_a_printed_frame_keeps_its_names_of_two_words(index):
    frame = pd.DataFrame({"Year": range(2000, 2006), "Air temp": np.arange(6) + 0.5, "Wind": 3.5})
    found = sl.read_table(io.StringIO(frame.to_string(index=index)), list(frame))
    assert found.to_dict("list") == frame.to_dict("list")


def test_a_query_is_matched_to_x_by_its_names_and_words():
    x = pd.DataFrame({"x": np.arange(6.0), "w": [1.0, 0, 4, 2, 2, 7]})
    assert sl.predict("ols", x, 2 * x.x, pd.Series({"w": 0, "x": 9})) == pytest.approx([18])
    with pytest.raises(sl.InputError, match="text in x, but numbers in x_query"):
        sl.predict("ols", x.assign(w=list("ABCABC")), x.x, x[:2])


def test_a_name_like_max_hides_no_total_and_a_last_name_is_no_footnote():
    assert read(ROWS.replace("b,", "Max,") + "Mean,3,27.5").y.tolist() == [10, 25, 31, 44]
    assert read(ROWS + "e,,").left_out == (6,)


def test_recurring_subtotals_go_only_if_they_add_up():
    text = "g,x,y\na,1,5\na,2,6\nSubtotal,3,11\nb,4,7\nb,5,9\nSubtotal,9,{}"
    assert len(read(text.format(16)).y) == 4
    assert len(read(text.replace("Subtotal,9", "Subtotal,6").format(3)).y) == 6
    assert len(read("year,x,y\n1,1,5\n2,2,6\nTotal,3,11\n3,4,7\n4,5,9\n5,1,1\n6,2,2").y) == 6
    assert len(read("x,y\n1,2\n2,4\n3,6\n4,8\n10,20").y) == 5


@pytest.mark.parametrize("form", ["{}-{:02}", "{}/{:02}", "{}–{:02}"])
@pytest.mark.parametrize("years", [range(2000, 2024), range(2001, 2010), range(1995, 2003)])
def test_seasons_are_their_first_years(form, years):
    data = read(csv([form.format(year, (year + 1) % 100) for year in years], years))
    assert data.x[:, 0].tolist() == list(years)
    assert read(csv([f"2004-{month:02}" for month in range(1, 13)], range(12))).x_dates == (True,)


@pytest.mark.parametrize(
    ("cells", "form", "expected"),
    [
        ([0.12, 0.6, "50%", "2 %"], "0%", [0.12, 0.6, 0.5, 0.02]),
        ([1.2, "50%", "7%", "150%"], "0.0%", [1.2, 0.5, 0.07, 1.5]),
        ([12, 60, "50%", "2%"], '0"%"', [12, 60, 50, 2]),
    ],
)
def test_a_workbooks_percentages_share_one_scale(cells, form, expected):
    def formatted(book):
        for (cell,) in book["a"]["B2:B5"]:
            cell.number_format = form

    content = workbook(formatted, a=[["x", "y"], *enumerate(cells)])
    assert read(content).y.tolist() == pytest.approx(expected)


READINGS = csv(range(10), (50 + 1.7 * np.arange(10)).round(1))


@pytest.mark.parametrize("code", ["-9999", "-200", "-9", "999", "9.96921e36", "-999.25", "8888"])
def test_a_likely_code_is_asked_about_and_both_answers_hold(code):
    text = f"{READINGS}\n10,{code}\n11,{code}"
    with pytest.raises(OptionNeeded, match="on lines 12 and 13") as asked:
        read(text)
    missing, keep = (read(text, **{k: (value,)}) for k, value in asked.value.answers.values())
    assert missing.left_out == (12, 13) and keep.y[-2:].tolist() == [float(code)] * 2
    with pytest.raises(sl.InputError, match="set keep"):
        sl.read_table(io.StringIO(text))
    assert len(sl.read_table(io.StringIO(text), keep=float(code))) == 12


@pytest.mark.parametrize(
    "values",
    [
        [27, 47, 27, 97, 97, 997],
        [1000, 1000, 1015, 999, 1012],
        [2, 0, 1, 98, 97, 97, 98],
        [9, 19, 19, 29, 49, 99, 99],
        [0, 0, *range(50, 60)],
        [*range(10), 500],
        [-1, -1, *range(9)],
    ],
)
def test_ordinary_far_values_stop_nothing(values):
    assert read(csv(range(len(values)), values)).y.tolist() == values


@pytest.mark.parametrize(
    "above",
    [
        "Notes on a run\n  30 readings\nCurve: flat\n  top = 30 50 4.1\n\nData: y x\n",
        '@ title "A run"\n@TYPE xy\n@ s0 legend\n',
    ],
)
def test_prose_and_plot_settings_are_no_part_of_the_table(above):
    frame = sl.read_table(io.StringIO(above + "".join(f" {k}.5  {k * k}\n" for k in range(9))))
    assert frame.to_dict("list") == {
        "column 1": [k + 0.5 for k in range(9)],
        "column 2": [k * k for k in range(9)],
    }


@pytest.mark.parametrize(
    "text",
    [
        "x,y\n",
        "a\n1\n2",
        "x,y\n1,2\n2,1,120\n3,4",
        "x,y\n1,2,5\n2,3,5",
        "1,2\n3,4",
        "Dear Ann,\nhello",
    ],
)
def test_a_refusal_about_layout_offers_lines(text):
    with pytest.raises(OptionNeeded, match="set lines"):
        read(text, *(("x",), "y") if text[0] == "1" else (None, None))


def test_gaps_in_x_and_categories_lose_no_row():
    text = "shop,x,y\n7,1,2\n9,,3\n,3,4\n10,4,\n7,NA,yes\n10,6,8"
    options = {"label": "y", "categories": "shop", "missing": "yes"}
    with pytest.warns(UserWarning, match="lines 5 and 6"):
        frame = sl.read_table(io.StringIO(text), **options)
    assert frame.y.tolist() == [2, 3, 4, 8] and frame.x.isna().tolist() == [0, 1, 0, 0]
    assert frame.shop.cat.categories.tolist() == ["7", "9", "10"] and pd.isna(frame.shop[4])


def test_series_are_paired_by_their_index():
    x = pd.Series(np.arange(6.0), index=list("abcdef"))
    np.testing.assert_allclose(sl.predict("ols", x, (2 * x).iloc[::-1]), 2 * x, atol=1e-9)
    np.testing.assert_allclose(
        sl.predict("ols", x, (2 * x).reset_index(drop=True)), 2 * x, atol=1e-9
    )
    with pytest.warns(UserWarning, match="numbered afresh"):
        sl.predict("ols", x.reset_index(drop=True), x.reset_index(drop=True)[::-1])
    with pytest.raises(sl.InputError, match="different indexes"):
        sl.predict("ols", x[:5], x[1:])
