"""`sl.figure`, and the geometry of the heatmaps and slices."""

import itertools

import numpy as np
import pytest

import smootherlab as sl
from smootherlab.views.api import defined_views, every_view
from smootherlab.views.plots import kernels


def test_heatmaps_hold_each_j_in_the_order_of_x_on_true_axes():
    figure = sl.figure("kernels", ["depth-1", "knn:k=3"], n=9, seed=2)
    prompt = sl.sample(n=9, seed=2)
    order = np.argsort(prompt.x[:, 0])
    assert [trace.name for trace in figure.data] == ["depth-1", "knn:k=3", "Bayes"]
    for trace, name in zip(figure.data, ["depth-1", "knn:k=3", "bayes"], strict=True):
        J = sl.jacobian(name, prompt.x, prompt.y)
        np.testing.assert_allclose(trace.z, J[np.ix_(order, order)], atol=1e-6)
        assert np.all((trace.x[:-1] <= prompt.x[order, 0]) & (prompt.x[order, 0] <= trace.x[1:]))
    assert figure.layout.annotations[1].text.endswith("df 3.0")


def test_tied_rows_share_a_cell_and_a_lone_row_has_one():
    order, edges = kernels.cells(np.array([[2.0], [0.0], [0.0], [6.0]]), span=(-1, 7))
    assert list(order) == [1, 2, 0, 3] and list(edges) == [-1, 0, 1, 4, 7]
    assert list(kernels.cells(np.array([[3.0]]))[1]) == [2.5, 3.5]


def test_a_slice_that_would_flatten_the_rest_is_divided_and_says_so():
    x, row = np.arange(3.0)[:, None], np.array([-0.1, 1.0, 0.1])
    figure = kernels.slices(x, {"a": 9 * row, "b": row, "c": row}, "", 1.0, under_heatmaps=True)
    assert [note.text for note in figure.layout.annotations] == ["÷ 5", "", ""]
    np.testing.assert_allclose(5 * np.array(figure.data[0].y), 9 * row, rtol=1e-6)
    assert figure.layout.yaxis.range[1] < 2


def test_a_user_s_data_and_names_are_drawn_as_given():
    x = 1950 + np.arange(10.0)
    y = np.sin(x)
    mean = {"<b>mean</b>": lambda x, y, x_query: y.mean().expand(len(x_query))}
    (row,) = sl.figure("slices", mean, x, y, query=1953).data
    np.testing.assert_allclose(row.y, 0.1, rtol=1e-6)
    assert row.name == "&lt;b&gt;mean&lt;/b&gt;"
    fit = sl.figure("fits", "polynomial:degree=1", x, y).update_layout(xaxis_title="year")
    np.testing.assert_allclose(fit.data[0].y, np.polyval(np.polyfit(x, y, 1), fit.data[0].x))
    assert fit.layout.xaxis.title.text == "year"


def test_a_forecaster_is_asked_beyond_its_rows():
    last = sl.load(lambda x, y, x_query: y[x[:, 0].argmax()].expand(len(x_query)), forecasts=True)
    (heatmap,) = sl.figure("kernels", last, np.arange(8.0), np.cos(np.arange(8.0))).data
    assert min(heatmap.y) > 7
    np.testing.assert_allclose(heatmap.z, np.tile(np.eye(8)[-1], (kernels.FORECASTS, 1)))


def test_the_studies_draw_several_learners():
    learners = {"line": "polynomial:degree=1", "cubic": "polynomial:degree=3"}
    study = {"task": "legendre", "n": 8, "prompts": 2}
    ends = {t.name: t.y[-1] for t in sl.figure("df", learners, **study).data if t.name}
    assert (ends["line"], ends["cubic"]) == pytest.approx((2, 4)) and 4 < ends["Bayes"] < 5
    means = [t for t in sl.figure("sure", learners, **study).data if t.name == "mean"]
    table = sl.sure_study(learners["cubic"], 2, n=8, task="legendre")
    np.testing.assert_allclose(means[1].y, table.groupby("problem").sure.mean())
    titles = [note.text for note in sl.figure("linearity", learners, **study).layout.annotations]
    assert len(titles) == 6 and all("R² = 1.0000" in title for title in titles)


@pytest.mark.parametrize(
    ("arguments", "options", "said"),
    [
        (("heatmap", "bayes"), {}, "'kernels'"),
        (("fits", []), {}, "no learner"),
        (("sure", "bayes", [0, 1], [0, 1]), {}, "task= in place"),
        (("fits", "bayes", [0, 1]), {}, "both x and y"),
        (("fits", "bayes", [0, 1], [0, 1]), {"n": 5}, "leave them out"),
        (("slices", "ridge"), {"task": "linear:d=3"}, "one column"),
    ],
)
def test_a_figure_that_cannot_be_drawn_is_refused(arguments, options, said):
    with pytest.raises(sl.InputError, match=said):
        sl.figure(*arguments, **options)


def test_no_two_views_share_a_kind():
    views = {id(view) for view in defined_views()}
    assert len(views) == len(every_view())


def test_a_log_axis_writes_its_ticks_in_full():
    assert sl.figure("training", "depth-1").layout.yaxis.tickformat
    assert sl.figure("df-by-noise", n=4, prompts=1).layout.xaxis.tickformat


@pytest.mark.parametrize(
    ("kind", "width"), [("slices", None), ("slices", 330), ("kernels", 330), ("df", 330)]
)
def test_no_words_collide_at_the_width_of_a_column(browser, kind, width):
    figure = sl.figure(kind, ["depth-1", "depth-2"], n=12, prompts=2, width=width)
    page = browser.new_page()
    page.set_content(figure.update_layout(width=330).to_html())
    boxes = page.evaluate(
        """[...document.querySelectorAll("svg text")].map(text => text.getBoundingClientRect())
             .filter(box => box.width && box.left > -1000).map(box => box.toJSON())"""
    )
    page.close()
    assert len(boxes) > 10 and all(box["left"] >= 6 and box["right"] <= 340 for box in boxes)
    for a, b in itertools.combinations(boxes, 2):
        across = min(a["right"], b["right"]) - max(a["left"], b["left"])
        assert across < 1 or min(a["bottom"], b["bottom"]) - max(a["top"], b["top"]) < 3, (a, b)
