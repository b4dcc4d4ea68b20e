"""`over=`: a figure with a slider of its own."""

import numpy as np
import pytest

import smootherlab as sl


@pytest.mark.parametrize(
    ("kind", "over", "setting"),
    [
        ("kernels", "n", {"n": 9}),
        ("kernels", "depth", {"n": 6}),
        ("fits", "noise", {"n": 6, "values": [0.1, 0.5, 1]}),
        ("slices", "query", {"n": 6}),
        ("sure", "noise", {"n": 6, "prompts": 2, "draws": 3}),
    ],
)
def test_each_frame_is_the_still_figure_at_its_value(kind, over, setting):
    figure = sl.figure(kind, "depth-1", over=over, **setting)
    (slider,), (menu,) = figure.layout.sliders, figure.layout.updatemenus
    assert [step.label for step in slider.steps] == [frame.name for frame in figure.frames]
    assert len(figure.frames) >= 3 and menu.buttons[0].label == "Play"
    assert figure.data == figure.frames[slider.active].data
    setting = {name: value for name, value in setting.items() if name != "values"}
    for frame in figure.frames[1], figure.frames[-1]:
        at = {} if over == "depth" else {over: (int if over == "n" else float)(frame.name)}
        learner = f"depth-{frame.name}" if over == "depth" else "depth-1"
        still = sl.figure(kind, learner, **setting | at)
        for drawn, wanted in zip(frame.data, still.data, strict=True):
            values = "z" if wanted.type == "heatmap" else "y"
            np.testing.assert_allclose(drawn[values], wanted[values], atol=1e-6)


def test_axes_and_colours_hold_still_and_every_point_is_inside():
    figure = sl.figure("fits", "polynomial:degree=2", n=8, over="noise")
    low, high = figure.layout.yaxis.range
    assert all(low <= min(t.y) and max(t.y) <= high for f in figure.frames for t in f.data)
    assert high - low > np.ptp(sl.figure("fits", "polynomial:degree=2", n=8).layout.yaxis.range)
    heatmaps, still = (sl.figure("kernels", "bayes", n=8, over=over) for over in ("n", None))
    assert heatmaps.layout.coloraxis == still.layout.coloraxis
    for frame in (*figure.frames, *heatmaps.frames):
        assert set(frame.layout.to_plotly_json()) <= {"annotations", "shapes"}


def test_an_axis_without_a_range_gets_one_around_all_frames():
    figure = sl.figure("fits", "ridge", task="linear:d=3", n=8, over="noise")
    drawn = np.concatenate([trace.y for frame in figure.frames for trace in frame.data])
    low, high = figure.layout.yaxis.range
    assert low < drawn.min() and drawn.max() < high and high - low < 1.2 * np.ptp(drawn)


def test_a_length_that_the_learner_refuses_is_left_out():
    table = sl.figure_data("kernels", "polynomial:degree=3", n=6, over="n", values=range(1, 7))
    own = table[(table.learner != "Bayes") & (table["query"] == table.label)]
    assert own.groupby("slider").weight.sum().to_dict() == pytest.approx({4: 4, 5: 4, 6: 4})


def test_the_query_moves_along_a_users_rows():
    figure = sl.figure("slices", "knn:k=1", [0, 10, 20], [3, 1, 2], over="query")
    assert [list(figure.frames[k].data[0].y) for k in (0, -1)] == [[1, 0, 0], [0, 0, 1]]


@pytest.mark.parametrize(
    ("arguments", "options", "said"),
    [
        (("kernels", "bayes"), {"over": "depth"}, "Choose 'n', 'noise' or 'query'"),
        (("fits", "bayes", [0, 1], [0, 1]), {"over": "n"}, "Choose 'query'"),
        (("kernels", "bayes"), {"values": [1, 2]}, "over="),
        (("kernels", "bayes"), {"over": "n", "values": []}, "list of"),
        (("kernels", "bayes"), {"over": "n", "values": [1.5]}, "each of values"),
        (("training", "depth-1"), {"over": "noise"}, "does not change with noise"),
    ],
)
def test_a_slider_that_cannot_be_is_refused(arguments, options, said):
    with pytest.raises(sl.InputError, match=said):
        sl.figure(*arguments, **options)
