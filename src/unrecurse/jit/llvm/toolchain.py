"""Has LLVM turn a module's text into an object file for this processor."""

import functools
from typing import Any

import llvmlite.binding as llvm  # type: ignore[import-untyped]

from unrecurse.jit.llvm.writer import Module


def object_file(module: Module) -> bytes:
    machine = _machine()
    parsed = llvm.parse_assembly(module.text(), llvm.create_context())
    parsed.triple = machine.triple
    parsed.verify()
    # Most of LLVM's passes find nothing in code that only moves words, and would double the time.
    passes = llvm.create_new_module_pass_manager()
    passes.add_sroa_pass()
    passes.add_simplify_cfg_pass()
    passes.add_instruction_combine_pass()
    passes.add_jump_threading_pass()
    passes.add_simplify_cfg_pass()
    passes.run(parsed, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options()))
    code: bytes = machine.emit_object(parsed)
    return code


@functools.cache
def _machine() -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.Target.from_default_triple().create_target_machine(
        cpu=llvm.get_host_cpu_name(),
        features=llvm.get_host_cpu_features().flatten(),
        opt=1,
        reloc="pic",
        codemodel="small",
    )
