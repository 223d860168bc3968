"""`symlogit.prove` on claims written in plain SymPy."""

import pytest
import sympy as sp
from sympy import Derivative as D
from sympy import KroneckerDelta as delta
from sympy import Product, Sum, exp, log

from symlogit import prove

m, n, K = sp.symbols("m n K", integer=True, positive=True)
i, j, k, l, c = sp.symbols("i j k l c", integer=True)
a, b, z = sp.symbols("a b z", real=True)
r = sp.Symbol("r", positive=True)
X, W, y, theta, u = map(sp.IndexedBase, ["X", "W", "y", "theta", "u"])
A, B = sp.MatrixSymbol("A", m, n), sp.MatrixSymbol("B", n, m)
S = sp.MatrixSymbol("S", n, n)
v, t = sp.MatrixSymbol("v", n, 1), sp.MatrixSymbol("t", m, 1)
rows, classes = (i, 1, m), (k, 1, K)


def sigmoid(x):
    return 1 / (1 + exp(-x))


def cdf(x):
    return (1 + sp.erf(x / sp.sqrt(2))) / 2


def score(label):
    return Sum(W[label, j] * X[i, j], (j, 1, n))


def softmax(label):
    return exp(score(label)) / Sum(exp(score(l)), (l, 1, K))


h = sigmoid(Sum(theta[j] * X[i, j], (j, 1, n)))
loglik = Sum(y[i] * log(h) + (1 - y[i]) * log(1 - h), rows)
cost = -Sum(delta(y[i], k) * log(softmax(k)), classes, rows)

TRUE = {
    "captured index": (D(Sum(theta[j] * X[i, j], (j, 1, n)), theta[j]), X[i, j]),
    "logistic gradient": (D(loglik, theta[j]), Sum((y[i] - h) * X[i, j], rows)),
    "logistic hessian": (
        D(loglik, theta[j], theta[k]),
        -Sum(h * (1 - h) * X[i, j] * X[i, k], rows),
    ),
    "log of a product": (log(Product(h ** y[i] * (1 - h) ** (1 - y[i]), rows)), loglik),
    "softmax sums to one": (Sum(softmax(k), classes), 1),
    "softmax gradient": (D(cost, W[k, j]), Sum((softmax(k) - delta(y[i], k)) * X[i, j], rows)),
    "softmax hessian": (
        D(cost, W[k, j], W[c, j]),
        Sum(softmax(k) * (delta(k, c) - softmax(c)) * X[i, j] ** 2, rows),
    ),
    "first term apart": (Sum(u[j], (j, 0, n)), u[0] + Sum(u[j], (j, 1, n))),
    "last term apart": (Sum(u[j], (j, 1, n - 1)) + u[n], Sum(u[j], (j, 1, n))),
    "square of a sum": (Sum(u[i], rows) ** 2, Sum(u[i] * u[j], rows, (j, 1, m))),
    "variance": (
        Sum((u[i] - Sum(u[i], rows) / m) ** 2, rows),
        Sum(u[i] ** 2, rows) - Sum(u[i], rows) ** 2 / m,
    ),
    "half exponent": ((exp(z / 2) + 1) ** 2, exp(z) + 2 * exp(z / 2) + 1),
    "normal symmetry": (cdf(-z), 1 - cdf(z)),
    "probit score": (D(log(cdf(z)), z), exp(-(z**2) / 2) / sp.sqrt(2 * sp.pi) / cdf(z)),
    "tanh": (2 * sigmoid(2 * z) - 1, sp.tanh(z)),
    "gamma recurrence": (sp.loggamma(r + 1), sp.loggamma(r) + log(r)),
    "digamma recurrence": (sp.polygamma(0, r + 2), sp.polygamma(0, r) + 1 / r + 1 / (r + 1)),
    "double angle": (sp.cos(2 * z), 1 - 2 * sp.sin(z) ** 2),
    "stable softplus": (log(1 + exp(z)), sp.Max(z, 0) + log(1 + exp(-abs(z)))),
    "limit": (sp.Limit(sigmoid(z), z, sp.oo), 1),
    "any function": (
        D(sp.Function("f")(2 * z) ** 2, z),
        2 * sp.Function("f")(2 * z) * D(sp.Function("f")(2 * z), z),
    ),
    "cyclic trace": (sp.Trace(A * B), sp.Trace(B * A)),
    "least squares": (D((A * v - t).T * (A * v - t), v), 2 * A.T * (A * v - t)),
    "trace gradient": (D(sp.Trace(A * B), A), B.T),
    "hadamard": (sp.DiagMatrix(t) * A * v, sp.HadamardProduct(t, A * v)),
    "log determinant": (D(log(sp.Determinant(S)), S), S.inv().T),
    "normal equations": (sp.MatMul(sp.Inverse(A.T * A), A.T, A, v), v),
    "ridge": (sp.Inverse(A.T * A + r * sp.Identity(n)) * (A.T * A * v + r * v), v),
}
FALSE = {
    "sign": (D(loglik, theta[j]), Sum((h - y[i]) * X[i, j], rows)),
    "factor": (D(loglik, theta[j]), Sum((y[i] - h) * X[i, j], rows) / m),
    "index": (D(cost, W[k, j]), Sum((softmax(c) - delta(y[i], k)) * X[i, j], rows)),
    "transpose": (D(sp.Trace(S * S), S), 2 * S),
    "shape": (D(sp.Trace(A * B), A), B),
    "range": (Sum(u[j], (j, 0, n)), Sum(u[j], (j, 1, n))),
    "root of a square": (sp.sqrt(a**2 * b**2), a * b),
    "sum of products": (Sum(u[i] * y[i], rows), Sum(u[i], rows) * Sum(y[i], rows)),
    "label is not binary": (y[i] ** 2, y[i]),
    "odd power": ((-r) ** n, r**n),
    "triangle": (Sum(u[j], (j, 1, i), rows), m * Sum(u[i], rows)),
    "tiny difference": (z + sp.Rational(1, 10**12), z),
}


@pytest.mark.parametrize("name", TRUE)
def test_true_claims_are_proved(name):
    assert prove(*TRUE[name]).verdict == "proved"


@pytest.mark.parametrize("name", FALSE)
def test_false_claims_are_refuted(name):
    proof = prove(*FALSE[name])
    assert proof.verdict == "refuted"
    assert "shapes" in proof.message or proof.counterexample.left != proof.counterexample.right


def test_binary_labels_are_an_assumption_that_is_listed():
    mixed = Sum(log(y[i] * h + (1 - y[i]) * (1 - h)), rows)
    proof = prove(mixed, loglik, binary=[y])
    assert proof.verdict == "proved"
    assert "y ∈ {0, 1}" in proof.assumptions


def test_agreement_without_a_proof_is_only_tested():
    proof = prove(Sum(i, rows), m * (m + 1) / 2)
    assert proof.verdict == "tested"
    assert not proof


def test_sides_that_are_never_both_defined_are_unchecked():
    assert prove(log(-1 - z**2), log(-1 - z**2)).verdict == "unchecked"


def test_an_unknown_function_is_named():
    proof = prove(sp.besselj(0, z), sp.besselj(0, z))
    assert proof.verdict == "unchecked"
    assert "besselj" in proof.message


def test_text_is_never_evaluated():
    with pytest.raises(ValueError, match="SymPy expressions"):
        prove("1 + 1", 2)
