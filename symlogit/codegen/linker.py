"""Copy the runtime definitions that a module reaches, as source text with their comments."""

import ast
import sys
from dataclasses import dataclass
from functools import cache
from importlib import resources

# Each file needs only those before it.
RUNTIME_ORDER = """basics stable normal gamma inputs labels threads blocks table family binary
    classes ordered choices curvature lasso objective progress costs sampling
    steering preconditioners secants newton quasi_newton wide working_sets solve following
    initialization scale descent firth problem covariance diagnosis evaluation
    summary storage inference results training path""".split()


@dataclass(frozen=True)
class Definition:
    module: str
    source: str
    uses: frozenset[str]


def _names_in(tree: ast.AST) -> frozenset[str]:
    """The global names that some code reads."""
    if isinstance(tree, ast.Module | ast.ClassDef):
        return frozenset().union(*map(_names_in, ast.iter_child_nodes(tree)))
    nodes = list(ast.walk(tree))
    names = frozenset(node.id for node in nodes if isinstance(node, ast.Name))
    if not isinstance(tree, ast.FunctionDef):
        return names
    assigned = {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
    return names - assigned - {node.arg for node in nodes if isinstance(node, ast.arg)}


@cache
def _runtime() -> tuple[dict[str, Definition], dict[str, tuple[str, str | None]], dict[str, str]]:
    """Every top-level definition, every outside import, and each file's docstring."""
    imports: dict[str, tuple[str, str | None]] = {}
    definitions, summaries = {}, {}
    for module in RUNTIME_ORDER:
        text = resources.files("symlogit.runtime").joinpath(f"{module}.py").read_text("utf-8")
        tree, lines, previous_end = ast.parse(text), text.splitlines(), 0
        summaries[module] = ast.get_docstring(tree) or ""
        for node in tree.body:
            source = "\n".join(lines[previous_end : node.end_lineno]).strip("\n")
            previous_end = node.end_lineno or 0
            match node:
                case ast.Import(names=[alias]):
                    imports[alias.asname or alias.name] = (source.removeprefix("import "), None)
                case ast.ImportFrom(module=str(origin)) if not origin.startswith("symlogit"):
                    imports.update({alias.name: (origin, alias.name) for alias in node.names})
                case (
                    ast.FunctionDef(name=name)
                    | ast.ClassDef(name=name)
                    | ast.Assign(targets=[ast.Name(id=name)])
                    | ast.TypeAlias(name=ast.Name(id=name))
                    | ast.AnnAssign(target=ast.Name(id=name))
                ):
                    assert name not in definitions, f"the runtime defines {name} twice"
                    definitions[name] = Definition(module, source, _names_in(node))
    return definitions, imports, summaries


def runtime_names() -> frozenset[str]:
    return frozenset([*_runtime()[0], *_runtime()[1]])


def link(own_code: str, headings: bool = True) -> tuple[str, dict[str, str]]:
    """The imports that a module's own code needs, and its source from each runtime file."""
    definitions, imports, summaries = _runtime()
    tree = ast.parse(own_code)
    own = {node.name for node in tree.body if isinstance(node, ast.FunctionDef | ast.ClassDef)}
    reached, pending = set(), list(_names_in(tree) - own)
    while pending:
        name = pending.pop()
        if name not in reached:
            reached.add(name)
            pending += definitions[name].uses if name in definitions else ()
    sections = {}
    for module in RUNTIME_ORDER:
        sources = [
            d.source for name, d in definitions.items() if name in reached and d.module == module
        ]
        if sources and headings and module != "basics":
            comment = "\n".join(f"# {line}".rstrip() for line in summaries[module].splitlines())
            sources.insert(0, f"# {'-' * 98}\n{comment}")
        sections[module] = "\n\n\n".join(sources)
    return _import_lines([imports[name] for name in reached if name in imports]), sections


def _import_lines(imports: list[tuple[str, str | None]]) -> str:
    groups = []
    for standard in (True, False):
        chosen = [
            i
            for i in imports
            if (i[0].split()[0].split(".")[0] in sys.stdlib_module_names) == standard
        ]
        lines = sorted(f"import {origin}" for origin, name in chosen if name is None)
        for origin in sorted({origin for origin, name in chosen if name is not None}):
            names = (name for module, name in chosen if module == origin and name is not None)
            ordered = sorted(
                names, key=lambda name: (not name.isupper(), name[0].islower(), name.lower())
            )
            lines.append(f"from {origin} import {', '.join(ordered)}")
        groups.append("\n".join(lines))
    return "\n\n".join(filter(None, groups))
