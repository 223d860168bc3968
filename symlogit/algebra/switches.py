"""The comparisons that select the branch of a piecewise-defined function."""

import itertools
from functools import lru_cache

import sympy as sp

from symlogit.algebra.nodes import Delta

# Two expressions whose order selects a branch. The boundary is where they are equal.
Switch = tuple[sp.Expr, sp.Expr]

RELATIONS = (sp.Eq, sp.Ne, sp.Lt, sp.Le, sp.Gt, sp.Ge)
KINK_TYPES = frozenset({sp.Abs, sp.Max, sp.Min})
JUMP_TYPES = frozenset({sp.sign, sp.Heaviside, Delta, sp.floor, sp.ceiling, *RELATIONS})
SWITCH_TYPES = KINK_TYPES | JUMP_TYPES
# The signs of lhs − rhs at which each relation is true.
SATISFYING_SIGNS = {
    "==": frozenset({0}),
    "!=": frozenset({-1, 1}),
    "<": frozenset({-1}),
    "<=": frozenset({-1, 0}),
    ">": frozenset({1}),
    ">=": frozenset({0, 1}),
}


@lru_cache(maxsize=1 << 12)
def get_switches(node: sp.Basic) -> tuple[Switch, ...]:
    """Return the switches of `node` itself, without those of its arguments."""
    if type(node) not in SWITCH_TYPES:
        return ()
    if isinstance(node, sp.floor | sp.ceiling):
        # The first switch is zero at every jump. The others locate the three jumps nearest to 0.
        return tuple((node.args[0], level) for level in (node, *map(sp.Integer, (-1, 0, 1))))
    if isinstance(node, sp.Abs | sp.sign | sp.Heaviside):
        return ((node.args[0], sp.S.Zero),)
    return tuple(itertools.combinations(node.args, 2))
