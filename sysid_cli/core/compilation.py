"""Compiling hot loops with numba, once for each machine."""

import functools
import types
from collections.abc import Callable
from typing import Any, cast

from sysid_cli.runtime.compilers import jitable
from sysid_cli.runtime.kernel_cache import FASTMATH, Kernel, named_apart, origins_of


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compiles a function that Python calls, at its first call. It releases the GIL."""
    return cast(Function, Kernel(function))


def helper[Function: Callable[..., Any]](function: Function) -> Function:
    """Marks a function that kernels call. It is compiled into each of them."""
    return jitable(fastmath=FASTMATH)(named_apart(function))


def inlined[Function: Callable[..., Any]](function: Function) -> Function:
    """A helper for inner loops: always inlined and free of reference counting, so it cannot allocate."""
    return jitable(fastmath=FASTMATH, forceinline=True, _nrt=False)(named_apart(function))


@functools.cache
def specialise[Function: Callable[..., Any]](template: Function, **helpers: Callable[..., Any]) -> Function:
    """A kernel like `template`, in which each global name given here stands for that helper."""
    return kernel(bind(template, **helpers))


@functools.cache
def specialise_inlined[Function: Callable[..., Any]](template: Function, **helpers: Callable[..., Any]) -> Function:
    """Like `specialise`, but gives an inlined helper."""
    return inlined(bind(template, **helpers))


def bind[Function: Callable[..., Any]](template: Function, **helpers: Callable[..., Any]) -> Function:
    """A plain Python copy of `template`, in which each global name given here stands for that function."""
    scope = template.__globals__ | helpers
    copy = types.FunctionType(template.__code__, scope, template.__name__, template.__defaults__, template.__closure__)
    vars(copy)["helpers"] = getattr(template, "helpers", {}) | helpers
    vars(copy)["origins"] = origins_of(template) + [origin for each in helpers.values() for origin in origins_of(each)]
    return cast(Function, copy)
