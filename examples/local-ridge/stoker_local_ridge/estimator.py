"""An ordinary scikit-learn regressor, which knows nothing of Stoker."""

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.preprocessing import StandardScaler
from sklearn.utils.validation import check_is_fitted, validate_data


class LocalRidge(RegressorMixin, BaseEstimator):
    """Each row is predicted by a ridge regression whose weights fall off beyond its nearest `neighbours`."""

    def __init__(self, neighbours=20, alpha=1.0):
        self.neighbours = neighbours
        self.alpha = alpha

    def fit(self, X, y):
        X, y = validate_data(self, X, y, dtype=float, y_numeric=True)
        self.scaler_ = StandardScaler().fit(X)
        self.rows_, self.values_ = self.scaler_.transform(X), y.astype(float)
        return self

    def predict(self, X):
        check_is_fitted(self)
        X = validate_data(self, X, dtype=float, reset=False)
        return np.array([self._predict_row(row) for row in self.scaler_.transform(X)])

    def _predict_row(self, row):
        offsets = self.rows_ - row
        distances = (offsets**2).sum(axis=1)
        reach = np.sort(distances)[: self.neighbours][-1] + 1e-12
        weights = np.exp(-distances / reach)
        # Measured from the row itself, the intercept is the prediction. Only the slopes are penalised.
        design = np.column_stack([np.ones(len(offsets)), offsets])
        penalty = np.diag([0.0] + [self.alpha] * len(row))
        return np.linalg.solve((design.T * weights) @ design + penalty, (design.T * weights) @ self.values_)[0]
