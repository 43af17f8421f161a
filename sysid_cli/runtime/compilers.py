"""numba's compiler, less the work whose results we would never run.

Left alone, numba makes machine code of each helper, although every kernel has its own copy.
"""

from collections.abc import Callable
from typing import Any

from llvmlite.binding import Linkage
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.extending import register_jitable


class _KernelLibrary(JITCodeLibrary):
    def add_ir_module(self, module: Any) -> None:
        # The wrapper unpacks Python's arguments, once a call. Optimising it can take as long as the kernel does.
        if module.name == "wrapper":
            for function in module.functions:
                if not function.is_declaration:
                    function.attributes.add("noinline")
                    function.attributes.add("optnone")
        super().add_ir_module(module)

    def _finalize_final_module(self) -> None:
        """Makes a kernel call its own copy of each helper.

        Otherwise it calls whichever copy the process met first. Copies can add in different orders, so the last digits
        would depend on what ran before, and on whether the kernel came from the cache.
        """
        for function in self._final_module.functions:
            if function.linkage == Linkage.linkonce_odr:
                function.linkage = Linkage.internal
        super()._finalize_final_module()


class _HelperLibrary(JITCodeLibrary):
    """It is still optimised on its own: without that, some kernels run 8 to 20% slower."""

    def _finalize_final_module(self) -> None:
        """Keeps a copy for kernels to link. Of the rest, only the variables are loaded, since numba sets one."""
        self._shared_module = self._final_module.clone()
        for kept, loaded in zip(self._shared_module.functions, self._final_module.functions, strict=True):
            if not kept.is_declaration:
                loaded.linkage = Linkage.available_externally
                if kept.linkage == Linkage.external:
                    kept.linkage = Linkage.linkonce_odr
        super()._finalize_final_module()


class KernelCompiler(Compiler):
    library: type[JITCodeLibrary] = _KernelLibrary

    def compile_extra(self, function: Callable[..., Any]) -> Any:
        self.state.library = self.library(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        return super().compile_extra(function)


class _HelperCompiler(KernelCompiler):
    library = _HelperLibrary


def jitable(**options: Any) -> Any:
    """A decorator for a function that both Python and kernels can call."""
    return register_jitable(error_model="numpy", pipeline_class=_HelperCompiler, **options)
