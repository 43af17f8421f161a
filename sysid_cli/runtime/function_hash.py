"""A hash of all that numba builds into a function's machine code.

A name is not enough. Captured values, defaults and globals are compiled in as constants, so two closures of one
name are two programs.
"""

import hashlib
import sys
import sysconfig
from contextlib import suppress
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from sysid_cli.runtime.fingerprints import PACKAGE, fingerprint, numerical_code, with_imports


def function_hash(function: Any) -> str:
    return fingerprint(_describe(function, (), ()))


def _describe(value: Any, names: tuple[str, ...], within: tuple[Any, ...]) -> Any:
    """JSON data that tells values apart. Of a module, only the attributes in `names` count."""
    if any(value is each for each in within):
        return "recursion"
    if isinstance(value, ModuleType):
        watched = [] if _is_library(value.__name__) else [name for name in names if name in vars(value)]
        return value.__name__, [(name, _describe(vars(value)[name], names, (*within, value))) for name in watched]
    if isinstance(function := getattr(value, "py_func", value), FunctionType):
        return _describe_function(function, (*within, value))
    if isinstance(value, CodeType):
        return value.co_qualname, value.co_code.hex(), value.co_names, _describe(value.co_consts, (), within)
    if isinstance(value, np.ndarray):
        return str(value.dtype), value.shape, hashlib.sha256(value.tobytes()).hexdigest()
    content = [_describe(item, names, within) for item in value] if isinstance(value, tuple) else repr(value)
    return type(value).__name__, getattr(value, "_fields", None), content


def _describe_function(function: FunctionType, within: tuple[Any, ...]) -> Any:
    code, file = function.__code__, Path(function.__code__.co_filename)
    names = _names_in(code)
    if file.is_relative_to(PACKAGE):
        # Our own globals follow from our source, but for those that `bind` has put in.
        source, used = with_imports(file), getattr(function, "helpers", {})
    elif _is_library(function.__module__):
        source, used = str(getattr(sys.modules.get(function.__module__.partition(".")[0]), "__version__", "")), {}
    else:
        source = numerical_code()
        used = {name: function.__globals__[name] for name in names if name in function.__globals__}
    captured = []
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # a variable that has no value yet
            captured.append(cell.cell_contents)
    values = (code, tuple(captured), function.__defaults__, tuple(used.items()))
    return function.__module__, source, _describe(values, names, within)


def _names_in(code: CodeType) -> tuple[str, ...]:
    inner = [name for each in code.co_consts if isinstance(each, CodeType) for name in _names_in(each)]
    return tuple(dict.fromkeys([*code.co_names, *inner]))


def _is_library(module: str) -> bool:
    """Whether a module is installed, and so changes only with its version."""
    file = getattr(sys.modules.get(module), "__file__", None)
    if file is None:
        return module in sys.builtin_module_names
    installed = {"site-packages", "dist-packages"} & set(Path(file).parts)
    ours = Path(file).is_relative_to(PACKAGE) or hasattr(sys.modules[module], "__plugin__")
    return not ours and bool(installed or Path(file).is_relative_to(sysconfig.get_path("stdlib")))
