"""Write a likelihood once: check a derivation, typeset a proved one, and get a fast trainer.

Imports are lazy, because SymPy takes longer to import than most commands to start.
"""

lazy from symlogit.algebra.lift import prove
lazy from symlogit.algebra.nodes import NormalCdf, NormalPdf
lazy from symlogit.algebra.proof import Proof, Verdict
lazy from symlogit.checking.check import check, check_text
lazy from symlogit.errors import ProofError, SymlogitError
lazy from symlogit.lookup import model
lazy from symlogit.modelling import Model
lazy from symlogit.models.symbols import K, eta, thresholds, y
lazy from symlogit.pipeline import build
lazy from symlogit.tables.fitting import fit_table

__all__ = [
    "K",
    "Model",
    "NormalCdf",
    "NormalPdf",
    "Proof",
    "ProofError",
    "SymlogitError",
    "Verdict",
    "build",
    "check",
    "check_text",
    "eta",
    "fit_table",
    "model",
    "prove",
    "thresholds",
    "y",
]
