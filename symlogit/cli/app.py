"""The entry point of the `symlogit` command: standard streams, errors and exit codes."""

import io
import os
import sys
import warnings
from typing import NoReturn

lazy import typer

lazy from symlogit.cli.commands import app
lazy from symlogit.errors import SymlogitError
lazy from symlogit.text import format_message

# A shell reports 128 plus the number of the signal.
EXIT_INTERRUPTED = 130
EXIT_BROKEN_PIPE = 141


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    warnings.formatwarning = lambda message, *_, **__: f"warning: {format_message(message)}\n"
    try:
        sys.exit(_run_command())
    except KeyboardInterrupt:
        sys.exit(EXIT_INTERRUPTED)
    except BrokenPipeError:
        sys.exit(EXIT_BROKEN_PIPE)
    except SymlogitError as error:
        _exit_with_error(str(error))
    except RecursionError:
        _exit_with_error("a formula is nested too deeply")
    except OSError as error:
        _exit_with_error(f"{error.filename}: {error.strerror}" if error.filename else str(error))


def _run_command() -> int:
    try:
        return app(standalone_mode=False) or 0
    except typer.TyperException as error:
        usage = io.StringIO()
        error.show(usage)  # type: ignore[attr-defined]
        sys.stderr.write(format_message(usage.getvalue()))
        return error.exit_code
    except SystemExit as error:
        # Typer exits with 1 after EPIPE, which is the exit code for a refuted step.
        if isinstance(error.__context__, BrokenPipeError):
            raise error.__context__ from None
        raise
    finally:
        try:
            sys.stdout.flush()
        except OSError:
            # The interpreter flushes again at exit, and would print the error a second time.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            raise


def _exit_with_error(message: str) -> NoReturn:
    print(f"error: {format_message(message)}", file=sys.stderr)
    sys.exit(2)
