import numpy as np
import pytest
from scipy import special

import smootherlab as sl


@pytest.mark.parametrize(
    ("kernel", "nu"), [("matern12", 0.5), ("matern32", 1.5), ("matern52", 2.5)]
)
def test_the_matern_kernels_follow_their_bessel_form(kernel, nu):
    def covariance(a, b):
        r = np.sqrt(2 * nu) * np.linalg.norm(a[:, None] - b, axis=2).clip(1e-12) / 0.7
        return 4 * 2 ** (1 - nu) / special.gamma(nu) * r**nu * special.kv(nu, r)

    x, at = np.random.default_rng(0).normal(size=(2, 12, 2))
    gp = sl.load(f"gp:kernel={kernel},length_scale=0.7,amplitude=2,noise=0.3")
    exact = covariance(at, x) @ np.linalg.inv(covariance(x, x) + 0.09 * np.eye(12))
    np.testing.assert_allclose(sl.jacobian(gp, x, x[:, 0], at), exact, atol=1e-9)
    assert sl.load(gp.label) == gp


def test_an_unknown_kernel_is_refused_with_the_choices():
    with pytest.raises(sl.InputError, match="matern32"):
        sl.load("gp:kernel=cosine")
