"""A cache of compiled kernels, so that each is compiled once for each machine.

numba's own cache misses edits to helpers in other files, cannot store a loop that is specialised for a
function, fails on a damaged file or a read-only home, and lets every worker compile the same kernel.
"""

import contextlib
import os
import pickle
import sys
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import numpy as np
import platformdirs
from numba.core import sigutils
from numba.core.compiler import CompileResult
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher
from numba.core.runtime import rtsys

from sysid_cli.runtime.compilers import KernelCompiler
from sysid_cli.runtime.files import replacing
from sysid_cli.runtime.fingerprints import fingerprint
from sysid_cli.runtime.function_hash import function_hash

# These let sums be vectorised. Full fastmath would also make `isnan` false and hide divergence.
FASTMATH = {"contract", "reassoc", "arcp", "nsz"}


def cache_folder() -> Path:
    return Path(os.environ.get("SYSID_CACHE") or platformdirs.user_cache_dir("sysid"))


def origins_of(function: Callable[..., Any]) -> list[Callable[..., Any]]:
    return getattr(function, "origins", [function])


def named_apart[Function: Callable[..., Any]](function: Function) -> Function:
    """Machine code is linked by name, so each variant of a function needs its own."""
    if function.__closure__ or hasattr(function, "helpers"):
        function.__qualname__ = f"{function.__code__.co_qualname}_{function_hash(function)[:12]}"
    return function


def _type_key(kind: Any) -> Any:
    """numba's name for a named tuple leaves out its fields and its module."""
    if not isinstance(kind, numba.types.BaseTuple):
        return repr(kind)
    home = getattr(kind, "instance_class", tuple)
    return home.__module__, home.__qualname__, getattr(kind, "fields", None), [_type_key(each) for each in kind]


class Kernel(CPUDispatcher):
    def __init__(self, function: Callable[..., Any]) -> None:
        options = {"nopython": True, "nogil": True, "fastmath": FASTMATH, "error_model": "numpy"}
        options["no_cfunc_wrapper"] = True
        super().__init__(named_apart(function), locals={}, targetoptions=options, pipeline_class=KernelCompiler)
        self.origins = origins_of(function)

    def compile(self, signature: Any) -> Any:
        arguments = tuple(sigutils.normalize_signature(signature)[0])
        with global_compiler_lock, contextlib.ExitStack() as stack:
            file = self._cache_file(arguments)
            if arguments not in self.overloads and not self._load(file):
                # Only a cold start pays for these imports.
                from sysid_cli.runtime import progress
                from sysid_cli.runtime.locks import has_system_locks, locked

                progress.announce_compiling()
                # Without a writable cache and its locks, each process compiles for itself.
                with contextlib.suppress(OSError):
                    file.parent.mkdir(parents=True, exist_ok=True)
                    if has_system_locks(lock := file.with_suffix(".lock")):
                        stack.enter_context(locked(lock))
                if not self._load(file):
                    super().compile(signature)
                    self._save(file, self.overloads[arguments])
        return self.overloads[arguments].entry_point

    def _cache_file(self, arguments: tuple[Any, ...]) -> Path:
        machine = (numba.__version__, np.__version__, sys.version, str(self.targetctx.codegen().magic_tuple()))
        key = fingerprint(function_hash(self.py_func), [_type_key(each) for each in arguments], machine)
        return cache_folder() / "kernels" / f"{self.py_func.__name__}-{key}.bin"

    def _load(self, file: Path) -> bool:
        try:
            payload = zlib.decompress(file.read_bytes())  # fails on any damage: zlib has a checksum
        except OSError, zlib.error:
            return False
        rtsys.initialize(self.targetctx)
        result = CompileResult._rebuild(self.targetctx, *pickle.loads(payload))
        self.targetctx.insert_user_function(result.entry_point, result.fndesc, [result.library])
        self.add_overload(result)
        return True

    def _save(self, file: Path, result: Any) -> None:
        # Code from a script or a notebook seldom comes again, and its types may not be importable then.
        hashed = all(origin.__module__.startswith(("sysid_cli.", "sysid_plugin_")) for origin in self.origins)
        if hashed and not result.library.has_dynamic_globals:
            with contextlib.suppress(OSError), replacing(file) as draft:
                draft.write_bytes(zlib.compress(numba.core.serialize.dumps(result._reduce()), 1))
