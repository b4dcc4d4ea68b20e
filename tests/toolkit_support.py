"""Small learners whose diagnostics are known in closed form."""

import torch

from smootherlab.learners.base import Learner
from smootherlab.learners.derivatives import Derivatives
from smootherlab.learners.traits import Traits


class Matrix(Learner, Derivatives):
    """ŷ = Sy for a given S. x is each row's index."""

    traits = Traits(linear=True, portable=False)

    def __init__(self, matrix):
        self.matrix = torch.tensor(matrix)

    def __call__(self, x, y, x_query):
        return self.jacobian(x, y, x_query) @ y

    def jacobian(self, x, y, x_query):
        return self.matrix[x_query[:, 0].long()][:, x[:, 0].long()]


class Pointwise(Learner):
    """ŷᵢ = g(yᵢ), at the row nearest to the query."""

    def __init__(self, g):
        self.g = g

    def __call__(self, x, y, x_query):
        return self.g(y)[torch.cdist(x_query, x).argmin(1)]
