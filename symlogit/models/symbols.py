"""The symbols in which one row's log-likelihood is written."""

from typing import Any

import sympy as sp


class Predictor(sp.Symbol):
    """A linear predictor. `eta[k]` is that of class or alternative k."""

    _iterable = False
    __iter__ = None

    def __getitem__(self, position: Any) -> sp.Indexed:
        return sp.IndexedBase(self.name, real=True)[position]


eta = Predictor("eta", real=True)
y = sp.Symbol("y", real=True)

# Classes run from 1 to K. An ordinal class y lies between thresholds[y - 1] and thresholds[y].
K = sp.Symbol("K", integer=True, positive=True)
thresholds = sp.IndexedBase("thresholds", real=True)
