"""The code of the script that `unrecurse run` was given, with its cycles compiled."""

from types import CodeType

from unrecurse.runtime import large_stack, options


def compiled(source: bytes, filename: str) -> CodeType:
    plain = compile(source, filename, "exec", dont_inherit=True)
    if options.is_off() or (large_stack.is_everywhere and not _may_recurse(plain)):
        return plain
    from unrecurse.analysis.quiet import without_warnings
    from unrecurse.attach.checks.checked_code import script_code

    with without_warnings():  # Python has just given them
        return script_code(source, filename, checks=not large_stack.is_everywhere)


def _may_recurse(module: CodeType) -> bool:
    """A quick test for recursion: whether some functions mention each other's names in a circle.

    The analysis takes longer to import than Python takes to start. A cycle that this misses runs
    as written, on the large stack.
    """
    names: dict[str, set[str]] = {}
    pending = [(module, module.co_name)]
    for code, owner in pending:
        names.setdefault(owner, set()).update(code.co_names, code.co_freevars)
        for inner in code.co_consts:
            if type(inner) is CodeType:
                # A lambda or comprehension is part of the function around it.
                name = owner if inner.co_name.startswith("<") else inner.co_name
                if name != owner:
                    names[owner].add(name)
                pending.append((inner, name))
    names.pop("__init__", None)  # it names itself whenever it calls `super().__init__`
    # Drop each function that names no other, until only cycles and what leads to them are left.
    while leaves := [name for name, named in names.items() if names.keys().isdisjoint(named)]:
        for leaf in leaves:
            del names[leaf]
    return bool(names)
