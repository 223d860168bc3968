"""From a likelihood to a stable, proved, vectorised kernel, and from there to a linked module."""
