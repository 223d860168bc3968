"""Import a generated module from its text. Workers of a cluster need this without SymPy."""

import copyreg
import hashlib
import linecache
import sys
import threading
import types
from typing import Any

_importing = threading.Lock()


def import_source(source: str, name: str) -> types.ModuleType:
    """The module is registered, so that its functions pickle and its tracebacks show code."""
    module = types.ModuleType(f"symlogit_{name}_{hashlib.sha256(source.encode()).hexdigest()[:12]}")
    with _importing:
        if sys.modules.setdefault(module.__name__, module) is module:
            filename = f"<{module.__name__}>"
            linecache.cache[filename] = (len(source), None, source.splitlines(True), filename)
            try:
                exec(compile(source, filename, "exec", dont_inherit=True), module.__dict__)
            except BaseException:
                del sys.modules[module.__name__]
                raise
            _register_reducers(module, source, name)
        return sys.modules[module.__name__]


def _register_reducers(module: types.ModuleType, source: str, name: str) -> None:
    """Pickle fits and errors with the module's source, which another process has yet to import."""

    def reduce_instance(instance: Any) -> tuple[Any, ...]:
        arguments = (source, name, type(instance).__name__, getattr(instance, "args", ()))
        return _create_instance, arguments, vars(instance)

    for class_name in ("Fit", "SeparationError", "ConvergenceError"):
        if hasattr(module, class_name):
            copyreg.pickle(getattr(module, class_name), reduce_instance)


def _create_instance(source: str, name: str, class_name: str, arguments: tuple[Any, ...]) -> Any:
    cls = getattr(import_source(source, name), class_name)
    return cls.__new__(cls, *arguments)
