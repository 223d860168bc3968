"""Check each block of rows where it lies, and run the generated solver on all of them."""

import inspect
from typing import Any

import numpy as np
from dask.base import compute, is_dask_collection
from dask.delayed import delayed
from distributed import get_client

import symlogit
from symlogit.distributed.partitions import concatenate_rows, select_rows, split_into_blocks
from symlogit.distributed.remote_table import RemoteTable, number_rows_from
from symlogit.loading import import_source
from symlogit.runtime.inputs import column_names
from symlogit.runtime.labels import as_labels, distinct

_compute: Any = compute


def fit(
    model: Any,
    X: Any,
    y: Any,
    *,
    sample_weight: Any = None,
    offset: Any = None,
    classes: Any = None,
    clusters: Any = None,
    **options: Any,
) -> Any:
    """The generated module's `fit`, for an X that is cut into blocks of rows.

    With a `distributed.Client` the blocks stay on its workers, and a lost block is computed again.
    """
    found = symlogit.model(model)
    if found.likelihood.response == "choice" or clusters is not None:
        raise ValueError("choice sets and clusters can span blocks, so they need a local fit")
    module = found.compile()
    inspect.signature(module.fit).bind(X, y, **options)  # raises TypeError for an unknown option
    (code,) = _persist_values([delayed((found.generate(), found.module_name), traverse=False)])
    blocks = split_into_blocks(X, y=y, sample_weight=sample_weight, offset=offset)
    if found.likelihood.response.is_label:
        examples = _compute(*(delayed(_select_label_examples)(*block[1:]) for block in blocks))
        labels = concatenate_rows(list(examples))
        if len(labels) == 0:
            raise ValueError("sample_weight is zero in every row")
        if classes is None:
            classes = module.MODEL.stated_classes(labels if is_dask_collection(y) else y)
        classes = module.MODEL.encode(as_labels(labels, "y").ravel(), None, classes)[1]
    parts = _persist_values([delayed(_read_block)(code, classes, *block) for block in blocks])
    table = RemoteTable.from_blocks(module, code, parts, module.MODEL.predictor_count(classes))
    data = module.Data(table, classes, column_names(X))
    return module.Training(module.Fit, data, **options).run()


def _persist_values(values: list[Any]) -> list[Any]:
    """Without a cluster nothing is kept, so the data may be larger than memory."""
    try:
        client: Any = get_client()
        return list(client.persist(values))
    except ValueError:
        return values


def _select_label_examples(y: Any, weights: Any, offset: Any, start: int) -> Any:
    """Return the first and the last row of y with each label, among those with weight."""
    labels = as_labels(y, "y").ravel()
    rows = np.arange(len(labels)) if weights is None else np.flatnonzero(np.ravel(weights) != 0)
    if len(rows):
        with number_rows_from(start):
            codes = distinct(labels[rows], "y", rows)[1]
        first, last = (np.unique(order, return_index=True)[1] for order in (codes, codes[::-1]))
        rows = np.union1d(rows[first], rows[::-1][last])
    return select_rows(y if hasattr(y, "iloc") else labels, rows)


def _read_block(
    code: tuple[str, str], classes: Any, X: Any, y: Any, weights: Any, offset: Any, start: int
) -> dict[str, Any] | None:
    """The fields of a block's table. Plain arrays can move to a worker that lacks the module."""
    module = import_source(*code)
    if weights is not None and not np.any(np.asarray(weights)):
        return None
    expected = None if classes is None else len(classes)
    with number_rows_from(start):
        table = module.read_data(
            module.MODEL, X, y, weights, offset, classes, None, None, expected
        ).table
    fields = {name: getattr(table, name) for name in ("X", "y", "weights", "offset", "rows")}
    return fields | {"start": start}
