"""Fit on Dask collections. The solver runs in this process, and its passes run on the workers."""

from symlogit.errors import needs_extra

with needs_extra("distributed"):
    from symlogit.distributed.fitting import fit

__all__ = ["fit"]
