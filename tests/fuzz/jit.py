"""Sets up machine code for the fuzzer, and notes which functions it takes."""

import functools

from unrecurse.attach.decorator import machine_code
from unrecurse.jit.llvm import toolchain

_object_file, _in_machine_code = toolchain.object_file, machine_code.in_machine_code


def warm_up():
    """Compile the runtime once, and not in each child."""
    assert machine_code.enter


def watch(is_optimised):
    """Gives a list that will say, of each function that is decorated, whether it was compiled.

    Nothing undoes these patches, so only a child may call this.
    """
    taken = []

    def in_machine_code(target, *options):
        made = _in_machine_code(target, *options)
        if callable(target) and not isinstance(target, type | staticmethod):
            taken.append(made is not None)
        return made

    machine_code.in_machine_code = in_machine_code
    machine_code.CALLS_BEFORE_COMPILING = 0  # a helper is compiled on its second call
    toolchain.object_file = _object_file if is_optimised else _unoptimised
    return taken


def _unoptimised(module):
    """LLVM's optimiser takes over half the time of a program.

    Only it exposes code whose behaviour LLVM leaves undefined, so no run should do without it.
    """
    parsed = toolchain.llvm.parse_assembly(module.text(), toolchain.llvm.create_context())
    parsed.triple = _quick_machine().triple
    parsed.verify()
    return _quick_machine().emit_object(parsed)


@functools.cache
def _quick_machine():
    target = toolchain.llvm.Target.from_default_triple()
    return target.create_target_machine(opt=0, reloc="pic", codemodel="small")
