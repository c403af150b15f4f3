"""The sentences that every format shares."""

import shlex

from unrecurse.check.findings import Catch, Finding, Member, Step

LISTED = 8  # names in one sentence


def headline(finding: Finding) -> str:
    first, *others = (step.caller for step in finding.path)
    certainty, verb = ("certain", "calls") if finding.certain else ("possible", "may call")
    through = f" through {listing(others, first)}" if others else ""
    return f"{certainty} recursion: `{first.name}` {verb} itself{through}"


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


def remedy_text(finding: Finding) -> str:
    first = finding.members[0]
    if finding.remedy == "convert":
        command = shlex.join(["unrecurse", "convert", "--write", _as_operand(first)])
        return f"run `{command}`, or decorate `{first.name}` with @unrecurse"
    if finding.remedy == "decorate":
        return f"decorate `{first.name}` with @unrecurse, as `convert` cannot make a loop of this"
    packages = dict.fromkeys(member.module.partition(".")[0] for member in finding.members)
    options = [word for package in list(packages)[:LISTED] for word in ("--package", package)]
    command = shlex.join(["unrecurse", "run", *options])
    return f"start the program with `{command}`, or decorate `{first.name}` with @unrecurse"


def _as_operand(member: Member) -> str:
    path = str(member.place.path)
    return f"./{path}" if path.startswith("-") else path


def catch_text(catch: Catch) -> str:
    when = "now waits" if catch.deep else "will wait, once that is converted or decorated,"
    name = catch.around.name
    return f"this catches RecursionError around `{name}`, and {when} for a far higher limit"


CATCH_REMEDY = "if the limit guards against bad input, set it with max_depth or --max-depth"
