"""Names a cycle for the code cache, in a way that edits elsewhere in its file do not change.

What the compiler learns from the rest of the file only guides its guesses, which it guards.
"""

import ast
import hashlib
import marshal

from unrecurse.analysis.assignments import is_declared_recursive
from unrecurse.analysis.calls import Cycle
from unrecurse.analysis.decorators import decorators
from unrecurse.analysis.scopes import Scope, definition, inwards, position
from unrecurse.attach.decorator.source_file import SourceFile
from unrecurse.attach.linker import link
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
    module, code, scopes = file.module, file.code_of(member), inwards(member)
    text = file.text if isinstance(file.text, bytes) else file.text.encode(errors="surrogatepass")
    names = sorted({name for scope in scopes for name in scope.used})
    cells = sorted(member.free.items())
    return _digest(
        [
            text.splitlines()[place_of(member)[1] - 1 : definition(member).end_lineno],
            code and link(code, code.co_filename, shift=1 - top),
            [origin for _, origin in decorators(module, member)],
            [module.origin(ast.Name(name), member) for name in names],
            [(name, owner.qualname, len(owner.bindings.get(name, ()))) for name, owner in cells],
            [place_of(closure)[1] - top for closure in file.closures_to_check(member)],
            is_declared_recursive(module, member),
            any(scope.kind == "class" for scope in scopes) and top,  # a class knows its line
        ]
    )


def _digest(facts: list[object]) -> bytes:
    content = marshal.dumps(facts, 2)  # later versions of the format depend on reference counts
    return hashlib.blake2b(content, digest_size=20).digest()
