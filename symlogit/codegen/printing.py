"""Print kernel expressions as NumPy statements, with shared values named for what they are."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

import sympy as sp

from symlogit.algebra.calculus import free
from symlogit.codegen.kernels import SIGN, leaves
from symlogit.codegen.primitives import LogGamma, Primitive, Sigmoid, Softplus
from symlogit.errors import UnsupportedError

LINE_WIDTH = 92  # of a statement, before it is indented
SUM, PRODUCT, UNARY, POWER, ATOM = range(5)

_NUMPY_NAMES = {
    **{getattr(sp, name): name for name in "exp log sin cos tan sinh cosh tanh sign floor".split()},
    **{getattr(sp, f"a{name}"): f"arc{name}" for name in "sin cos tan sinh cosh tanh".split()},
    sp.Abs: "abs",
}
_RECIPROCALS = {
    sp.cot: sp.tan,
    sp.sec: sp.cos,
    sp.csc: sp.sin,
    sp.coth: sp.tanh,
    sp.sech: sp.cosh,
    sp.csch: sp.sinh,
}


class Statements:
    """The body of one function. `names` gives each input's Python name."""

    def __init__(
        self,
        results: Any,
        names: Mapping[sp.Expr, str],
        scalars: Iterable[sp.Symbol],
        reserved: Iterable[str],
    ) -> None:
        self.lines: list[str] = []
        self._names: dict[sp.Basic, str] = dict(names)
        self._scalars = frozenset(scalars)
        self._taken = {*names.values(), *reserved}
        self._uses: Counter[sp.Basic] = Counter()
        for expr in leaves(results):
            self._count(expr)

    def _count(self, expr: sp.Basic) -> None:
        expr = -expr if self._is_negated_sum(expr) else _unsigned(expr)
        self._uses[expr] += 1
        if self._uses[expr] == 1:
            for part in expr.args:
                self._count(part)

    def _is_negated_sum(self, expr: sp.Basic) -> bool:
        return bool(expr.is_Add) and not self._uses[expr] and self._uses[-expr] > 0

    def assign(self, name: str, expr: sp.Expr) -> str:
        """Give a result its own name, unless it has one, and return that name."""
        if expr not in self._names:
            self._uses[expr] = min(self._uses[expr], 1)
            code = self._code(expr)[0]
            if expr in self._names:
                return self._names[expr]
            self._define(expr, name, code)
        return self._names[expr]

    def code(self, expr: sp.Basic) -> str:
        return self._code(expr)[0]

    def _define(self, expr: sp.Basic, name: str, code: str) -> None:
        self._names[expr] = self._fresh(name)
        self.lines.append(f"{self._names[expr]} = {code}")

    def _fresh(self, stem: str) -> str:
        name = next(
            n for n in (stem, *(f"{stem}_{k}" for k in range(2, 999))) if n not in self._taken
        )
        self._taken.add(name)
        return name

    def _code(self, expr: sp.Basic) -> tuple[str, int]:
        if expr in self._names:
            return self._names[expr], ATOM
        if isinstance(expr, Primitive) and expr.outputs:
            return self._joint(expr), ATOM
        if isinstance(expr, Softplus | Sigmoid) and self._with_sibling(expr.args[0]):
            return self._names[expr], ATOM
        code, precedence = self._plain(expr)
        worth_a_name = (
            self._uses[expr] > 1 or len(code) > LINE_WIDTH // 2 and not (expr.is_Add or expr.is_Mul)
        )
        if worth_a_name and free(expr) and isinstance(expr, sp.Expr) and _unsigned(expr) is expr:
            self._define(expr, self._meaning(expr), code)
            return self._names[expr], ATOM
        return code, precedence

    def _joint(self, expr: Primitive) -> str:
        """One call that gives several primitives at once."""
        arguments = ", ".join(map(self.code, expr.args))
        siblings = {type(used).stem: used for used in self._uses if _same_call(used, expr)}
        targets = [self._fresh(stem) if stem in siblings else "_" for stem in expr.outputs]
        self._names.update(
            (siblings[s], name)
            for s, name in zip(expr.outputs, targets, strict=True)
            if s in siblings
        )
        self.lines.append(f"{', '.join(targets)} = {expr.call}({arguments})")
        return self._names[expr]

    def _with_sibling(self, argument: sp.Expr) -> bool:
        """Define the softplus and the sigmoid of one argument together, if both are used."""
        pair = Softplus(argument), Sigmoid(argument)
        if not all(part in self._uses for part in pair):
            return False
        code = self.code(argument)
        self._names.update((part, self._fresh(self._meaning(part))) for part in pair)
        targets = ", ".join(self._names[part] for part in pair)
        self.lines.append(f"{targets} = softplus_and_sigmoid({code})")
        return True

    def _within(self, expr: sp.Basic, precedence: int) -> str:
        code, own = self._code(expr)
        return code if own >= precedence else f"({code})"

    def _plain(self, expr: sp.Basic) -> tuple[str, int]:
        if expr.is_Integer or (expr.is_Rational and sp.Rational(repr(float(expr))) == expr):
            return repr(float(expr)), UNARY if expr < 0 else ATOM
        if expr.is_Rational:
            return f"{expr.p} / {expr.q}", PRODUCT
        if expr in (sp.pi, sp.E, sp.oo, -sp.oo, sp.EulerGamma):
            known = {sp.pi: "np.pi", sp.E: "np.e", sp.oo: "np.inf", sp.EulerGamma: "np.euler_gamma"}
            return known.get(expr, "-np.inf"), UNARY if expr == -sp.oo else ATOM
        if self._is_negated_sum(expr):
            return f"-{self._within(-expr, ATOM)}", UNARY
        if expr.is_Add:
            return self._sum(expr), SUM
        if expr.is_Mul or (expr.is_Pow and expr.exp.is_Number and expr.exp < 0):
            return self._product(expr), PRODUCT
        if expr.is_Pow:
            if expr.exp == sp.S.Half:
                return f"np.sqrt({self.code(expr.base)})", ATOM
            exponent = str(expr.exp) if expr.exp.is_Integer else self._within(expr.exp, ATOM)
            return f"{self._within(expr.base, ATOM)} ** {exponent}", POWER
        if isinstance(expr, sp.Rel):
            return f"{self.code(expr.lhs)} {expr.rel_op} {self.code(expr.rhs)}", SUM
        if isinstance(expr, sp.And | sp.Or):
            joint = " & " if isinstance(expr, sp.And) else " | "
            return joint.join(f"({self.code(part)})" for part in sp.ordered(expr.args)), SUM
        if expr is sp.true:
            return "True", ATOM
        if expr.func in _RECIPROCALS:
            return f"1.0 / {self.code(_RECIPROCALS[expr.func](*expr.args))}", PRODUCT
        return self._call(expr), ATOM

    def _call(self, expr: sp.Basic) -> str:
        if isinstance(expr, sp.Piecewise):
            (value, condition), *rest = expr.args
            otherwise = self.code(sp.Piecewise(*rest)) if rest else "np.nan"
            return f"np.where({self.code(condition)}, {self.code(value)}, {otherwise})"
        if isinstance(expr, sp.Max | sp.Min):
            function = "np.maximum" if isinstance(expr, sp.Max) else "np.minimum"
            return f"{function}({self.code(expr.args[0])}, {self.code(expr.func(*expr.args[1:]))})"
        if isinstance(expr, Primitive):
            arguments = list(map(self.code, expr.args))
            if isinstance(expr, LogGamma):
                arguments[0] = str(expr.args[0])
            return f"{expr.call}({', '.join(arguments)})"
        if expr.func not in _NUMPY_NAMES:
            raise UnsupportedError(
                f"{expr.func.__name__} in {expr} cannot be computed by a generated module"
            )
        return f"np.{_NUMPY_NAMES[expr.func]}({self.code(expr.args[0])})"

    def _ordered(self, parts: Iterable[sp.Expr]) -> list[sp.Expr]:
        """Scalars first, so that NumPy combines them before it touches an array."""
        return sorted(parts, key=lambda p: (not free(p) <= self._scalars, sp.default_sort_key(p)))

    def _sum(self, expr: sp.Expr) -> str:
        terms = self._ordered(expr.args)
        lead = next((term for term in terms if _unsigned(term) is term), terms[0])
        code = self._within(lead, SUM)
        for term in (term for term in terms if term is not lead):
            sign = "+" if _unsigned(term) is term else "-"
            code += f" {sign} {self._within(_unsigned(term), PRODUCT)}"
        return code

    def _product(self, expr: sp.Expr) -> str:
        if _unsigned(expr) is not expr:
            return f"-{self._within(_unsigned(expr), PRODUCT)}"
        code = ""
        factors = self._ordered(sp.Mul.make_args(expr))
        below = [
            f
            for f in factors
            if f.is_Pow and f.exp.is_Number and f.exp < 0 and (f is expr or self._uses[f] < 2)
        ]
        for factor in factors:
            if factor not in below:
                code += f"{' * ' if code else ''}{self._within(factor, UNARY if code else PRODUCT)}"
        for factor in below:
            code = f"{code or '1.0'} / {self._within(factor.base**-factor.exp, POWER)}"
        return code

    def _meaning(self, expr: sp.Expr) -> str:
        """A name that says what a shared value is."""
        varying = [part for part in expr.args if not free(part) <= self._scalars]
        named = [self._name_within(part) for part in varying or filter(free, expr.args)]
        subject = next((name for name in named if 0 < len(name) < 26), "")
        if expr.is_Mul and SIGN in expr.args and len(expr.args) == 2:
            return "margin"
        if expr.is_Add and len(varying) == 2 and "y" in named:
            return "residual"
        if expr.is_Add:
            return f"shifted_{subject}" if subject and len(named) == 1 else "sum_of_terms"
        if expr.is_Mul:
            return f"scaled_{subject}" if subject else "product"
        if expr.is_Pow:
            powers = {
                -1: "inverse_{}",
                2: "{}_squared",
                -2: "inverse_{}_squared",
                -3: "inverse_{}_cubed",
            }
            powers |= {3: "{}_cubed", 4: "{}_fourth", -4: "inverse_{}_fourth"}
            return powers.get(expr.exp, "power_of_{}").format(subject or "sum")
        stem = expr.stem if isinstance(expr, Primitive) else expr.func.__name__.lower()
        if isinstance(expr, LogGamma):
            return stem + ("", "_slope", "_bend", "_third")[expr.args[0]]
        return (
            f"{stem}_{'minus_' * (expr.args[0] not in self._names)}{subject}"
            if subject
            else f"{stem}_term"
        )

    def _name_within(self, part: sp.Basic) -> str:
        name = self._names.get(part) or (
            self._names.get(-part, "") if isinstance(part, sp.Expr) else ""
        )
        return name.rpartition(".")[2]


def _unsigned(expr: sp.Basic) -> sp.Basic:
    """Without a leading minus, which is not worth a name of its own."""
    return -expr if (expr.is_Mul or expr.is_Number) and expr.as_coeff_Mul()[0] < 0 else expr


def _same_call(a: sp.Basic, b: Primitive) -> bool:
    return isinstance(a, Primitive) and a.call == b.call and a.args == b.args
