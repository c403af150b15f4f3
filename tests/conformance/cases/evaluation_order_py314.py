"""Template strings evaluate their fields in order without formatting them."""

from unrecurse import unrecurse


def case_template_string(depth):
    """A field keeps its source text, conversion and format spec around a call."""
    log = []

    @unrecurse
    def walk(n):
        if n == 0:
            return 0
        template = t"{len(log)} then {walk(n - 1)!r:>{n % 5}} then {len(log)}"
        call = template.interpolations[1]
        log.append(f"{template.values} {call.expression} {call.conversion} {call.format_spec}")
        return call.value + 1

    return [walk(depth), *log]
