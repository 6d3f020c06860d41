"""Steps become machine code once, as parts of a kernel.

Left to itself, Numba optimises and assembles each function with all that it calls, so a step at
the bottom of a deep chain of calls is done again for every caller above it. Here a step is only
translated. Its kernel gathers every step that it reaches, and optimises them together.
"""

from typing import Any

from llvmlite.binding import Linkage
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class _StepCode(JITCodeLibrary):
    def finalize(self) -> None:
        self._finalized = True

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _get_module_for_linking(self) -> Any:
        return self._final_module


class _KernelCode(JITCodeLibrary):
    _linking_libraries: list[Any]

    def finalize(self) -> None:
        own = self.get_defined_functions()
        self._entries = {function.name for function in own if function.linkage == Linkage.external}
        reached = list(dict.fromkeys(self._linking_libraries))
        for code in reached:  # It grows as it is read.
            if isinstance(code, _StepCode):
                reached += set(code._linking_libraries).difference(reached)
        # Numba's own functions are linked only if they are called, so they follow their callers.
        reached.sort(key=lambda code: (not isinstance(code, _StepCode), code.name))
        self._linking_libraries = reached
        super().finalize()

    def _optimize_final_module(self) -> None:
        # The optimiser may change how such a function is called. If it were only internal, the
        # loader would still know its name, and let it stand in for a namesake in other code.
        for function in self.get_defined_functions():
            if function.name not in self._entries:
                function.linkage = Linkage.private
        super()._optimize_final_module()


class StepCompiler(Compiler):
    """Translates a step, and stops there."""

    def compile_extra(self, func: Any) -> Any:
        self.state.library = _StepCode(self.state.targetctx.codegen(), func.__qualname__)
        self.state.flags.no_compile = True
        return super().compile_extra(func)


class KernelCompiler(Compiler):
    """Compiles a kernel with its steps."""

    def compile_extra(self, func: Any) -> Any:
        self.state.library = _KernelCode(self.state.targetctx.codegen(), func.__qualname__)
        self.state.library.enable_object_caching()
        return super().compile_extra(func)
