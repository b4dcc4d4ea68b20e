"""Any learner as a scikit-learn estimator. Only this module needs scikit-learn to be imported."""

import warnings
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from .diagnostics import arguments, basic
from .diagnostics.bayes import api as bayes
from .diagnostics.budget import plan
from .inputs import Array, as_context, as_pandas, matching_rows
from .learners.base import Learner
from .learners.rescaled import for_real_data
from .loading import as_learner
from .settings import require
from .subsample import subsample


class Regressor(RegressorMixin, BaseEstimator):
    """`learner` is whatever `smootherlab.predict` takes. `fit` only keeps the rows, as its context.

    X may have categories, as text or typed, and gaps. A learner other than `smoother` gets
    indicators and medians for those, and a network is rescaled. A long table is cut to the
    subsample that the dashboard uses, with a warning, and `rows_` has the positions that are kept.
    """

    def __init__(self, learner: Any = "smoother") -> None:
        self.learner = learner

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        return tags

    def fit(self, X: Any, y: Any) -> Self:
        require(y is not None, "Regressor requires y to be passed, but the target y is None.")
        table, learner = self._table(X, reset=True), for_real_data(as_learner(self.learner))
        model, coded, _ = arguments.coded(learner, table, fill=True)
        x, labels = as_context(coded, column_or_1d(y, warn=True))
        labels = labels[matching_rows(table, y)]
        n, d = x.shape
        rows = subsample(x, plan(model, n, basic.has_binary_labels(model, labels), d=d).rows)
        model.require_shape(len(rows), d)
        if len(rows) < n:
            warnings.warn(
                f"{model.label} was fitted to a subsample of {len(rows):,} of the {n:,} rows, "
                "spread evenly over x.",
                stacklevel=2,
            )
        self.learner_, self.rows_, self.y_ = learner, rows, labels[rows]
        self.X_ = table.iloc[rows] if isinstance(table, pd.DataFrame) else table[rows]
        return self

    def predict(self, X: Any) -> Array:
        model, x, y, queries = self._prompt(X)
        return basic.predict_in_parts(*arguments.prompt(model, x, y, queries))

    def intervals(self, X: Any, level: float = 0.9, of: str = "label") -> pd.DataFrame:
        """`fit`, `lower` and `upper` for each row of X, as from `smootherlab.intervals`."""
        table = bayes.intervals(*self._prompt(X), level=level, of=of)
        return table.set_axis(X.index) if isinstance(X, pd.DataFrame) else table

    def _table(self, X: Any, reset: bool) -> Any:
        """A frame keeps its columns' types. scikit-learn checks its names, and any array."""
        X = as_pandas(X)
        if isinstance(X, pd.DataFrame):
            return validate_data(self, X, reset=reset, skip_check_array=True)
        mixed = isinstance(X, list) and any(isinstance(c, str) for c in np.array(X, object).flat)
        X = np.array(X, object) if mixed else X
        return validate_data(self, X, reset=reset, dtype=None, ensure_all_finite="allow-nan")

    def _prompt(self, X: Any) -> tuple[Learner, Any, Array, Any]:
        check_is_fitted(self)
        queries = self._table(X, reset=False)
        if isinstance(self.X_, pd.DataFrame):
            queries = pd.DataFrame(queries).set_axis(self.X_.columns, axis=1)
        else:
            queries = np.asarray(queries)
        model, x, queries = arguments.coded(self.learner_, self.X_, queries, fill=True)
        return model, x, self.y_, queries
