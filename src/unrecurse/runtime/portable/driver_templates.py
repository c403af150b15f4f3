"""Template strings whose fields hold a `yield`, which would otherwise change their source text."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def template_of(*parts: Any) -> Any:
    """Each part is a string, or a field's value, source text, conversion and format spec."""
    library = __import__("string.templatelib").templatelib
    return library.Template(
        *[part if type(part) is str else library.Interpolation(*part) for part in parts]
    )
