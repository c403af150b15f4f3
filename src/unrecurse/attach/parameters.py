"""Spells a function's parameters as source text, from its code object alone."""

from types import CodeType

from unrecurse.runtime.depth_check import CO_VARARGS, CO_VARKEYWORDS, given_away


class Parameters:
    def __init__(self, code: CodeType) -> None:
        names = iter(code.co_varnames)
        self.positional = [next(names) for _ in range(code.co_argcount)]
        self.keywords = [next(names) for _ in range(code.co_kwonlyargcount)]
        self.rest = [next(names)] if code.co_flags & CO_VARARGS else []
        self.options = [next(names)] if code.co_flags & CO_VARKEYWORDS else []
        self.positional_only = code.co_posonlyargcount

    def declared(self) -> str:
        """`a, /, b, *rest, c, **options`"""
        words = self.positional.copy()
        if self.positional_only:
            words.insert(self.positional_only, "/")
        if self.rest or self.keywords:
            words.append("*" + "".join(self.rest))
        return ", ".join([*words, *self.keywords, *(f"**{name}" for name in self.options)])

    def passed(self) -> str:
        """`a, b, *rest, c=c, **options`, clearing the variables so that the callee owns them."""
        return given_away(self._arguments())

    def _arguments(self) -> list[tuple[str, str]]:
        return [
            *(("", name) for name in self.positional),
            *(("*", name) for name in self.rest),
            *((f"{name}=", name) for name in self.keywords),
            *(("**", name) for name in self.options),
        ]
