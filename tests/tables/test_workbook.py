import io
import zipfile
from datetime import datetime, time, timedelta
from pathlib import Path

import pytest
from tables_support import read, workbook

import smootherlab as sl
from smootherlab.tables import sheet_names
from smootherlab.tables import workbook as workbooks

ROWS = [["x", "y"], [1, 1.234], [2, -3], [3, 40]]
Y = [1.234, -3, 40]
SHEET = "xl/worksheets/sheet1.xml"


def zipped(parts):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return file.getvalue()


def edited(content, change):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    assert change(parts[SHEET]) != parts[SHEET]
    return zipped(parts | {SHEET: change(parts[SHEET])})


def test_a_merged_title_an_offset_and_a_total():
    rows = [["Results"], [], *([None, *row] for row in ROWS), [None, "Total", 38.234]]
    data = read(workbook(lambda book: book["a"].merge_cells("A1:C1"), a=rows))
    assert (data.y.tolist(), data.rows.tolist()) == (Y, [4, 5, 6])


def test_the_sheet_with_the_data_is_found_and_named():
    def hide(book):
        book["old"].sheet_state, book.active = "hidden", 3

    old = [["x", "y"], [0, 0], [1, 0], [2, 0]]
    content = workbook(hide, old=old, empty=[], notes=[["Read me"]], Data=ROWS)
    assert sheet_names(content) == ["empty", "notes", "Data", "old"]
    for data in (read(content), read(content, None, None), read(content, sheet="data")):
        assert data.y.tolist() == Y and "'Data'" in data.notes[0]
    assert read(content, sheet="old").y.tolist() == [0, 0, 0]
    with pytest.raises(sl.InputError, match="Did you mean 'Data'"):
        read(content, sheet="Date")


def test_cells_of_every_type():
    rows = [
        ["x", "at", "y", "ok"],
        [datetime(1970, 1, 3, 12), time(6, 30), "1,5", True],
        ["1970-01-05", time(7), 2.5, False],
        [datetime(1970, 1, 6), time(8), "#N/A", True],
    ]
    data = read(workbook(a=rows), ["x", "at", "ok"])
    assert data.x.tolist() == [[2.5, 6.5, 1], [4, 7, 0]]
    assert (data.y.tolist(), data.left_out) == ([1.5, 2.5], (4,))


def test_formulas_give_their_saved_values_and_are_never_taken_for_zero():
    content = workbook(a=[["x", "y"], [1, "=A2*7"], [2, "=A3*7"]])

    def saved(value):
        return edited(content, lambda xml: xml.replace(b"<v />", b"<v>%d</v>" % value))

    assert read(saved(7)).y.tolist() == [7, 7]
    for uncalculated in (content, saved(0)):
        with pytest.raises(sl.InputError, match="never calculated, such as '=A2\\*7' on line 2"):
            read(uncalculated)


def test_one_stored_value_does_not_make_placeholder_zeros_data():
    content = workbook(a=[["x", "y", "z"], [1, "=A2*7", "=1+1"], [2, "=A3*7", 3]])

    def saved(xml):
        return xml.replace(b"1+1</f><v />", b"1+1</f><v>2</v>").replace(b"<v />", b"<v>0</v>")

    assert read(edited(content, saved), y="z").y.tolist() == [2, 3]
    with pytest.raises(sl.InputError, match="never calculated"):
        read(edited(content, saved))
    assert "is 0 on every line" in read(workbook(a=[["x", "y"], [1, 0], [2, 0]])).notes[0]


def test_durations_past_a_day_are_hours():
    hours = [20.5, 24, 61.25, 20_000]
    rows = [[k, timedelta(hours=each)] for k, each in enumerate(hours)]
    assert read(workbook(a=[["x", "y"], *rows])).y.tolist() == hours


def test_a_point_typed_beside_stored_hundreds_is_asked_about():
    content = workbook(a=[["x", "y"], [1, "1.120"], [2, 963]])
    with pytest.raises(sl.InputError, match="ambiguous"):
        read(content)
    assert read(content, decimal=",").y.tolist() == [1120, 963]


def test_strict_open_xml():
    with zipfile.ZipFile(io.BytesIO(workbook(a=ROWS))) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    for kind in (b"spreadsheetml/%smain", b"officeDocument/%srelationships"):
        usual = b"http://schemas.openxmlformats.org/" + kind % b"2006/"
        strict = b"http://purl.oclc.org/ooxml/" + kind % b""
        parts = {name: part.replace(usual, strict) for name, part in parts.items()}
    assert b"purl.oclc" in parts[SHEET] and read(zipped(parts)).y.tolist() == Y


@pytest.mark.parametrize("suffix", ["xls", "ods"])
def test_other_workbook_formats(suffix):
    frame = sl.read_table(Path(__file__).parents[1] / "data" / "tables" / f"levels.{suffix}")
    assert frame.level.tolist() == Y and frame.index.tolist() == [4, 5, 6]
    assert frame.day.tolist() == [datetime(2024, 1, day) for day in (1, 2, 3)]


def test_a_wrong_declared_size_loses_no_rows():
    content = edited(workbook(a=ROWS), lambda xml: xml.replace(b'"A1:B4"', b'"A1:A1"'))
    assert read(content).y.tolist() == Y


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda good: good[:-200], "damaged"),
        (lambda good: edited(good, lambda xml: xml[:-60]), "damaged"),
        (lambda good: zipped({"content.xml": ""}), "damaged"),
        (lambda good: zipped({"Index/Document.iwa": ""}), "neither a workbook"),
        (lambda good: zipped({"table.csv": "x,y"}), "neither a workbook"),
        (lambda good: edited(good, lambda xml: xml + b" " * 2 * 10**6), "unpacks to more than"),
        (lambda good: edited(good, lambda xml: b'<!DOCTYPE a [<!ENTITY b "c">]>' + xml), "entit"),
        (lambda good: edited(good, lambda xml: xml.replace(b'r="B4"', b'r="B99999999"')), "rows"),
    ],
)
def test_refusals_name_the_cause(make, cause, monkeypatch):
    monkeypatch.setattr(workbooks, "MAX_UNPACKED_MEGABYTES", 1)
    with pytest.raises(sl.InputError, match=cause):
        read(make(workbook(a=ROWS)))
