"""The one Jinja environment, and the mark that every generated file carries."""

from functools import cache
from pathlib import Path
from typing import Any

import jinja2
from jinja2.nodes import EvalContext
from markupsafe import Markup, escape
from math_core import LatexToMathML

from symlogit.errors import SymlogitError
from symlogit.files import SIGNATURE
from symlogit.text import escape_lines

MARKER = f"{SIGNATURE}. Edits are lost when it is generated again."


@jinja2.pass_eval_context
def _escape_html_value(context: EvalContext, value: Any) -> Any:
    """Autoescaping alone passes control characters, bidi controls and surrogates through."""
    is_text = isinstance(value, str) and not isinstance(value, Markup)
    return escape_lines(value) if context.autoescape and is_text else value


@cache
def _environment(folder: Path | None) -> jinja2.Environment:
    loaders: list[jinja2.BaseLoader] = [jinja2.PackageLoader("symlogit.templates", "")]
    if folder is not None:
        if not folder.is_dir():
            raise SymlogitError(f"{folder}: no such template folder")
        loaders.insert(0, jinja2.FileSystemLoader(folder))
    return jinja2.Environment(
        loader=jinja2.ChoiceLoader(loaders),
        undefined=jinja2.StrictUndefined,
        autoescape=jinja2.select_autoescape(["html.jinja"]),
        finalize=_escape_html_value,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )


def render(template: str, folder: Path | None = None, /, **values: Any) -> str:
    """A template in `folder` takes the place of the built-in one of the same name."""
    try:
        return _environment(folder).get_template(template).render(marker=MARKER, **values)
    except jinja2.TemplateError as error:
        line = f", line {error.lineno}" if isinstance(error, jinja2.TemplateSyntaxError) else ""
        raise SymlogitError(f"template {template}{line}: {error.message}") from error


def list_template_inputs(directory: Path | None) -> list[Path]:
    """Return the files in `directory` that were loaded, also by `include` or `extends`."""
    templates = _environment(directory).cache
    assert templates is not None
    return [Path(template.filename) for template in templates.values() if template.filename]


def mathml(tex: str, display: bool = False) -> Markup:
    """Raises math_core.LatexError for LaTeX that it does not know."""
    return Markup(LatexToMathML().convert_with_local_state(tex, displaystyle=display))


def render_inline(text: str) -> Markup:
    """Prose with $…$ formulas, as HTML."""
    return Markup().join(
        mathml(part) if n % 2 else escape(part) for n, part in enumerate(text.split("$"))
    )
