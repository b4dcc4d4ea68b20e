"""A learner is a function of tensors, so torch's own transforms must find the same J."""

import numpy as np
import pytest
import torch
from sklearn.linear_model import Ridge

import smootherlab as sl

X = torch.tensor([[-0.9], [0.3], [0.8], [-0.2], [0.5], [-0.6], [0.1]], dtype=torch.float64)
Y = torch.tensor([0, 1, 1, 0, 0, 1, 1], dtype=torch.float64)  # the zeros sit on ReLUs' kinks


def kernel_average(x, y, x_query):
    return (-5 * (x_query - x.T) ** 2).softmax(1) @ (y + y**2 / 4)


def assert_finds_the_jacobian(transform, learner):
    found = transform(lambda labels: learner(X, labels, X[:3]))(Y)
    np.testing.assert_allclose(found.detach(), sl.jacobian(learner, X, Y, X[:3]), atol=1e-4)


@pytest.mark.parametrize(
    ("transform", "steps"), [(torch.func.jacrev, 3), (torch.func.jacfwd, 4)], ids=["rev", "fwd"]
)
@pytest.mark.parametrize("name", ["ridge", "lasso", "logistic", "validation", "label-test"])
def test_a_construction_first_written_inside_a_transform(transform, steps, name):
    assert_finds_the_jacobian(transform, sl.load(f"constructed-{name}", steps=steps, rate=0.37))


@pytest.mark.parametrize("transform", [torch.func.jacrev, torch.func.jacfwd])
@pytest.mark.parametrize("name", ["bayes", "bayes-mixture", "depth-1", "spline:df=4"])
def test_named_learners_plain_and_rescaled(transform, name):
    assert_finds_the_jacobian(transform, sl.load(name))
    assert_finds_the_jacobian(transform, sl.rescaled(name))


@pytest.mark.filterwarnings("ignore:.*finite differences")
@pytest.mark.parametrize("model", [kernel_average, Ridge()])
def test_a_rescaled_outside_model(model):
    assert_finds_the_jacobian(torch.func.jacrev, sl.rescaled(model))
