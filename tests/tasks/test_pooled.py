import numpy as np
import pytest

import smootherlab as sl
from smootherlab.tasks import task_from

SPECS = ["linear:d=4,noise=0.5,functions=16", "legendre:terms=3,noise=0.4,functions=5"]


def test_a_pool_holds_that_many_functions_and_extends_a_smaller_one():
    def weights(size, seed):
        drawn = task_from(f"linear:d=2,functions={size}").draw(np.random.default_rng(seed), 200, 2)
        return {tuple(w) for w in np.linalg.solve(drawn.x, drawn.f[..., None])[..., 0].round(6)}

    assert len(weights(3, 0)) == 3 and weights(3, 0) == weights(3, 1) < weights(8, 2)
    assert task_from(SPECS[0]).reference() == "bayes-pool:d=4,noise=0.5,functions=16"
    with pytest.raises(sl.InputError, match="Only legendre and linear"):
        task_from("sparse:functions=4")
    with pytest.raises(sl.InputError, match="at least 1"):
        task_from("linear:functions=0")


@pytest.mark.parametrize("spec", SPECS)
def test_the_rule_of_a_pool_is_a_plain_posterior_mean(spec):
    task, drawn = task_from(spec), task_from(spec).draw(np.random.default_rng(3), 1, 4)
    rule, p = sl.load(task.reference()), drawn[0]
    values = np.array([task.base.values(p.x[None], w[None])[0] for w in task.pool])

    def mean(y):
        weights = np.exp(-((y - values[:, : len(y)]) ** 2).sum(1) / (2 * p.noise**2))
        return weights @ values / weights.sum()

    assert sl.load(rule.label) == rule and sl.describe(rule).task == spec
    np.testing.assert_allclose(sl.predict(rule, p.x, p.y), mean(p.y))
    slopes = [(mean(p.y + 1e-5 * e) - mean(p.y - 1e-5 * e)) / 2e-5 for e in np.eye(4)]
    np.testing.assert_allclose(sl.jacobian(rule, p.x, p.y), np.transpose(slopes), atol=1e-7)
    np.testing.assert_allclose(task.floor(drawn)[0], [mean(p.y[:t])[t] for t in range(4)])


def test_without_noise_the_rule_finds_the_function():
    p = sl.sample("linear:noise=0,functions=50", n=2)
    np.testing.assert_allclose(sl.predict("bayes-pool:noise=0,functions=50", p.x, p.y), p.f)
