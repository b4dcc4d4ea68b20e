"""The classical smoothers beside scikit-learn and SciPy, and the time that a match takes."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from scipy.interpolate import make_smoothing_spline
from sklearn import linear_model
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF
from sklearn.neighbors import KNeighborsRegressor
from threadpoolctl import threadpool_limits
from timing import machine, print_table, seconds

import smootherlab as sl


def fitting(estimator: Any) -> Callable[[np.ndarray, np.ndarray], np.ndarray]:
    return lambda x, y: estimator.fit(x, y).predict(x)


def scipy_spline(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    order = x[:, 0].argsort()
    return make_smoothing_spline(x[order, 0], y[order])(x[:, 0])


# our learner, its task, and a peer that fits the same model
PAIRS = [
    ("ols", "linear:d=20", fitting(linear_model.LinearRegression())),
    ("lasso", "sparse:d=20", fitting(linear_model.Lasso(0.1, fit_intercept=False))),
    ("knn", "linear:d=20", fitting(KNeighborsRegressor())),
    (
        "gp:length_scale=0.5",
        "legendre",
        fitting(GaussianProcessRegressor(RBF(0.5), alpha=0.01, optimizer=None)),
    ),
    ("spline:df=gcv", "legendre", scipy_spline),
]


def main() -> None:
    print(machine(), "; one thread\n", sep="")
    rows = []
    for spec, task, peer in PAIRS:
        for n in (64, 500):
            p = sl.sample(task, n=n)
            ours = seconds(partial(sl.predict, sl.load(spec), p.x, p.y))
            theirs = seconds(partial(peer, p.x, p.y))
            rows.append(
                [spec, str(n), *(f"{v:.2f}" for v in (1e3 * ours, 1e3 * theirs, theirs / ours))]
            )
    print_table(["Fit and predict", "n", "ms", "Peer, ms", "Peer ÷ ours"], rows)

    rows = []
    for task, n in [("legendre", 64), ("legendre", 500), ("linear:d=20", 64), ("sparse", 500)]:
        taken = seconds(partial(sl.match, "knn", problems=1, n=n, task=task), repeats=3)
        rows.append([task, str(n), f"{taken:.2f}"])
    print_table(["Match on one prompt", "n", "Seconds"], rows)


if __name__ == "__main__":
    torch.set_num_threads(1)
    with threadpool_limits(1):
        main()
