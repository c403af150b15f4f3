"""The sentences that every format shares."""

import os
import shlex

from unrecurse.check.report import Catch, Depth, Finding, Member, Note, Step

LISTED = 8  # names in one sentence

_KINDS = {
    Depth.INPUT: "input-driven recursion",
    Depth.UNKNOWN: "recursion",
    Depth.SHALLOW: "shallow recursion",
}


def headline(finding: Finding) -> str:
    first, *others = (step.caller for step in finding.path)
    verb = "calls" if all(step.certain for step in finding.path) else "may call"
    through = f" through {listing(others, first)}" if others else ""
    return f"{_KINDS[finding.depth]}: `{first.name}` {verb} itself{through}"


def step_text(step: Step) -> str:
    verb = "calls" if step.certain else "may call"
    return f"`{step.caller.name}` {verb} {listing([step.callee], step.caller)}"


def listing(members: list[Member], seen_from: Member) -> str:
    names = [
        f"`{member.name}`" if member.module == seen_from.module else f"`{full_name(member)}`"
        for member in members[:LISTED]
    ]
    more = f" and {len(members) - LISTED:,} more" if len(members) > LISTED else ""
    return ", ".join(names) + more


def full_name(member: Member) -> str:
    return f"{member.module}.{member.name}"


def notes(finding: Finding) -> list[Note]:
    """What `convert` would do is of no interest for a shallow cycle."""
    obstacle = None if finding.depth is Depth.SHALLOW else finding.obstacle
    return list(filter(None, (finding.sign, obstacle)))


def remedy_text(finding: Finding) -> str:
    decorate = f"decorate `{finding.members[0].name}` with @unrecurse"
    if finding.depth is Depth.SHALLOW:
        return "mark it with `# unrecurse: ignore` if it does stay shallow"
    if finding.remedy == "convert":
        command = shlex.join(["unrecurse", "convert", "--write", _what_to_convert(finding)])
        return f"run `{command}`, or {decorate}"
    if finding.remedy == "decorate":
        return f"rewrite it as a loop by hand, or {decorate}"
    return "start the program with `unrecurse run`, or call `unrecurse.install()` in it"


def _what_to_convert(finding: Finding) -> str:
    """The file of a cycle, or the folder that has all its files and those that they import."""
    paths = {member.place.path for member in finding.members}
    if len(paths) == 1:
        operand = str(paths.pop())
    else:
        tops = (
            os.path.join(os.path.dirname(m.place.path), *[os.pardir] * _packages_above(m))
            for m in finding.members
        )
        operand = os.path.commonpath([os.path.abspath(top) for top in tops])
        if not finding.members[0].place.path.is_absolute():
            operand = os.path.relpath(operand)
    return f"./{operand}" if operand.startswith("-") else operand


def _packages_above(member: Member) -> int:
    """How many packages lie around the folder of a function's file."""
    return max(member.module.count(".") - (member.place.path.stem != "__init__"), 0)


def catch_text(catch: Catch) -> str:
    name = catch.around.name
    if catch.deep:
        return f"this catches RecursionError around `{name}`, which now goes far deeper first"
    return (
        f"this catches RecursionError around `{name}`, which will go far deeper first "
        "once it is converted or decorated"
    )


CATCH_REMEDY = "if the limit guards against bad input, set it with max_depth or --max-depth"
