"""How one cycle becomes a loop, in four steps that each run and each follow from the last."""

import ast
import re
import textwrap
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from unrecurse.analysis.scopes import Scope, definition
from unrecurse.analysis.syntax import descendants
from unrecurse.analysis.unsupported import Unsupported
from unrecurse.compiler.variants import Variants
from unrecurse.emit.blocks import emit_block
from unrecurse.ir import nodes as ir
from unrecurse.ir.program import Procedure, rewrite
from unrecurse.ir.syntax import builtin_named, changed, copy, load
from unrecurse.passes.facts.effects import invariants
from unrecurse.rewrite.document import Document
from unrecurse.rewrite.job import convert_text
from unrecurse.rewrite.printer.lines import render
from unrecurse.rewrite.printer.originals import Originals
from unrecurse.rewrite.printer.statements import Printer
from unrecurse.views.explain.arms import with_matches
from unrecurse.views.explain.as_closures import AsClosures
from unrecurse.views.explain.as_constructors import AsConstructors
from unrecurse.views.explain.as_loop import AsLoop
from unrecurse.views.explain.continuations import Continuations, calling
from unrecurse.views.explain.cut import Cut, cut_plainly
from unrecurse.views.explain.plain import Plain
from unrecurse.views.explain.summary import CycleSummary
from unrecurse.views.explain.tags import frame_name
from unrecurse.views.spans import span_of
from unrecurse.views.text import Line, listed

_CAPTION_WIDTH = 96
_NO_FRAME = "only holds on to objects"
_AS_CONVERTED = (
    "This is what `unrecurse convert` writes. Its frames are plain tuples, and also hold on to the "
    "objects that a waiting call would keep alive."
)
_AS_GENERATORS = (
    "`unrecurse convert` writes this one another way: the code stays where it is, and each waiting "
    "call is a paused generator. --stage loop shows that."
)
_STILL_DEEP = "Every call is now a tail call, but Python still gives each one a frame of its own."
_OTHERWISE = "--stage loop shows what `unrecurse convert` writes."


@dataclass(frozen=True)
class Chapter:
    title: str
    caption: str
    code: str
    notes: tuple[str, ...] = ()  # sentences that follow the code


def story_of(document: Document, summary: CycleSummary) -> list[Chapter]:
    """Empty unless the cycle can become one loop, and `lower_plainly` takes it."""
    derived = summary.derivation
    if derived and isinstance(derived.machine, Variants) and isinstance(derived.plain, Plain):
        return _Story(document, summary, derived.plain).chapters()
    return []


def as_text(document: Document, summary: CycleSummary) -> Iterator[Line]:
    derived = summary.derivation
    if derived and isinstance(derived.machine, Unsupported):
        yield ["  --stage loop shows the code."]
    elif derived and isinstance(derived.plain, Unsupported):
        yield [f"  The steps to its loop are not shown here, since {derived.plain.reason}."]
        yield ["  --stage cps, --stage defun and --stage loop show them in full."]
    for number, chapter in enumerate(story_of(document, summary), 1):
        title = f"{number}. {chapter.title}."
        first, *others = _wrapped(f"{title} {chapter.caption}", "")
        yield []
        yield [(title, "bold"), first.removeprefix(title)]
        yield from ([line] for line in (*others, ""))
        yield from ([f"    {line}".rstrip()] for line in chapter.code.split("\n"))
        if chapter.notes:
            yield from ([(line, "dim")] for line in ("", *_wrapped(" ".join(chapter.notes), "   ")))


def _wrapped(text: str, margin: str) -> list[str]:
    return textwrap.wrap(
        text, _CAPTION_WIDTH, initial_indent=margin, subsequent_indent="   ", break_on_hyphens=False
    )


class _Story:
    def __init__(self, document: Document, summary: CycleSummary, plain: Plain):
        self._document = document
        self._plain = plain
        self._members = plain.plan.members
        self._holds = {
            each.span: each.frame.keeps if each.frame else each.holds
            for each in summary.general.calls
        }
        cut = self._cut(shares_fixed=False)
        self._tags = list(dict.fromkeys(map(cut.tag, cut.sequels)))

    def chapters(self) -> list[Chapter]:
        if self._plain.by_hand:
            return [self._as_written(), self._data(), self._loop()]
        if not self._tags:
            return [self._named(), self._loop()]
        return [self._named(), self._closures(), self._data(), self._loop()]

    def _cut(self, shares_fixed: bool) -> Cut:
        return cut_plainly(self._plain, shares_fixed, self._holds)

    def _each(self, name: Callable[[str], str]) -> str:
        return ", ".join(f"`{name(tag)}`" for tag in self._tags)

    def _as_written(self) -> Chapter:
        assert self._plain.by_hand
        caption = (
            "What is left to do after each call is already a closure, which is passed on as "
            f"`{self._plain.by_hand.name}`."
        )
        texts = [self._text_of(self._document, member) for member in self._members]
        return Chapter("Closures, written by hand", caption, "\n\n".join(texts))

    def _named(self) -> Chapter:
        caption = "Each recursive call gets a statement of its own, which shows what is left to do"
        caption += " after it." if self._tags else " after it: here, nothing."
        code = self._printed([*map(self._with_calls, self._plain.program.procedures.values())])
        return Chapter("Name the calls", caption, code, tuple(self._plain.assumed))

    def _with_calls(self, procedure: Procedure) -> ast.stmt:
        def as_python(stmt: ir.Stmt) -> ir.Block | None:
            if not isinstance(stmt, ir.Call):
                return None
            made = calling(self._plain.program, stmt.callee, stmt.args)
            if stmt.tail:
                return [ir.Return(made)]
            return [ir.Let(stmt.target, made) if stmt.target else ir.Do(ast.Expr(made))]

        program = self._plain.program
        code = emit_block(rewrite(procedure.body, as_python), program.names.copy())
        function = self._defined(procedure.scope, [*program.declarations, *code])
        match function.body[-1]:  # falling off the end says the same
            case ast.Return(None) if function.body[1:]:
                function.body.pop()
            case ast.Match(
                _,
                [_, *_, ast.match_case(ast.MatchAs(None, None), None, [ast.Return(None)])] as cases,
            ):
                cases.pop()
        return function

    def _closures(self) -> Chapter:
        form = AsClosures(self._cut(shares_fixed=False), bounces=False)
        caption = (
            f"What is left to do after a call becomes a closure ({self._each('after_{}'.format)}), "
            f"which the call receives as its continuation `{form.k}` and hands its result to."
        )
        return Chapter("Make closures", caption, self._in_form(form))

    def _data(self) -> Chapter:
        form = AsConstructors(self._cut(shares_fixed=False), bounces=False)
        caption = (
            "Each closure becomes a record of the variables that it used "
            f"({self._each(frame_name)}), and its code moves to `apply`."
        )
        return Chapter("Turn the closures into data", caption, self._in_form(form), (_STILL_DEEP,))

    def _in_form(self, form: Continuations) -> str:
        entries = [
            self._defined(procedure.scope, [ast.Return(form.first_step(procedure))])
            for procedure in form.program.procedures.values()
        ]
        return self._printed([*entries, *emit_block(form.functions(), form.program.names)])

    def _loop(self) -> Chapter:
        caption = "Every call is a tail call, so it only assigns the parameters and starts again."
        notes = []
        if self._tags:
            caption = (
                "Each record holds the next, so they can be the frames of a stack, and a call only "
                "assigns the parameters and starts again."
            )
            program = self._plain.program
            if fixed := [f"`{n}`" for n in program.first.params if n in invariants(program)]:
                notes.append(f"Frames leave out {listed(fixed)}, which no call changes.")
        outcome = convert_text(self._document.text, "loop", [m.qualname for m in self._members])
        if outcome.forms == {"loop"} and (code := self._converted(Document(outcome.text))):
            notes.append(_AS_CONVERTED)
        else:
            loop = AsLoop(self._cut(shares_fixed=True))
            code = self._printed([*loop.frames(), self._defined(self._members[0], loop.body())])
            notes.append(_AS_GENERATORS if outcome.forms == {"generator"} else _OTHERWISE)
        return Chapter("Make a loop", caption, code, tuple(notes))

    def _converted(self, result: Document) -> str | None:
        """The function as `convert` writes it, with the name of each frame where it is pushed."""
        name = self._members[0].qualname
        found = [function for function in result.module.functions if function.qualname == name]
        if len(found) != 1 or len(self._members) != 1:
            return None
        added = result.module.root.bindings.keys() - self._document.module.root.bindings.keys()
        if added & found[0].used - {"sys", "Any"}:
            return None  # it needs a helper, which would have to be explained too
        text = self._text_of(result, found[0]).replace("  # unrecurse: converted", "")
        stack = re.search(r"(?m)^\s+(stack\d*)\b.* = \[\]$", text)

        def named(push: re.Match[str]) -> str:
            tag = next(iter(self._plain.tags.values())) if len(self._plain.tags) == 1 else push[1]
            return f"{push[0]}  # {frame_name(tag) if tag in self._tags else _NO_FRAME}"

        pushes = rf'(?m)^\s+{stack[1]}\.append\((?:\("(\w+)")?.*\)$' if stack else None
        return re.sub(pushes, named, text) if pushes else text

    def _text_of(self, document: Document, function: Scope) -> str:
        (first, _), (last, _) = span_of(function.node)
        lines = [line.rstrip("\r\n") for line in document.lines[first - 1 : last]]
        margin = document.indentation(first)
        return "\n".join(line.removeprefix(margin) for line in lines)

    def _defined(self, member: Scope, body: list[ast.stmt]) -> ast.FunctionDef:
        node = definition(member)
        assert isinstance(node, ast.FunctionDef)
        return with_matches(changed(node, body=body, decorator_list=[]))

    def _printed(self, statements: list[ast.stmt]) -> str:
        statements = sorted(statements, key=lambda node: isinstance(node, ast.FunctionDef))
        parts = [part for node in statements for part in descendants(node)]
        builtins: dict[ast.AST, ast.AST] = {
            part: load(name) for part in parts if (name := builtin_named(part))
        }
        originals = Originals(self._document, [member.node for member in self._members], ())
        printer = Printer(originals, "    ", {})
        text = render(printer.block([copy(node, builtins) for node in statements], ""))
        return text.replace("\n\n\n", "\n\n").strip("\n")
