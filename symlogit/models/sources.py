"""The formulas of the two classic derivations, of logistic and of softmax regression.

Each is stated here by hand, and decided against what the algebra derives from the catalogue's
likelihood. Nothing in a generated module or derivation comes from this file.
"""

from collections.abc import Iterator
from functools import partial

import sympy as sp
from sympy import exp, log

from symlogit.algebra.calculus import differentiate, substitute, unfold
from symlogit.algebra.lift import limit
from symlogit.algebra.matrices import Matrix
from symlogit.algebra.nodes import Array, Axis, Delta, Domain, Index, Prod, Total
from symlogit.algebra.proof import Verdict
from symlogit.models.identities import Identity, identity
from symlogit.models.likelihood import CLASSES, Likelihood

ROWS, COLUMNS = Axis.of("m"), Axis.of("n")
i, j, k, l = Index("i", ROWS), Index("j", COLUMNS), Index("k", CLASSES), Index("l", CLASSES)
x, RATE = Array("x"), sp.Symbol("alpha", positive=True)
X = Matrix.of(x, ROWS, COLUMNS)


def logistic_identities(model: Likelihood) -> Iterator[Identity]:
    assert model.mean is not None
    theta, y, (eta,) = Array("theta"), Array("y", Domain.BINARY), model.predictors
    score = Total(theta[j] * x[i, j], j)
    row = substitute(model.loglik, {eta: score, model.y: y[i]})
    loglik = Total(row, i)
    slope = partial(differentiate, variable=theta[j])
    h = 1 / (1 + exp(-score))

    yield identity("h → 1 as θᵀx → +∞", limit(model.mean, eta, sp.oo), 1)
    yield identity("h → 0 as θᵀx → −∞", limit(model.mean, eta, -sp.oo), 0)
    no, yes = (substitute(exp(case), {eta: score}) for case in model.cases(model.loglik))
    yield identity("P(y=1|x) = h", yes, h)
    yield identity("P(y=0|x) = 1 − h", no, 1 - h)
    density = h ** y[i] * (1 - h) ** (1 - y[i])
    yield identity("P(y|x) = hʸ (1 − h)¹⁻ʸ", exp(row), density)
    term = y[i] * log(h) + (1 - y[i]) * log(1 - h)
    yield identity("l = ln L", loglik, log(Prod(density, i)))
    yield identity("ln L = Σ y log h + (1 − y) log(1 − h)", log(Prod(density, i)), Total(term, i))
    slope_of_h = slope(substitute(model.mean, {eta: score}))
    yield identity(
        "∂h/∂θⱼ = e^(−θᵀx) xⱼ / (1 + e^(−θᵀx))²",
        slope_of_h,
        exp(-score) / (1 + exp(-score)) ** 2 * x[i, j],
    )
    yield identity("∂h/∂θⱼ = h (1 − h) xⱼ", slope_of_h, h * (1 - h) * x[i, j])
    by_elements = Total((y[i] - h) * x[i, j], i)
    for name, line in {
        "Σ ∂/∂θⱼ [y log h + (1 − y) log(1 − h)]": Total(slope(term), i),
        "Σ (y/h − (1 − y)/(1 − h)) ∂h/∂θⱼ": Total((y[i] / h - (1 - y[i]) / (1 - h)) * slope(h), i),
        "Σ (y (1 − h) − (1 − y) h) xⱼ": Total((y[i] * (1 - h) - (1 - y[i]) * h) * x[i, j], i),
        "Σ (y − h) xⱼ": by_elements,
    }.items():
        yield identity(f"∂l/∂θⱼ = {name}", slope(loglik), line)
    yield identity(
        "ascent: θⱼ + α ∂l/∂θⱼ = θⱼ + α Σ (y − h) xⱼ",
        theta[j] + RATE * slope(loglik),
        theta[j] + RATE * by_elements,
    )
    yield from _by_differentials(
        Matrix(loglik), Matrix.of(theta, COLUMNS), Matrix.of(y, ROWS), Matrix(by_elements, j)
    )


def _by_differentials(
    loglik: Matrix, theta: Matrix, y: Matrix, by_elements: Matrix
) -> Iterator[Identity]:
    one, step = Matrix.build(ROWS, None, lambda _: 1), Matrix.of(Array("dtheta"), COLUMNS)

    def d(value: Matrix) -> Matrix:
        return value.differential(theta, step)

    def over(top: Matrix, bottom: Matrix) -> Matrix:
        return top * bottom.map(lambda entry: 1 / entry)

    a = -(X @ theta)
    w = one + a.map(exp)
    h = over(one, w)
    l1, l2 = (y - one).T @ X @ theta, one.T @ w.map(log)
    yield identity(
        "l = yᵀ log h + (1 − y)ᵀ log(1 − h)",
        loglik,
        y.T @ h.map(log) + (one - y).T @ (one - h).map(log),
    )
    yield identity("l = (y − 1)ᵀXθ − 1ᵀ log(1 + e^(−Xθ))", loglik, l1 - l2)
    yield identity("dl = dl₁ − dl₂", d(loglik), d(l1) - d(l2))
    yield identity("dl₁ = (y − 1)ᵀX dθ", d(l1), (y - one).T @ X @ step)

    free_vector = Array("v")
    v = Matrix.of(free_vector, ROWS)

    def at(value: Matrix, vector: Matrix) -> Matrix:
        return value.map(lambda entry: unfold(entry, free_vector[i], vector.at(i)))

    by_w = at((one.T @ v.map(log)).derivative(v), w)
    by_a = at((one.T @ (one + v.map(exp)).map(log)).derivative(v), a)
    yield identity("∂l₂/∂w = 1/w", by_w, over(one, w))
    yield identity("∂l₂/∂a = ∂l₂/∂w ⊙ eᵃ", by_a, by_w * a.map(exp))
    yield identity("∂l₂/∂a = eᵃ/w", by_a, over(a.map(exp), w))
    for name, line in {
        "1ᵀ d log w": one.T @ d(w.map(log)),
        "1ᵀ (1/w ⊙ dw)": one.T @ (h * d(w)),
        "(1 ⊙ 1/w)ᵀ dw": (one * h).T @ d(w),
        "(1/w)ᵀ dw": h.T @ d(w),
        "(∂l₂/∂w)ᵀ dw": by_w.T @ d(w),
        "(∂l₂/∂w)ᵀ (eᵃ ⊙ da)": by_w.T @ (a.map(exp) * d(a)),
        "(∂l₂/∂w ⊙ eᵃ)ᵀ da": (by_w * a.map(exp)).T @ d(a),
        "(∂l₂/∂a)ᵀ da": by_a.T @ d(a),
        "(∂l₂/∂a)ᵀ (−X) dθ": by_a.T @ -X @ step,
        "−(e^(−Xθ)/(1 + e^(−Xθ)))ᵀ X dθ": -(over(a.map(exp), w).T @ X @ step),
    }.items():
        yield identity(f"dl₂ = tr[{name}]", d(l2), line.trace())
    slip = (by_w.T @ (a.map(exp) * d(w))).trace()
    yield identity(
        "dl₂ = tr[(∂l₂/∂w)ᵀ (eᵃ ⊙ dw)], a published slip for da", d(l2), slip, Verdict.REFUTED
    )
    gradient = loglik.derivative(theta)
    both = (y - one).T @ X @ step + over(a.map(exp), w).T @ X @ step
    yield identity("dl = (y − 1)ᵀX dθ + (e^(−Xθ)/(1 + e^(−Xθ)))ᵀ X dθ", d(loglik), both)
    yield identity("dl = tr[(y − σ(Xθ))ᵀ X dθ]", d(loglik), ((y - h).T @ X @ step).trace())
    yield identity("dl = tr[(∂l/∂θ)ᵀ dθ]", d(loglik), (gradient.T @ step).trace())
    yield identity("∂l/∂θ = Xᵀ(y − σ(Xθ))", gradient, X.T @ (y - h))
    yield identity("the element and matrix routes agree", by_elements, X.T @ (y - h))
    yield identity(
        "Hessian: −Xᵀ diag(h ⊙ (1 − h)) X",
        gradient.derivative(theta),
        -(X.T @ (h * (one - h)).diag() @ X),
    )


def softmax_identities(model: Likelihood, logistic: Likelihood) -> Iterator[Identity]:
    assert model.mean is not None and logistic.mean is not None
    w, y, (eta,) = Array("w"), Array("y", Domain.LABEL, CLASSES), model.predictors

    def score(label: sp.Expr) -> sp.Expr:
        return Total(w[label, j] * x[i, j], j)

    def derived(expr: sp.Expr, label: sp.Expr) -> sp.Expr:
        return unfold(substitute(expr, {model.y: label}), eta[k], score(k))

    def p(label: sp.Expr) -> sp.Expr:
        return exp(score(label)) / Total(exp(score(l)), l)

    loglik, chosen = Total(derived(model.loglik, y[i]), i), Delta(y[i], k)
    yield identity("(1) p(y=k|x) = exp(wₖᵀx) / Σ exp(wₗᵀx)", exp(derived(model.loglik, k)), p(k))
    yield identity("the probabilities sum to one", Total(derived(model.mean, k), k), 1)
    likelihood = Prod(Prod(p(k) ** chosen, k), i)
    yield identity("(2) L = ΠΠ p(y=k|x)^1{y=k}", exp(loglik), likelihood)
    double_sum = Total(Total(chosen * (score(k) - log(Total(exp(score(l)), l))), k), i)
    yield identity(
        "(3) l = log L = ΣΣ 1{y=k} (wₖᵀx − log Σ exp(wₗᵀx))", log(likelihood), double_sum
    )
    yield identity("(3) J = −ΣΣ 1{y=k} (wₖᵀx − log Σ exp(wₗᵀx))", -loglik, -double_sum)
    gradient, stated = differentiate(-loglik, w[k, j]), Total(x[i, j] * (chosen - p(k)), i)
    yield identity("(4) ∂J/∂wₖ = −Σ x (1{y=k} − p(y=k|x))", gradient, -stated)
    yield identity(
        "(5) wₖ − α ∂J/∂wₖ = wₖ + α Σ x (1{y=k} − p)",
        w[k, j] - RATE * gradient,
        w[k, j] + RATE * stated,
    )
    c, h = Index("c", CLASSES), Index("h", COLUMNS)
    hessian = Total(p(k) * (Delta(k, c) - p(c)) * x[i, j] * x[i, h], i)
    yield identity("Hessian: Σ pₖ (δₖₗ − pₗ) x xᵀ", differentiate(gradient, w[c, h]), hessian)
    yield identity(
        "shift invariance: l(w + v) = l(w)",
        unfold(loglik, w[k, j], w[k, j] + Array("v")[j]),
        loglik,
    )

    (total,) = model.loglik.atoms(Total)
    both = substitute(total.body, {total.bound[0]: 0}) + substitute(total.body, {total.bound[0]: 1})
    label = Array("y", Domain.BINARY)[i]
    two_classes = unfold(
        derived(model.loglik.xreplace({total: both}), label), w[k, j], Delta(k, 1) * w[1, j]
    )
    binary = substitute(logistic.loglik, {logistic.predictors[0]: score(1), logistic.y: label})
    yield identity("two classes with w₀ = 0 give logistic regression", two_classes, binary)
