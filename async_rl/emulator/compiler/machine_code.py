"""From LLVM IR to an object file for this CPU, and from object files to functions that Python can call."""

import ctypes
import weakref
from collections.abc import Callable
from typing import Any

from llvmlite import binding

# LLVM's usual passes take minutes over a function as large as a ROM, and gain nothing on these.
_LIGHT_PASSES = ("simplify_cfg", "sroa", "instruction_combine", "simplify_cfg")


def _target_machine() -> Any:
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    cpu, features = binding.get_host_cpu_name(), binding.get_host_cpu_features().flatten()
    # Code and tables are mapped one by one, and beside a replay buffer they may land more than 2 GB apart.
    return binding.Target.from_default_triple().create_target_machine(cpu, features, reloc="static", codemodel="large")


def object_file(text: str, *, lightly: bool) -> bytes:
    # A context of its own, since LLVM's are not for two threads at once, and numba uses the global one.
    machine, module = _target_machine(), binding.parse_assembly(text, binding.create_context())
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    module.verify()
    builder = binding.create_pass_builder(machine, binding.create_pipeline_tuning_options(speed_level=2))
    passes = binding.create_new_module_pass_manager() if lightly else builder.getModulePassManager()
    for name in _LIGHT_PASSES if lightly else ():
        getattr(passes, f"add_{name}_pass")()
    passes.run(module, builder)
    return bytes(machine.emit_object(module))


class Library:
    """Object files in memory, linked to each other. Its functions work for as long as it lives."""

    def __init__(self, *object_files: bytes) -> None:
        self._engine = binding.create_mcjit_compiler(
            binding.parse_assembly("", binding.create_context()), _target_machine()
        )
        for each in object_files:
            self._engine.add_object_file(binding.ObjectFileRef.from_data(each))
        self._engine.finalize_object()
        # The collector might free the engine's context first, and at exit a learner's thread may still be in the code.
        weakref.finalize(self, self._engine.close).atexit = False

    def function(self, source: Callable[..., Any]) -> Callable[..., int]:
        """The machine code of an exported function. It takes addresses for structs and arrays, and drops the GIL."""
        parameters = [ctypes.c_int64] * source.__code__.co_argcount
        return ctypes.CFUNCTYPE(ctypes.c_int64, *parameters)(self._engine.get_function_address(source.__name__))
