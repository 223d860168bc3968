"""Focal loss as an XGBoost objective, with a derived gradient and Hessian."""

import numpy as np
import xgboost
from likelihoods import focal

from symlogit.boosting import make_objective

rng = np.random.default_rng(0)
X = rng.normal(size=(4000, 5))
y = (X[:, 0] * X[:, 1] + 0.3 * rng.normal(size=4000) > 0.5).astype(int)
trees = xgboost.XGBClassifier(objective=make_objective(focal), n_estimators=60, max_depth=4)
print(f"held-out accuracy {trees.fit(X[:3000], y[:3000]).score(X[3000:], y[3000:]):.2f}")
