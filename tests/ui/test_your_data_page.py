import gc
import io

import numpy as np
import pandas as pd
import pytest
from pages_support import open_page
from tables_support import workbook

import smootherlab as sl
from smootherlab.learners.classical.linear import LeastSquares
from smootherlab.learners.traits import Traits
from smootherlab.reports.csv import to_csv
from smootherlab.serving import OPTIONS
from smootherlab.tables import Table
from smootherlab.ui.your_data import download, learners
from smootherlab.views.rows import Rows

NAME = "=![a](http://example.invalid/a.png)<a href='b'>c</a>"
DAYS = np.array([13, 2, 27, 8, 21, 5, 17, 30, 11, 24, 15, 19])
LEVELS = np.sin(DAYS / 5).round(2)
ROWS = [
    f"{d:02}.01.2024;00{d};" + str(v).replace(".", ",") for d, v in zip(DAYS, LEVELS, strict=True)
]
FILE = "\n".join(
    ["Gauge 4", f"Day;line;{NAME}", "01.01.2024;001;", *ROWS[:6], "", "# moved", *ROWS[6:]]
).encode()
LINES = [*range(4, 10), *range(12, 18)]


def upload(content, name="mine.csv", page=None, **parameters):
    page = page or open_page("your_data.py", **({"table": "own", "learners": "ols"} | parameters))
    page.app.file_uploader(key="table_file").set_value((name, content, "text/plain"))
    return page.run()


def query(page):
    return {k: v[0] if isinstance(v, list) else v for k, v in page.app.query_params.items()}


@pytest.fixture
def downloads(monkeypatch):
    """The table behind each download button, by file name."""
    builders = {}
    monkeypatch.setattr(
        download, "_button", lambda label, name, table: builders.update({name: table})
    )
    return builders


def test_an_upload_from_its_notes_to_its_downloads(downloads, tmp_path, monkeypatch):
    page = upload(FILE, "gauge.csv")
    assert "1 row was left out for missing values: line 3" in page.text
    assert page.charts[0]["layout"]["xaxis"]["type"] == "date"
    assert "<a" not in str([chart["layout"] for chart in page.charts])
    assert "![a](" not in "".join(note.value for note in page.app.info)
    fates = page.app.dataframe[0].value["read as"]
    assert fates[[1, 2, 3, 4, 11]].tolist() == [
        *("skipped: titles or units", "header", "skipped: missing values"),
        *("data", "skipped: comments"),
    ]

    design = np.c_[np.ones(len(DAYS)), DAYS]
    fitted, matrix = downloads["fitted"](), downloads["jacobian-1"]()
    assert fitted.iloc[:, 0].tolist() == list(range(3, 18)) and matrix.line.tolist() == LINES
    assert fitted.Day[1] == "13.01.2024" and fitted.iloc[1, 2] == "0013"
    line = np.polyval(np.polyfit(DAYS, LEVELS, 1), [1, *DAYS])  # line 3 lacks only y
    np.testing.assert_allclose(fitted["ols fitted"].dropna(), line, atol=1e-8)
    np.testing.assert_allclose(
        matrix.drop(columns="line"), design @ np.linalg.pinv(design), atol=1e-8
    )
    assert to_csv(fitted).startswith(b"line,Day,line,'=")

    (tmp_path / "gauge.csv").write_bytes(FILE)
    monkeypatch.chdir(tmp_path)
    with pytest.warns(UserWarning, match="left out"):
        page.check_exports()


def test_the_download_has_one_row_for_a_cell_with_line_breaks(downloads):
    upload(b'x,note,y\n1,"a\n\nb",2\n2,c,<0.5\n3,d,5\n4,e,6\n5,f,9\n')
    table = pd.read_csv(io.BytesIO(to_csv(downloads["fitted"]())))
    assert table.line.tolist() == [2, 5, 6, 7, 8] and table.y[1] == "<0.5"


def test_the_smoother_leads_and_a_network_is_rescaled_to_the_tables_units():
    page = open_page("your_data.py", table="cars", detail="row", learner="depth-1")
    curves = page.table("effects").groupby("learner", sort=False)
    assert list(curves.fit.max().index) == ["smoother", *learners.RIVALS[False, False], "depth-1"]
    assert curves.fit.max().between(60, 130).all()  # in feet
    assert curves.lower.count().tolist() == [201, 0, 0, 0]
    assert "own predictive distribution" in page.text and "Rescaled: depth-1." in page.text
    assert "Ezekiel" in page.text and "moves the prediction for line 27" in page.text


@pytest.mark.slow
def test_more_than_twelve_columns_are_refused_by_the_smoother_alone():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 14))).add_prefix("v")
    columns = ";".join(map(str, range(1, 14)))
    page = upload(frame.to_csv(index=False).encode(), x=columns, learners="smoother;ols")
    assert "smoother takes at most 12 columns, but this x has 13" in page.text
    assert page.table("effects").column.nunique() == 13


@pytest.mark.slow
def test_a_long_table_gets_one_stated_subsample(downloads, monkeypatch):
    monkeypatch.setattr(LeastSquares, "when_fixed", Traits(linear=True, max_n=24))
    page = open_page("your_data.py", table="diabetes", x="3;4", learners="ols", detail="scores")
    assert "subsample of 24" in page.text and "refits to 24 rows" in page.text
    fitted = downloads["fitted"]()
    assert fitted["ols fitted"].count() == 442 and fitted["ols leverage"].count() == 24
    assert list(fitted.columns[1:12]) == list(sl.read_table("diabetes").columns)
    page.check_exports()


def test_each_doubt_is_settled_where_the_page_says():
    page = open_page("your_data.py", table="cars", learners="ols", detail="leverage")
    rows = "".join(f"\n{k}\t{k},000" for k in range(1, 8))
    page.app.text_area(key="table_text").set_value(f"x\ty{rows}\n8\t-999\n9\t-999")
    assert "ambiguous" in page.run().text and "under How to read the file" in page.text
    assert not page.charts and len(page.app.dataframe[0].value) == 10
    assert [button.label for button in page.app.main.button] == ["It is 1000", "It is 1"]
    page.app.button(key="answer_1").click()
    assert "is -999 on lines 9 and 10" in page.run().text and not page.charts
    page.app.button(key="answer_0").click()
    assert page.run().table("effects").fit.max() == pytest.approx(7)
    page.app.text_input(key="control_lines").set_value("3-6")
    assert page.run().table("leverage").line.tolist() == [3, 4, 5, 6]
    page.app.text_input(key="control_lines").set_value("some")
    assert "Write them as 5-40" in page.run().text


@pytest.mark.slow
def test_sigma_does_not_outlive_its_sheet_or_its_y():
    sheets = {
        "a": [["x", "y", "z"], [1, 1, 5], [2, 2, 3], [3, 3, 9]],
        "b": [["u", "v"], [1, 7], [2, 7]],
    }
    page = upload(workbook(**sheets), "two.xlsx", sigma=3)
    page.app.selectbox(key="control_y").select_index(1)
    assert page.run().table("effects").fit.max() == pytest.approx(3) and "sigma" not in query(page)
    page.app.text_input(key="control_sigma").set_value("3")
    page.run().app.selectbox(key="control_sheet").set_value("2")
    assert page.run().table("effects").fit.max() == pytest.approx(7) and "sigma" not in query(page)


def test_a_checkpoint_is_sent_to_its_page(tmp_path):
    sl.save(sl.load("ridge"), tmp_path / "model.safetensors")
    page = upload((tmp_path / "model.safetensors").read_bytes())
    assert "A model belongs on Your checkpoint" in page.text


def test_a_read_only_server_keeps_its_samples_and_opens_no_path(monkeypatch):
    monkeypatch.setattr(OPTIONS, "read_only", True)
    page = open_page("your_data.py", table="../pyproject.toml", learners="ols")
    assert not page.app.file_uploader and not page.app.text_area
    assert "Silverman" in page.text and len(page.charts) == 3


@pytest.mark.slow
def test_a_new_file_starts_afresh_and_the_same_one_gets_its_choices_back():
    def line(rows):
        return "\n".join(["x,y", *(f"{k},{k % 3}" for k in range(rows))]).encode()

    choices = {"lines": "2-7", "missing": "2", "detail": "row"}
    page = upload(line(8), **choices)
    address = query(page)
    assert page.table("effects").line.count() == 4
    assert query(upload(line(8), **address)) == address
    for other in (upload(line(9), **address), upload(line(9), page=page)):
        assert set(query(other)) == {"table", "mark"} and other.table("effects").line.count() == 9


@pytest.mark.slow
def test_emptying_the_pasted_text_brings_back_the_upload():
    page = upload(FILE, detail="row")
    for pasted, said in (("x\nonly", "No column of numbers"), ("", "left out for missing")):
        page.app.text_area(key="table_text").set_value(pasted)
        assert said in page.run().text


@pytest.mark.slow
def test_remove_frees_the_table():
    def held():
        gc.collect()
        kept = [each for each in gc.get_objects() if type(each) in (Table, Rows)]
        return [k for k in kept if "secret" in (k.names if type(k) is Table else k.y_name)]

    page = upload(b"x,secret\n1,2\n2,3\n3,5", detail="row")
    assert held()
    page.app.button(key="table_remove").click()
    assert "Silverman" in page.run().text and not held()


def test_remove_frees_an_upload_that_has_left_its_uploader(monkeypatch):
    freed, page = [], upload(b"x,y\n1,2\n2,3\n3,5", detail="row")
    monkeypatch.setattr("smootherlab.ui.service.discard", lambda file: freed.append(file.name))
    page.app.session_state["tables_removed"] = 1  # an empty uploader, as after another page
    page.run().app.button(key="table_remove").click()
    page.run()
    assert freed == ["mine.csv"]


def test_categories_gaps_and_words_reach_the_figure_and_the_download(
    downloads, tmp_path, monkeypatch
):
    rng = np.random.default_rng(0)
    smoking, age = rng.choice(["None", "Light", "Heavy"], 40), rng.uniform(20, 60, 40).round()
    ill = np.where(rng.uniform(size=40) < 0.2 + 0.6 * (smoking == "Heavy"), "yes", "no")
    frame = pd.DataFrame({"smoking": smoking, "age": np.where(age < 25, np.nan, age), "ill": ill})
    frame.to_csv(tmp_path / "mine.csv", index=False)
    page = upload((tmp_path / "mine.csv").read_bytes(), x="1;2", y="3")
    layout, fitted = page.charts[0]["layout"], downloads["fitted"]()
    assert layout["xaxis"]["ticktext"] == ["Heavy", "Light", "None"]
    assert layout["yaxis"]["title"]["text"] == "P(ill = yes)"
    assert fitted.ill.tolist() == ill.tolist() and set(fitted["row status"]) == {"fitted"}
    design = np.c_[pd.get_dummies(smoking), frame.age.fillna(frame.age.median())].astype(float)
    line = design @ np.linalg.lstsq(design, 1.0 * (ill == "yes"))[0]
    np.testing.assert_allclose(fitted["ols fitted"], line.clip(0, 1), atol=1e-6)
    monkeypatch.chdir(tmp_path)
    page.check_exports()


def test_selecting_every_column_as_x_leaves_y_out(downloads):
    rows = np.random.default_rng(0).normal(size=(12, 3))
    content = pd.DataFrame(rows, columns=["a", "b", "c"]).to_csv(index=False).encode()
    page = upload(content)
    page.app.query_params.update(x="1;2;3", y="2")
    assert "b is y, so it is left out of x" in page.run().text
    design = np.c_[np.ones(len(rows)), rows[:, [0, 2]]]
    fitted = design @ np.linalg.pinv(design) @ rows[:, 1]
    np.testing.assert_allclose(downloads["fitted"]()["ols fitted"], fitted, atol=1e-8)

    page.app.query_params.update(x="2", y="2")
    assert "one column as x, other than y" in page.run().text
