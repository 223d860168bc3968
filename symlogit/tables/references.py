"""Find the column references in a formula's Python expressions, and replace them with aliases.

An alias is a valid identifier that no function shadows, whatever the column's name is.
"""

import ast
import builtins
import re

lazy from formulaic.transforms import TRANSFORMS
lazy from formulaic.utils.code import sanitize_variable_names

from symlogit.tables.columns import Usage, Variable
from symlogit.tables.table import Table


class ReferenceRewriter(ast.NodeTransformer):
    """Without a `table`, every name that could be a column is recorded as one."""

    def __init__(self, table: Table | None) -> None:
        self._table = table
        self.variables: dict[str, Variable] = {}  # by alias
        self._spellings: dict[str, str] = {}  # by alias
        self._aliases: dict[tuple[str, Usage], str] = {}
        self._quoted_names: dict[str, str] = {}
        self._local_names: set[str] = set()

    def create_alias(self, name: str, usage: Usage, spelling: str) -> str:
        """`spelling` is the reference as the formula has it."""
        alias = self._aliases.setdefault((spelling, usage), f"_column_{len(self._aliases)}_")
        name = self._table.get_column(name).name if self._table else name
        self.variables[alias], self._spellings[alias] = Variable(name, usage), spelling
        return alias

    def rewrite_expression(self, expression: str) -> str:
        self._quoted_names = {}
        code = sanitize_variable_names(expression, {}, self._quoted_names, template="_quoted_{}")
        tree = ast.parse(code, mode="eval")
        self._local_names = {node.arg for node in ast.walk(tree) if isinstance(node, ast.arg)} | {
            node.id
            for node in ast.walk(tree)
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)
        }
        return ast.unparse(self.visit(tree))

    def restore_spellings(self, text: str) -> str:
        return re.sub(r"_column_\d+_", lambda match: self._spellings.get(match[0], match[0]), text)

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return self._rewrite_reference(node, Usage.OPERAND)

    def visit_Attribute(self, node: ast.Attribute) -> ast.expr:
        return self._rewrite_reference(node, Usage.OPERAND)

    def visit_Call(self, node: ast.Call) -> ast.expr:
        if _get_quoted_name(node) is not None:
            return self._rewrite_reference(node, Usage.OPERAND)
        if isinstance(node.func, ast.Attribute):
            is_text_method = node.func.attr == "isin" and _contains_text(node)
            usage = Usage.CLASS if is_text_method else Usage.OPERAND
            node.func.value = self._rewrite_reference(node.func.value, usage)
        elif not isinstance(node.func, ast.Name):
            node.func = self.visit(node.func)
        is_categorical = isinstance(node.func, ast.Name) and node.func.id == "C"
        node.args = [
            self._rewrite_reference(
                argument, Usage.IDENTIFIER if is_categorical and index == 0 else Usage.OPERAND
            )
            for index, argument in enumerate(node.args)
        ]
        node.keywords = list(map(self.visit, node.keywords))
        return node

    def visit_Compare(self, node: ast.Compare) -> ast.expr:
        """A column that is compared with text holds labels, even if they look like numbers."""
        operands = [node.left, *node.comparators]
        has_text = any(isinstance(o, ast.Constant) and _contains_text(o) for o in operands)
        usage = Usage.CLASS if has_text else Usage.OPERAND
        node.left, *node.comparators = (self._rewrite_reference(o, usage) for o in operands)
        return node

    def _rewrite_reference(self, node: ast.expr, usage: Usage) -> ast.expr:
        spelling = ast.unparse(node)
        if (name := _get_quoted_name(node)) is not None:
            return ast.Name(self.create_alias(name, usage, spelling))
        if isinstance(node, ast.Attribute):
            is_dotted_name = all(map(str.isidentifier, spelling.split(".")))
            if is_dotted_name and (self._table is None or self._table.find_column(spelling)):
                alias = self.create_alias(spelling, usage, spelling)
                if self._table:
                    return ast.Name(alias)
            return ast.Attribute(self._rewrite_reference(node.value, Usage.OPERAND), node.attr)
        if not isinstance(node, ast.Name):
            rewritten: ast.expr = self.visit(node)
            return rewritten
        if (name := self._quoted_names.get(node.id)) is not None:
            return ast.Name(self.create_alias(name, usage, f"`{name}`"))
        is_column = self._table is not None and self._table.find_column(node.id, exact=True)
        is_global = node.id in TRANSFORMS or hasattr(builtins, node.id)
        if node.id in self._local_names or (is_global and not is_column):
            return node
        return ast.Name(self.create_alias(node.id, usage, node.id))


def _get_quoted_name(node: ast.expr) -> str | None:
    """Return the argument of Patsy's `Q("name")`."""
    match node:
        case ast.Call(func=ast.Name("Q"), args=[ast.Constant(str(name))]):
            return name
    return None


def _contains_text(node: ast.expr) -> bool:
    return any(isinstance(n, ast.Constant) and isinstance(n.value, str) for n in ast.walk(node))
