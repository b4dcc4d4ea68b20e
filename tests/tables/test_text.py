"""Text files as people save them give the numbers of the clean file, or a message."""

import gzip
import io
from datetime import datetime
from itertools import product

import numpy as np
import pandas as pd
import pytest
from tables_support import read

import smootherlab as sl
from smootherlab.tables import grid
from smootherlab.tables.samples import SAMPLES

CLEAN = "x,y\n1,1200.5\n2,-3.25\n3,40\n"
X, Y = [1, 2, 3], [1200.5, -3.25, 40]
SAME = {
    "windows": CLEAN.replace("\n", "\r\n"),
    "doubled returns": CLEAN.replace("\n", "\r\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "utf-8 mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "utf-16 unmarked": CLEAN.encode("utf-16-be"),
    "german": "x;y\n1;1.200,5\n2;-3,25\n3;40\n",
    "french": "x;y\n1;1\xa0200,5\n2;-3,25\n3;40\n".encode("cp1252"),
    "swiss": "x;y\n1;1’200.5\n2;−3.25\n3;40\n",
    "quoted commas": 'x,y\n1,"1200,5"\n2,"-3,25"\n3,40\n',
    "accounts": 'x,y\n1," $1,200.50 "\n2,$ (3.25)\n3,40.00\n',
    "euros": "x;y\n1;1.200,50 €\n2;3,25- €\n3;40 €\n",
    "percent": "x,y\n1,1200.5%\n2,(3.25%)\n3,40 %\n",
    "typed both ways": "x;y\n1;1200,5\n2;-3.25\n3;40\n",
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "title": "Trial 7, run 2\n\n" + CLEAN,
    "date as title": "2024-01-05\n" + CLEAN,
    "metadata": "Station,12\nUnit,mm\nLat,1.5\nLon,2.5\nExported,2024-01-05\n" + CLEAN,
    "units row": CLEAN.replace("y\n", "y\n(s),mm\n"),
    "unknown units row": CLEAN.replace("y\n", "y\nfurlongs,widgets\n"),
    "group row": "Inputs,Outputs\n" + CLEAN,
    "blank rows": CLEAN.replace("\n", "\n,\n\n"),
    "total": CLEAN + "Total,1237.25\n",
    "labelled total": "who,x,y\na,1,1200.5\nb,2,-3.25\nc,3,40\nTotal:,6,1237.25\nMean,2,412\n",
    "footnotes": CLEAN + "\nSource: the office, 2020, table 4\n* provisional\n",
    "second table": CLEAN + "\nSummary\nheight,weight\n170,60\n",
    "long footnote": CLEAN + "Exported 2024-01-01 by me, page 1, 2",
    "numbers as title": "Run,12,2024-01-01\nid,x,y\na,1,1200.5\nb,2,-3.25\nc,3,40\n",
    "subtotals": "g,x,y\na,1,1200.5\na,2,-3.25\na Total,3,1197.25\nb,3,40\nb Total,3,40\n"
    "Total of all,6,1237.25\n",
    "a person named Max": "who,x,y\nAnn,1,1200.5\nBob,2,-3.25\nMax,3,40\n",
    "extremes": "who,x,y\na,1,1200.5\nb,2,-3.25\nc,3,40\nMin,1,-3.25\nMax,3,1200.5\n",
    "lines in quotes": "".join(f'"{line}"\n' for line in CLEAN.split()),
    "remark at the side": CLEAN.replace("3.25", "3.25,check this"),
    "aligned": "x (s)  y (m)\n1  1200.5\n2   -3.25\n3      40\n",
    "joined files": "x,y\n1,1200.5\nx,y\n2,-3.25\n3,40\n",
    "names": CLEAN.replace("x,y", ' X ,"Y (kg)"'),
    "pandas index": ",x,y\n0,1,1200.5\n1,2,-3.25\n2,3,40\n",
    "R row names": '"x" "y"\n"1" 1 1200.5\n"2" 2 -3.25\n"3" 3 40\n',
    "R row names in words": "x\ty\nAnn\t1\t1200.5\nBob\t2\t-3.25\nCy\t3\t40\n",
    "comments": "% 3 runs, 2020\n" + CLEAN.replace("3.25", "3.25 # odd\n#9,9\n# new lamp, 4 W"),
    "printed frame": "   x       y\n0  1  1200.5\n1  2   -3.25\n2  3      40\n",
    "row numbers under #": "#,x,y\n1,1,1200.5\n2,2,-3.25\n3,3,40\n",
    "lists in a cell": "x,y,tags\n1,1200.5,10|20|30|40\n2,-3.25,10|20|30|40\n3,40,10|20|30|40\n",
    "open quote in a title": 'The "big run\n' + CLEAN.replace(",", " "),
    "numpy": "# x y\n1.0e+00 1.2005e+03\n2.0e+00 -3.25e+00\n3.0e+00 4.0e+01\n",
    "markdown": "```\n| x | y |\n|---|--:|\n| 1 | 1200.5 |\n| 2 | -3.25 |\n| 3 | 40 |\n```\n",
    "free text": 'x,y,note\n1,1200.5,a; b 100 200\n2,-3.25,"c,\nd"\n3,40,5" nail; 7\n',
}


@pytest.mark.parametrize("name", SAME)
def test_a_file_as_saved_equals_the_clean_one(name):
    data = read(SAME[name])
    assert (data.x[:, 0].tolist(), data.y.tolist(), data.left_out) == (X, Y, ())


@pytest.mark.parametrize(
    "name", ["title", "units row", "total", "footnotes", "second table", "joined files", "german"]
)
def test_whatever_is_skipped_or_decided_is_said(name):
    assert read(SAME[name]).notes and not read(CLEAN).notes


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16-le", "utf-16-be"])
def test_names_survive_their_encoding(encoding):
    for name, cell in product(["y", "Größe °C", "année"], ["€{}", "£{}", "{}°", "{} µm"]):
        text = f"x,{name}\n" + "".join(f"{k},{cell.format(7 * k)}\n" for k in range(3))
        data = read(text.encode(encoding), y=name.lower())
        assert (data.y_name, data.y.tolist()) == (name, [0, 7, 14])


@pytest.mark.parametrize("word", ["", "NA", "n/a", "NaN", "null", "-", ".", "?", "#DIV/0!", "inf"])
@pytest.mark.parametrize("line", [2, 3, 5])
def test_missing_rows_are_left_out_and_named(word, line):
    rows = CLEAN.splitlines()
    rows.insert(line - 1, f"9,{word}")
    data = read("\n".join(rows))
    assert (data.y.tolist(), data.left_out) == (Y, (line,))
    assert data.rows.tolist() == [k for k in range(2, 6) if k != line]
    assert data.notes == (f"1 row was left out for missing values: line {line}.",)


@pytest.mark.parametrize("cell", ["about 5", "<0.5", "12 kg", "1.2.3", "10²", "5-7"])
def test_a_stray_cell_is_quoted_and_never_guessed(cell):
    data = read(CLEAN.replace("y\n", f"y\n9,{cell}\n"))
    assert data.y.tolist() == Y and f"'{cell}' on line 2" in data.notes[0]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('x,y\n1,"1,120"\n2,963', [1120, 963]),
        ("x,y\n1,1.120\n2,963", [1.12, 963]),
        ("x;y\n1;1,120\n2;2,345", [1.12, 2.345]),
        ("x\ty\n1\t1.120\n2\t2.345", [1.12, 2.345]),
        ("x\ty\n0.5\t1,120\n2\t963", [1120, 963]),
        ("x\ty\n0,5\t1,120\n2\t963", [1.12, 963]),
        ("x;y\n0,5;1.120\n2;963", [1120, 963]),
        ("x\ty\n1\t1,120\n2\t12,34,567", [1120, 1234567]),
        ("x\ty\n1\t1,120\n2\t0,125", [1.12, 0.125]),
    ],
)
def test_the_whole_file_decides_the_decimal_mark(text, expected):
    assert read(text).y.tolist() == expected


@pytest.mark.parametrize(
    ("text", "mark"), [("x\ty\n1\t1,120\n2\t5", ","), ("x;y\n1;1.120\n2;5", ".")]
)
def test_an_open_decimal_mark_is_asked_for(text, mark):
    with pytest.raises(sl.InputError, match=rf"ambiguous: '1\{mark}120' on line 2.*Set decimal"):
        read(text)
    assert read(text, decimal=mark).y[0] == 1.12
    assert read(text, decimal=".,".replace(mark, "")).y[0] == 1120


def days(*parts):
    return (datetime(*parts) - datetime(1970, 1, 1)).total_seconds() / 86400


def test_a_month_as_the_decimals_of_its_year():
    months = [(year, month) for year in (1871, 1872) for month in range(1, 13)]
    data = read("x,y\n" + "".join(f"{year + month / 100:g},1\n" for year, month in months))
    assert data.x[:, 0].tolist() == [days(year, month, 1) for year, month in months]
    for others in ([1871, 1871.12, 1872.05], [1871.04, 1871.12, 1872.21], [2000.01, 2000.12]):
        assert read("x,y\n" + "".join(f"{x},1\n" for x in others)).x[:, 0].tolist() == others


@pytest.mark.parametrize(
    ("written", "moment"),
    [
        *(
            (text, (2020, 2, 1))
            for text in [
                "2020-02-01",
                "2020/2/1",
                "01.02.2020",
                "1 Feb 2020",
                "01-FEB-20",
                "February 1st, 2020",
                "Sat, 1 Feb 2020",
                "1. Februar 2020",
                "2020-02",
                "Feb-20",
                "2/2020",
                "2020年2月1日",
                "20200201",
            ]
        ),
        ("2020 Q2", (2020, 4, 1)),
        ("2020-02-01T13:30:00+01:00", (2020, 2, 1, 12, 30)),
        ("2020/02/01 13:30 -0130", (2020, 2, 1, 15)),
        ("2/13/2020 12:15 AM", (2020, 2, 13, 0, 15)),
        ("13/2/2020 1:15:30 pm", (2020, 2, 13, 13, 15, 30)),
    ],
)
def test_dates(written, moment):
    data = read(f"x;y\n{written};1\n")
    assert data.x_dates == (True,) and data.x[0, 0] == pytest.approx(days(*moment), abs=1e-9)


def test_the_order_of_dates_comes_from_the_file_or_is_asked_for():
    text = "x,y\n01/02/2020,1\n03/04/2020,2\n"
    with pytest.raises(sl.InputError, match=r"'01/02/2020' on line 2.*Set dates"):
        read(text)
    assert read(text, dates="month-first").x[0, 0] == days(2020, 1, 2)
    assert read(text + "13/04/2020,3").x[0, 0] == days(2020, 2, 1)
    assert read(text + "04/13/2020,3").x[0, 0] == days(2020, 1, 2)
    assert read("x,y,end\n01/02/2020,1,28/02/2020").x[0, 0] == days(2020, 2, 1)
    with pytest.raises(sl.InputError, match="ambiguous"):
        read(text + "13/04/2020,3\n04/13/2020,4")
    dotted = text.replace("/", ".")
    assert read(dotted).x[0, 0] == days(2020, 2, 1)
    assert read(dotted, dates="month-first").x[0, 0] == days(2020, 1, 2)
    assert read(dotted + "04.13.2020,3").x[0, 0] == days(2020, 1, 2)
    assert read("when,x,y\n01/02/2020,1,2").y.tolist() == [2]  # nobody asked for the dates


@pytest.mark.parametrize("name", ["Day", "Order date", "Steps per day", "Sales to date"])
def test_serial_numbers_are_dates_only_under_the_name_of_one(name):
    data = read(f"{name},y\n45292,1\n45293,2\n", [name])
    assert data.x[0, 0] == (45292 if name.startswith("S") else days(2024, 1, 1))


def test_a_level_may_be_typed_in_several_ways():
    text = "x,y\nnorth.,1\nNorth,2\nＮｏｒｔｈ,3\nNorth,3\nSouth,4\nSouth,5"
    assert read(text).x[:, 0].tolist() == [0, 0, 0, 0, 1, 1]
    assert read(text).columns[0].levels == ("North", "South")


def test_times_and_labels():
    data = read("x,group,y\n9:30,Male,Yes\n1:15 PM,female,no\n", ["x", "group"])
    assert data.x.tolist() == [[9.5, 1], [13.25, 0]] and data.y.tolist() == [1, 0]
    data = read("x,y\nOct,1\nFebruary,no\nMay,TRUE")
    assert data.x[:, 0].tolist() == [10, 2, 5] and data.y.tolist() == [1, 0, 1]


def test_without_a_header_no_row_is_lost():
    for text in (CLEAN[4:], "My title\n" + CLEAN[4:]):
        data = read(text, None, None)
        assert (data.x[:, 0].tolist(), data.y.tolist(), data.y_name) == (X, Y, "column 2")
    assert read("0,1\n" + CLEAN[4:], ["0"], "1", header=1).x[:, 0].tolist() == X


def test_numbers_as_names():
    assert read("land,2019,2020\na,1,5\nb,2,6", [2019], "2020").y.tolist() == [5, 6]
    assert read("nm,400,500\n1,2,3\n4,5,6", ["nm"], "500").y.tolist() == [3, 6]


def test_an_unlabelled_total_goes_but_a_category_named_total_stays():
    assert len(read("x,y\n1,5\n2,6\n3,7\n4,9\n10,27").y) == 4
    assert len(read("sex,x,y\nm,1,5\ntotal,1,9\nm,2,6\ntotal,2,11").y) == 4


def test_subtotals_are_known_by_their_sums():
    rows = "a,1.1,2.2|a,2.1,3.2|a,3.3,1|All a,6.5,6.4|b,1.1,2.2|b,2.1,3.2|b,4,4|All b,7.3,9.4"
    text = "g,x,y\n" + rows.replace("|", "\n")
    assert read(text).skipped == {"totals of other rows": [5, 9]}
    assert read(text + "\nAll,13.7,15.8").skipped == {"totals of other rows": [5, 9, 10]}
    assert read("x,y\n1,2\n2,4\n3,6\n4,8\n5,10\n6,12").skipped == {}


LEVELS = "x,y\n" + "".join(f"{k},{50 + 1.7 * k:.1f}\n" for k in range(1, 11))


def test_columns_that_line_up_may_have_blank_cells_and_names_of_two_words():
    text = "city        x     y\nRome      1.5    10\nNew York  2.5    20\nOslo             30\n"
    table = sl.read_table(io.StringIO(text + "Bern      4.5    40"))
    assert table.city.tolist() == ["Rome", "New York", "Oslo", "Bern"]
    assert table.x.fillna(0).tolist() == [1.5, 2.5, 0, 4.5] and table.y.tolist() == [10, 20, 30, 40]


def test_the_lines_that_are_asked_for_are_read():
    text = CLEAN + "\nYearly\nyear,low,high\n2020,1,2\n2021,3,4\n2022,5,6\n"
    assert read(text).y.tolist() == Y and "set lines" in read(text).notes[-1]
    assert read(text, ["year"], "high", lines="8-").y.tolist() == [2, 4, 6]
    assert read(text, lines="2,4").y.tolist() == [1200.5, 40]
    assert sl.read_table(io.StringIO(text), lines=(7, 9)).high.tolist() == [2, 4]
    for lines in ("a-b", "9-3", "50-60"):
        with pytest.raises(sl.InputError, match="lines"):
            read(text, lines=lines)


def test_the_encoding_is_stated_and_can_be_set():
    content = CLEAN.replace("y", "Výška řeky").encode("cp1250")
    assert "read as cp125" in read(content, y=2).notes[0]
    assert read(content, y=2, encoding="cp1250").y_name == "Výška řeky"
    for wrong in ("utf-8", "klingon", "base64"):
        with pytest.raises(sl.InputError, match="Set encoding"):
            read(content, encoding=wrong)


@pytest.mark.parametrize("years", [range(1900, 2025, 5), range(2020, 1940, -5)])
def test_two_digit_years_make_one_unbroken_series(years):
    data = read("x,y\n" + "".join(f"1/15/{year % 100:02},1\n" for year in years))
    assert data.x[:, 0].tolist() == [days(year, 1, 15) for year in years]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        ("x,y\n", "no rows"),
        ("x,y,y\n1,2,3", r"'y \(column 2\)' and 'y \(column 3\)'"),
        ("x,yy\n1,2", "no column 'y'. Did you mean 'yy'"),
        ("x,y\n1,a\n2,b\n3,c", "holds text, such as 'a' on line 2"),
        ("x,y\n1,2 kg\n2,3 kg\n3,500 g\n4,600 g", "in one unit"),
        ("x,y\n1,2020-01-01", "holds dates"),
        ("x,y\n1,\n,2", "No row has"),
        ("x,y\n1,963\n2,1,120\n3,900", "Line 3 has 3 cells"),
        ("x,y\n1,2,5\n2,3,5", "Line 2 has 3 cells"),
        ('x,y,z\n1,2,"a\n2,3,b\n3,4,c\n', "on line 2 is never closed"),
        ("x y z\n1 2 3\n2   4\n3 5 6", "Line 3 has 2 cells.*write NA.*set lines"),
        ("x y\n2020-01-01 10:00 2\n2020-01-02 10:00 3", "Line 2 has 3 cells"),
        ('[{"x": 1, "y": 2}]', "neither a workbook"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1", "damaged"),
        ("Dear Ann,\nthanks for the data, it helps\nBest wishes, Bob", "No column of numbers"),
        ("Dear Sir,\nI paid 20 dollars on 3 May\nand then 30 more on 4 May", "No column of"),
        (b'\x40\0\0\0\0\0\0\0{"w":{"dtype"', "Your checkpoint"),
        (bytes(range(256)), "neither a workbook"),
        (b"%PDF-1.4\n1 0 obj\n2 0 obj", "neither a workbook"),
        (gzip.compress(LEVELS.encode(), mtime=0), "neither a workbook"),
        (pd.DataFrame({"x": X, "y": Y}).to_parquet(), "neither a workbook"),
        ("1,2\n" * (grid.MAX_ROWS + 1000), "more than 1,000,000 rows"),
        ("1," * 6000, "more than 5,000 columns"),
    ],
    ids=lambda value: str(value)[:25],
)
def test_refusals_name_the_cause(content, cause):
    with pytest.raises(sl.InputError, match=cause):
        read(content)


@pytest.mark.parametrize("row", ["a,2,3\n", "1 2 3\n"])
def test_too_many_cells_are_refused_before_they_are_split(row, monkeypatch):
    monkeypatch.setattr(grid, "MAX_CELLS", 100_000)
    monkeypatch.delattr("smootherlab.tables.text.grid_of")
    with pytest.raises(sl.InputError, match="more than 100,000 cells"):
        read(row * 34_000)


def test_columns_are_assumed_only_when_there_is_no_doubt():
    assert read(SAME["pandas index"], None, None).y.tolist() == Y
    assert read(CLEAN, None, "x").x[:, 0].tolist() == Y
    with pytest.raises(sl.InputError, match="Say which columns"):
        read("a,b,c\n1,2,3", None, None)
    with pytest.raises(sl.InputError, match="Only one column"):
        read("a\n1\n2", None, None)


@pytest.mark.parametrize("sample", SAMPLES.values(), ids=SAMPLES)
def test_samples_agree_with_pandas(sample):
    data, frame = read(sample.path.read_bytes(), sample.x, sample.y), pd.read_csv(sample.path)
    np.testing.assert_allclose(data.x, frame[list(sample.x)], rtol=1e-15)
    np.testing.assert_allclose(data.y, frame[sample.y], rtol=1e-15)
    assert not data.notes


def test_read_table(tmp_path):
    text = "Report\n\nDay;Site;Level\n31.01.2024;a;1,5\n01.02.2024;b;\n02.02.2024;c;2\n"
    frame = sl.read_table(io.StringIO(text))
    assert frame.index.tolist() == [4, 5, 6] and frame.Site.tolist() == ["a", "b", "c"]
    assert frame.Day[4] == pd.Timestamp("2024-01-31") and np.isnan(frame.Level[5])
    (path := tmp_path / "levels.csv").write_text(text)
    with pytest.warns(UserWarning, match="line 5"):
        assert sl.read_table(path, ["day", "level"]).Level.tolist() == [1.5, 2]
    for bad in ({"source": tmp_path}, {"source": 3}, {"source": path, "decimal": ";"}):
        with pytest.raises(sl.InputError):
            sl.read_table(**bad)
