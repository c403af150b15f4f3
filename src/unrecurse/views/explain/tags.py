"""One word for each recursive call. Its result, its closure and its frame are named after it."""

from unrecurse.analysis.calls import Cycle
from unrecurse.readable.tags import tags_of
from unrecurse.views.spans import Span, span_of

Tags = dict[Span, str]


def tags_in(cycle: Cycle) -> Tags:
    return {span_of(node): tag for node, tag in tags_of(cycle.sites).items()}


def frame_name(tag: str) -> str:
    return "After" + "".join(word[:1].upper() + word[1:] for word in tag.split("_"))
