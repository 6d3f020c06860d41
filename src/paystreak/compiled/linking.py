"""Steps become machine code once, as parts of a kernel.

Left to itself, Numba optimises and assembles each function with all that it calls, so a step at
the bottom of a deep chain of calls is done again for every caller above it. Here a step is only
translated. Its kernel gathers every step that it reaches, and optimises them together.
"""

from typing import Any

from llvmlite.binding import (
    Linkage,
    create_pass_builder,
    create_pipeline_tuning_options,
    parse_assembly,
)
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
        # Most loops run over the few lines of one basket, where unrolling only adds branches.
        tuning = create_pipeline_tuning_options(speed_level=3)
        tuning.loop_vectorization = True
        tuning.loop_unrolling = tuning.loop_interleaving = False
        builder = create_pass_builder(self._codegen._tm, tuning)
        passes = builder.getModulePassManager()
        passes.add_refprune_pass()
        passes.run(self._final_module, builder)

    def _get_module_for_linking(self) -> Any:
        """Numba stores this beside the machine code, and parses it at every load.

        Nothing links to a kernel, so the names of its entries are all that is needed.
        """
        stubs = [f'define void @"{name}"() {{ unreachable }}' for name in sorted(self._entries)]
        return parse_assembly("\n".join(stubs))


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
