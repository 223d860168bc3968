"""Indexed SymPy expressions of symbolic size: derivatives, proofs and counterexamples."""
