"""The two pretrained examples, with their real weights."""

import runpy

import numpy as np
import pytest
import torch

import smootherlab as sl
from smootherlab.assets import ROOT

pytestmark = pytest.mark.slow


def example(file, package):
    pytest.importorskip(package, reason="needs the extra `pretrained`")
    try:
        return runpy.run_path(str(ROOT / "examples" / file))["learner"]
    except OSError as error:
        pytest.skip(f"the weights cannot be had: {error}")


@pytest.fixture(scope="module")
def language_model():
    return example("language_model.py", "transformers")


@pytest.fixture(scope="module")
def forecaster():
    return example("forecaster.py", "chronos")


def test_the_tree_of_tokens_gives_the_chances_of_plain_text(language_model):
    model, context = language_model, "x=10 y=42\nx=80 y=61\n"
    questions = ["x=15 y=", "x=77 y="]
    chances = model.chances(model.tokens(context), [model.tokens(text) for text in questions])
    for row, question, answer in zip(chances, questions, (43, 60), strict=True):
        tokens = model.tokens(f"{context}{question}{answer}")
        logits = model.network(torch.tensor([tokens])).logits[0, -3:-1, model.digits].softmax(1)
        plain = logits[0, answer // 10] * logits[1, answer % 10]
        assert row[answer].item() == pytest.approx(plain.item(), rel=1e-3)


def test_the_language_models_df_is_that_of_plain_differences(language_model):
    prompt = sl.sample(n=3)
    x, y = torch.tensor(prompt.x), torch.tensor(prompt.y)
    plain = sum(
        (language_model(x, y + move, x) - language_model(x, y - move, x))[i] / 2
        for i, move in enumerate(torch.eye(3))
    )
    learner = sl.load(language_model, difference_step=1.0)
    assert sl.degrees_of_freedom(learner, x, y) == pytest.approx(plain.item(), abs=1e-3)
    assert plain > 0.5  # it reads its labels


@pytest.mark.filterwarnings("error:.*finite differences")
def test_autograd_is_trusted_on_one_query_in_float32(forecaster):
    rng, month = np.random.default_rng(0), np.arange(96.0)
    for _ in range(12):
        sl.jacobian(forecaster, month, rng.standard_normal(96).cumsum(), [96])


def test_the_forecaster_has_a_kernel_and_quantiles_and_no_df(forecaster):
    rng, month = np.random.default_rng(0), np.arange(48.0)
    y, later = np.sin(np.pi * month / 6) + 0.1 * rng.standard_normal(48), np.array([48.0, 51])
    kernel, move = sl.jacobian(forecaster, month, y, later), 1e-3 * rng.standard_normal(48)
    up, down = (sl.predict(forecaster, month, y + sign * move, later) for sign in (1, -1))
    np.testing.assert_allclose(2 * kernel @ move, up - down, atol=1e-4)
    band = sl.intervals(forecaster, month, y, later, level=0.8)
    assert (
        (band.lower < np.sin(np.pi * later / 6)) & (np.sin(np.pi * later / 6) < band.upper)
    ).all()
    with pytest.raises(sl.InputError, match="is a forecaster"):
        sl.degrees_of_freedom(forecaster, month, y)
