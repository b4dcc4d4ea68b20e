import gc
import weakref

import pytest

import smootherlab as sl
from smootherlab.errors import InputError
from smootherlab.ui.service.limits import require_affordable

KINDS = ("ridge", "lasso", "logistic", "network", "validation", "label-test")


@pytest.mark.parametrize("d", [1, 4])
@pytest.mark.parametrize(
    "spec",
    [
        *KINDS,
        *("ridge:penalty=0", "logistic:penalty=0,heads=5", "label-test:penalty=0,heads=3"),
        *("network:units=2,heads=5,knots=7", "validation:noises=0.1/0.2/0.3"),
    ],
)
def test_the_sizes_are_those_of_the_written_weights(spec, d):
    learner = sl.load(f"constructed-{spec}")
    sizes, model = learner.sizes(d), learner.shortcuts(8, d)
    weights = model.weights

    def shapes(layers):
        return tuple((len(e.query), 0 if e.mlp_in is None else len(e.mlp_in)) for e in layers)

    assert sizes.width == weights.width
    assert sizes.parameters == len(range(weights.width)[weights.slots["w"]])
    assert sizes.step == shapes(weights.step)
    assert sizes.others == shapes(weights.opening + weights.closing)
    assert sizes.weight_bytes == pytest.approx(model.nbytes, rel=0.3)


@pytest.mark.parametrize(
    ("spec", "n", "d"),
    [
        ("logistic:steps=100000,heads=1024", 256, 5),
        ("logistic:steps=2000,heads=1024", 256, 5),
        ("ridge:d=1000,steps=1", 2, 1000),
        ("lasso:steps=100000", 2, 10),
        ("network:units=32,heads=1024", 8, 2),
        ("validation:steps=50000", 64, 5),
        ("label-test:heads=1024,d=60", 8, 60),
    ],
)
def test_huge_settings_are_refused_without_writing_weights(spec, n, d, monkeypatch):
    learner = sl.load(f"constructed-{spec}")
    monkeypatch.delattr(type(learner), "write")
    for wrapped in (learner, sl.rescaled(learner)):
        with pytest.raises(InputError, match="more than the dashboard gives"):
            require_affordable(wrapped, n, d, "")


@pytest.mark.parametrize("kind", KINDS)
def test_the_defaults_are_affordable_at_the_longest_context(kind):
    learner = sl.load(f"constructed-{kind}")
    _, seconds, size = learner.cost(256, learner.task_d)
    assert 0 < seconds < 10
    assert 0 < size < 250e6


def test_large_weights_are_shared_while_in_use_and_then_freed():
    learner = sl.load("constructed-ridge", steps=1)
    small, large = weakref.ref(learner.shortcuts(2, 3)), learner.shortcuts(2, 250)
    assert learner.shortcuts(2, 250) is large
    large = weakref.ref(large)
    gc.collect()
    assert large() is None
    assert small() is not None
