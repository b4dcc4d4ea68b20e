"""`sl.inspect`, its three outputs, and the command that prints them."""

import html
import io
import json
import re
import subprocess
import sys
from contextlib import suppress
from functools import wraps
from pathlib import Path

import numpy as np
import pandas as pd
import plotly.graph_objects as go
import pytest
from sklearn.tree import DecisionTreeRegressor

import smootherlab as sl
from smootherlab.cli import main
from smootherlab.diagnostics import basic
from smootherlab.reports import html as pages
from smootherlab.reports import text
from smootherlab.reports.blocks import Heading, Notes

MARKUP = "</script><img src=pixel.png onerror=alert(1)>"
P = sl.sample(n=16)


def strict(printed):
    return json.loads(printed, parse_constant=lambda name: pytest.fail(f"{name} is not JSON"))


def figures_of(report):
    """Building each anew makes Plotly check every property."""
    return [go.Figure(b.to_dict()) for b in report.blocks if isinstance(b, go.Figure)]


@pytest.fixture(scope="module")
def report():
    return sl.inspect("depth-2", pd.DataFrame({MARKUP: P.x[:, 0]}), pd.Series(P.y, name=MARKUP))


@pytest.fixture
def table(tmp_path):
    """Rows out of order, in units of their own, and a missing value on line 5."""
    frame = pd.DataFrame({"year": 1900 + 50 * P.x[:, 0], "flow": 900 + 100 * P.y})
    frame.loc[3, "flow"] = np.nan
    frame.to_csv(tmp_path / "river.csv", index=False)
    return frame.dropna(), ["--data", str(tmp_path / "river.csv"), "--x", "year", "--y", "flow"]


def test_the_report_agrees_with_the_single_functions(report):
    assert report.noise == sl.estimate_noise(P.x, P.y)
    assert report.sure == pytest.approx(sl.sure("depth-2", P.x, P.y, report.noise), rel=1e-4)
    np.testing.assert_allclose(report.loo, sl.leave_one_out("depth-2", P.x, P.y), atol=1e-5)
    assert report.spectrum.eigenvalues.sum() == pytest.approx(report.df)
    np.testing.assert_allclose(report.reference_jacobian, sl.jacobian("bayes", P.x, P.y))
    assert report.match.answer in " ".join(str(report).split())
    rows = pd.read_csv(io.StringIO(report.to_csv()))
    np.testing.assert_allclose(rows[["y", "leverage"]].T, [P.y, report.jacobian.diagonal()])


def test_the_reports_figures_are_those_of_sl_figure(report):
    drawn = sl.figure("order", "depth-2", P.x, P.y).data[0]
    ours = [b.data[0] for b in report.blocks if isinstance(b, go.Figure)]
    assert any(np.array_equal(trace["y"], drawn.y) for trace in ours)


def test_a_costly_jacobian_is_found_once(monkeypatch):
    calls, real = [], basic.jacobian
    counting = wraps(real)(lambda *args: calls.append(args[0].name) or real(*args))
    monkeypatch.setattr(basic, "jacobian", counting)
    sl.inspect("bayes-mixture", P.x, P.y, parts=["match", "covariance_df", "reference_jacobian"])
    assert calls.count("bayes-mixture") == 1


def test_only_the_parts_that_are_asked_for_are_found():
    found = sl.inspect("depth-1", P.x, P.y, parts=["order"])
    assert found.order is not None and found.match is found.covariance_df is None
    assert figures_of(found) and strict(found.to_json())["match"] is None
    assert "own task" in sl.inspect("ols", P.x, P.y, parts=["implied_prior"]).notes[-1]
    with pytest.raises(sl.InputError, match="Did you mean 'order'"):
        sl.inspect("ols", P.x, P.y, parts=["orders"])


def test_a_long_table_says_which_numbers_are_estimates_or_of_a_subsample():
    p = sl.sample(n=520)
    found = sl.inspect("bayes-mixture", p.x, p.y, parts=["covariance_df"])
    assert {"estimate", "subsample"} <= {note.kind for note in found.notes}
    assert len(found.spectrum.eigenvalues) == 256 and "subsample of 256 rows" in str(found)


def test_names_stay_text_and_the_notebook_carries_its_own_plotly(report):
    shown = report._repr_html_()
    framed = html.unescape(re.search(r'srcdoc="([^"]*)"', shown)[1])
    assert "SURE" in shown.partition("<iframe")[0] and "<script" not in shown
    for page in (framed, report.to_html()):
        assert "<img src=pixel" not in page and not re.search(r"<(script|link)[^>]*=.http", page)
        assert page.count('class="plotly-graph-div"') == len(figures_of(report))


def test_every_kind_of_block_is_plain_text():
    blocks = [Heading(MARKUP), MARKUP, Notes((MARKUP,)), pd.DataFrame({MARKUP: [MARKUP, np.nan]})]
    page = pages.document(MARKUP, blocks)
    assert page.count(html.escape(MARKUP)) == 7 and "<script" not in page and "nan" not in page
    assert "\x1b" not in text.document("\x1b[2J", ["\x1b[2J", pd.DataFrame({"\x1b[2J": [1]})])


@pytest.mark.parametrize(
    ("learner", "x", "y", "words"),
    [
        ("depth-2", P.x[:1], P.y[:1], "at least 2 rows"),
        ("ols", np.eye(4), P.y[:4], "cannot be estimated"),
        ("spline", P.x, np.full(16, 3.0), "without noise"),
        ("knn", np.ones(16), P.y, "SURE"),
        ("lasso:penalty=100", P.x, P.y, "J = 0"),
        ("logistic", P.x, P.y > np.median(P.y), "binary labels"),
        ("local-linear", 1e-100 * P.x, 1e-100 * P.y, "SURE"),
    ],
)
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_awkward_data_get_a_report_that_says_what_is_missing(learner, x, y, words):
    found = sl.inspect(learner, x, y)
    assert words in " ".join(str(found).split())
    assert strict(found.to_json())["df"] == pytest.approx(sl.degrees_of_freedom(learner, x, y))
    assert figures_of(found)


@pytest.mark.filterwarnings("ignore:.*finite diff")
def test_a_tree_shows_its_checks_and_its_hidden_df():
    noise = np.random.default_rng(0).standard_normal(16)
    found = sl.inspect(DecisionTreeRegressor(max_depth=1), P.x, noise, noise=3.0)
    assert found.df == pytest.approx(2) and found.covariance_df.hides_df
    assert "tr J misses" in str(found) and "repeatable" in str(found)


def test_json_follows_the_file_and_a_network_is_rescaled(table, capsys):
    frame, flags = table
    assert main(["inspect", "depth-2", *flags, "--json"]) == 0
    found, model = strict(capsys.readouterr().out), sl.rescaled("depth-2")
    assert found["n"] == 15 and found["rows"] == [2, 3, 4, *range(6, 18)]
    np.testing.assert_allclose(
        found["fitted"], sl.predict(model, frame.year, frame.flow), rtol=1e-5
    )
    leverage = sl.jacobian(model, frame.year, frame.flow).diagonal()
    np.testing.assert_allclose(found["leverage"], leverage, atol=1e-4)
    assert found["sure"] == pytest.approx(
        sl.sure(model, frame.year, frame.flow, found["noise"]), 1e-3
    )
    assert "was rescaled" in " ".join(found["notes"])


def test_dropped_rows_and_a_subsample_are_stated_in_every_output(table, capsys, tmp_path):
    frame, flags = table
    outputs = []
    for extra in ([], ["--json", "--html", str(tmp_path / "r.html")]):
        assert main(["inspect", "ols", *flags, "--n", "10", "--noise", "7", *extra]) == 0
        outputs.append(capsys.readouterr().out)
    for output in [*outputs, (tmp_path / "r.html").read_text("utf-8")]:
        assert "line 5" in output and "subsample of 10 of the 15" in output
    assert re.search(r"^df +2.00 .*^SURE +-?\d.*σ = 7\.", outputs[0], re.S | re.M)
    found = strict(outputs[1])
    used = frame.loc[np.array(found["rows"]) - 2]
    expected = sl.predict("ols", used.year, used.flow, frame.year)
    np.testing.assert_allclose(found["every_row"]["fitted"], expected)


def test_without_data_the_prompt_comes_from_the_task(capsys):
    assert main(["inspect", "bayes", "--n", "12", "--seed", "3", "--json"]) == 0
    found, p = strict(capsys.readouterr().out), sl.sample(n=12, seed=3)
    assert found["sure"] == pytest.approx(sl.sure("bayes", p.x, p.y, 0.1))


def test_a_users_model_may_print_and_warn(tmp_path, capsys):
    (tmp_path / "mine.py").write_text(
        "def learner(x, y, x_query):\n"
        "    print('fitting')\n"
        "    return y.detach().mean() + 0 * x_query[:, 0]\n"
    )
    (tmp_path / "t.csv").write_text("x,y\n" + "".join(f"{k},{k * k % 7}\n" for k in range(8)))
    flags = ["--data", str(tmp_path / "t.csv"), "--x", "x", "--y", "y", "--json"]
    assert main(["inspect", f"{tmp_path / 'mine.py'}::learner", *flags]) == 0
    out, errors = capsys.readouterr()
    assert strict(out)["df"] == pytest.approx(1) and strict(out)["checks"]
    [warning] = [line for line in errors.splitlines() if line != "fitting"]
    assert warning.startswith("smootherlab: warning:") and "finite diff" in warning


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["splin"], "spline"),
        (["ols", "--x", "year"], "--data"),
        (["ols", "--task", "linear", "--data", "a.csv"], "only one"),
        (["ols", "--n", "0"], "--n"),
        (["ols", "--noise", "-1"], "noise"),
        (["ols", "--data", "absent.csv"], "absent.csv"),
        (["ols", "--data", "same.csv", "--html", "same.csv"], "overwrite"),
    ],
)
def test_bad_input_exits_with_status_2(words, cause, capsys):
    assert main(["inspect", *words]) == 2
    out, errors = capsys.readouterr()
    assert not out and cause in errors


@pytest.mark.slow
def test_the_command_loads_without_torch():
    code = "import sys, smootherlab.cli.inspect; sys.exit('torch' in sys.modules)"
    assert subprocess.call([sys.executable, "-c", code]) == 0


@pytest.mark.slow
def test_a_prompt_can_come_from_a_users_prior(tmp_path, capsys):
    (tmp_path / "priors.py").write_text(
        "def lines(rng, n):\n    x = rng.uniform(3, 4, n)\n    return x, 50 + rng.normal() * x\n"
    )
    task = f"{tmp_path / 'priors.py'}::lines"
    assert main(["inspect", "ols", "--task", task, "--noise", "0.2", "--n", "9", "--json"]) == 0
    found = strict(capsys.readouterr().out)
    assert found["noise"] == 0.2 and min(found["fitted"]) > 30 and "no task" not in str(found)
    assert main(["inspect", "ols", "--n", "9"]) == 0
    assert "has no task, so the prompt is from legendre" in capsys.readouterr().out


def test_parts_that_are_no_list_are_refused():
    with pytest.raises(sl.InputError, match="parts must be a list"):
        sl.inspect("ols", [0, 1, 2], [1, 3, 2], parts=3)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
@pytest.mark.parametrize(
    "words", [["inspect", "ols", "--n", "6", "--task", "classification", "--json"], ["list"]]
)
def test_a_full_disk_is_one_line(words, monkeypatch, capsys):
    with suppress(OSError), open("/dev/full", "w", encoding="utf-8") as full:  # closing fails too
        monkeypatch.setattr(sys, "stdout", full)
        status = main(words)
    assert status == 2 and "Cannot write the output: No space left" in capsys.readouterr().err


def test_the_noise_does_not_depend_on_the_order_of_a_categorys_levels():
    rng = np.random.default_rng(0)
    kind, size = rng.integers(6, size=40), rng.normal(size=40)
    y = size + 3 * rng.normal(size=6)[kind] + 0.1 * rng.normal(size=40)
    orders = ([0, 1, 2, 3, 4, 5], [3, 0, 5, 1, 4, 2])
    frames = [pd.DataFrame({"size": size, "kind": pd.Categorical(kind, o)}) for o in orders]
    first, second = (sl.inspect("ols", x, y, parts=[]).noise for x in frames)
    assert first == pytest.approx(second) and first == pytest.approx(0.1, rel=0.3)
