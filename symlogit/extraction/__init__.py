"""Likelihoods taken from LaTeX: one formula, or the objective of a whole document."""
