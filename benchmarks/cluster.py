"""The local Dask cluster on which symlogit and dask-glm are timed."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import cycle
from typing import Any

import numpy as np
from objectives import compute_l1_gap
from timing import loosest

BLOCK_COUNT = 8


@contextmanager
def distribute_arrays(*arrays: Any) -> Iterator[list[Any]]:
    """Start two worker processes, and yield Dask arrays whose blocks alternate between them."""
    import dask.array as da
    from distributed import Client, wait

    with Client(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as client:
        distributed_arrays = []
        for array in arrays:
            blocks = []
            for block, worker in zip(
                np.array_split(array, BLOCK_COUNT), cycle(sorted(client.nthreads())), strict=False
            ):
                future = client.scatter(block, workers=[worker], hash=False)
                blocks.append(da.from_delayed(future, block.shape, dtype=block.dtype))
            distributed_arrays.append(da.concatenate(blocks).persist())
        wait(distributed_arrays)
        yield distributed_arrays


def time_dask_glm(X: Any, y: Any, best: float) -> dict[str, tuple[float, float]]:
    """Return each solver's time and gap, for logistic regression with no intercept or penalty."""
    from dask_glm import algorithms

    def fit(solver: str, tol: float) -> list[Any]:
        return [(getattr(algorithms, solver)(*arrays, tol=tol), 0.0)]

    compute_gap = partial(compute_l1_gap, X, y, [0.0], [best])
    with distribute_arrays(X, y) as arrays:
        return {name: loosest(partial(fit, name), compute_gap) for name in ("newton", "lbfgs")}
