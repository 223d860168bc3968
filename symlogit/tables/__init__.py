"""Fit a model to a table in a file.

`reader` returns a `Table` of raw cells, `columns` converts them to numbers or labels, and `design`
or `formula` builds the matrix. Optional dependencies are imported lazily.
"""
