import numpy as np
import pandas as pd
import pytest
from pages_support import open_page
from tables_support import workbook

from smootherlab.learners.classical.linear import LeastSquares
from smootherlab.learners.traits import Traits
from smootherlab.reports.csv import to_csv
from smootherlab.serving import OPTIONS
from smootherlab.ui.pages.your_data import sections as table_sections

NAME = "=![a](http://example.invalid/a.png)<a href='b'>c</a>"
DAYS = np.array([13, 2, 27, 8, 21, 5, 17, 30, 11, 24, 15, 19])
LEVELS = np.sin(DAYS / 5).round(2)
ROWS = [f"{d:02}.01.2024;{str(v).replace('.', ',')}" for d, v in zip(DAYS, LEVELS, strict=True)]
FILE = "\n".join(["Gauge 4", f"Day;{NAME}", "01.01.2024;", *ROWS]).encode()


def upload(page, name, content):
    page.app.file_uploader(key="table_file").set_value((name, content, "text/plain"))
    return page.run()


@pytest.fixture
def downloads(monkeypatch):
    """The table behind each download button, by file name."""
    builders = {}
    monkeypatch.setattr(
        table_sections, "_download", lambda label, name, table: builders.update({name: table})
    )
    return builders


def test_an_upload_from_its_notes_to_its_downloads(downloads, tmp_path, monkeypatch):
    page = upload(open_page("your_data.py", table="cars", learners="ols"), "gauge.csv", FILE)
    assert "1 row was left out for missing values: line 3" in page.text
    assert page.charts[0]["layout"]["xaxis"]["type"] == "date"
    assert "<a" not in str([chart["layout"] for chart in page.charts])
    assert "![a](" not in "".join(note.value for note in page.app.info)

    design = np.c_[np.ones(len(DAYS)), DAYS]
    hat = design @ np.linalg.pinv(design)
    fitted, matrix = downloads["fitted"](), downloads["jacobian-1"]()
    assert fitted.line.tolist() == matrix.line.tolist() == list(range(4, 16))
    assert fitted.Day[0] == pd.Timestamp("2024-01-13")
    np.testing.assert_allclose(fitted["ols fitted"], hat @ LEVELS, atol=1e-8)
    np.testing.assert_allclose(matrix.drop(columns="line"), hat, atol=1e-8)
    assert to_csv(fitted).startswith(b"line,Day,'=")

    (tmp_path / "gauge.csv").write_bytes(FILE)
    monkeypatch.chdir(tmp_path)
    with pytest.warns(UserWarning, match="left out"):
        page.check_exports()


def test_a_network_is_rescaled_and_an_unfit_learner_steps_aside():
    page = open_page("your_data.py", table="cars", learners="depth-1;logistic;ols", sigma=15)
    assert "Rescaled: depth-1." in page.text and "logistic is left out" in page.text
    assert "σ = **15**, as given" in page.text and "Ezekiel" in page.text
    assert page.table("fits").groupby("learner").fit.max().between(60, 130).all()  # in feet


def test_a_long_table_gets_one_stated_subsample(downloads, monkeypatch):
    monkeypatch.setattr(LeastSquares, "when_fixed", Traits(linear=True, max_n=24))
    monkeypatch.setattr(table_sections, "MOST_DRAWN", 12)
    page = open_page("your_data.py", table="diabetes", x="3;4", learners="ols")
    assert "subsample of 24" in page.text and "refits to 12 rows" in page.text
    fitted = downloads["fitted"]()
    assert fitted["ols fitted"].count() == 442 and fitted["ols leverage"].count() == 24
    page.check_exports()


def test_a_pasted_doubt_is_settled_in_the_sidebar():
    page = open_page("your_data.py", table="cars", learners="ols")
    page.app.text_area(key="table_text").set_value("x\ty\n1\t1,000\n2\t2,000\n3\t3,000")
    assert "ambiguous" in page.run().text and not page.charts
    page.app.selectbox(key="control_decimal").set_value(".")
    assert page.run().table("fits").fit.max() == pytest.approx(3000)


def test_the_sheet_can_be_chosen():
    content = workbook(a=[["x", "y"], [1, 1], [2, 2], [3, 3]], b=[["u", "v"], [1, 7], [2, 7]])
    page = upload(open_page("your_data.py", table="cars", learners="ols"), "two.xlsx", content)
    assert page.table("fits").fit.max() == pytest.approx(3)
    page.app.selectbox(key="control_sheet").set_value("2")
    assert page.run().table("fits").fit.max() == pytest.approx(7)


def test_a_read_only_server_keeps_its_samples_and_opens_no_path(monkeypatch):
    monkeypatch.setattr(OPTIONS, "read_only", True)
    page = open_page("your_data.py", table="../pyproject.toml", learners="ols")
    assert not page.app.file_uploader and not page.app.text_area
    assert "Silverman" in page.text and len(page.charts) == 3


def test_emptying_the_pasted_text_brings_back_the_upload():
    page = upload(open_page("your_data.py", table="cars", learners="ols"), "levels.csv", FILE)
    for pasted, rows in (("x,y\n1,2\n2,3\n3,5", 3), ("", len(DAYS))):
        page.app.text_area(key="table_text").set_value(pasted)
        assert len(page.run().table("rows")) == rows
