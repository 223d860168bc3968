"""Types and errors that the whole runtime uses."""

from collections.abc import Callable, Iterator
from typing import Any

from numpy.typing import NDArray

type Array = NDArray[Any]

# A kernel yields a row's loss, then its first derivatives, then its second. It is a generator so
# that the orders share their intermediate values and a caller pays only for those that it takes.
type Kernel = Callable[..., Iterator[Any]]


class SeparationError(ValueError):
    """The data has no finite optimum. `fit` holds the last iterate."""

    fit: Any = None


class ConvergenceError(RuntimeError):
    """The solver stopped short of the optimum. `fit` holds the last iterate."""

    fit: Any = None
