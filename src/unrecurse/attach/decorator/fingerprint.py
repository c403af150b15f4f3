"""Names a cycle for the code cache, in a way that edits elsewhere in its file do not change.

What the compiler learns from the rest of the file only guides its guesses, which it guards.
"""

import ast
import hashlib
from types import CodeType

from unrecurse.analysis.assignments import is_declared_recursive
from unrecurse.analysis.calls import Cycle
from unrecurse.analysis.decorators import decorators
from unrecurse.analysis.scopes import Scope, definition, inwards, position
from unrecurse.attach.decorator.source_file import SourceFile
from unrecurse.attach.places import place_of
from unrecurse.compiler.front import may_run_unseen
from unrecurse.legality.patching import patched_names


def fingerprint(file: SourceFile, cycle: Cycle, options: str) -> bytes:
    """Lines count from the cycle's first, so the cycle may move as a whole."""
    top, numbers = first_line(cycle), {member: n for n, member in enumerate(cycle.members)}
    calls = [
        (
            (position(site.node)[0] - top, position(site.node)[1], site.kind, site.certain),
            [(numbers[target.function], target.bound) for target in site.targets],
        )
        for site in cycle.sites
    ]
    for member in cycle.members:
        if (member, top) not in file.digests:
            file.digests[member, top] = _of_member(file, member, top)
    members = [file.digests[member, top] for member in cycle.members]
    is_unseen = may_run_unseen(file.module, cycle.members)
    return _digest([options, members, calls, is_unseen, sorted(patched_names(file.module))])


def first_line(cycle: Cycle) -> int:
    return min(place_of(member)[1] for member in cycle.members)


def _of_member(file: SourceFile, member: Scope, top: int) -> bytes:
    module, scopes = file.module, inwards(member)
    functions = [scope for scope in scopes if scope.kind in ("function", "lambda")]
    text = file.text if isinstance(file.text, bytes) else file.text.encode(errors="surrogatepass")
    names = sorted({name for scope in scopes for name in scope.used})
    cells = sorted(member.free.items())
    return _digest(
        [
            (
                member.qualname,
                text.splitlines()[place_of(member)[1] - 1 : definition(member).end_lineno],
                position(member.node)[1],
            ),
            (file.filename, place_of(member)[1] - top),
            # The same text compiles differently in another class, or after another import.
            [_outline(code) for code in map(file.code_of, functions) if code],
            [origin for _, origin in decorators(module, member)],
            [module.origin(ast.Name(name), member) for name in names],
            [(name, owner.qualname, len(owner.bindings.get(name, ()))) for name, owner in cells],
            [place_of(closure)[1] - top for closure in file.closures_to_check(member)],
            is_declared_recursive(module, member),
            any(scope.kind == "class" for scope in scopes) and top,  # a class knows its line
        ]
    )


def _outline(code: CodeType) -> tuple[object, ...]:
    return code.co_qualname, code.co_flags, code.co_freevars, code.co_names, code.co_code


def _digest(facts: list[object]) -> bytes:
    return hashlib.blake2b(ascii(facts).encode(), digest_size=20).digest()
