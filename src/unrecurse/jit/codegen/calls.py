"""Calls. The callee is always found as the source finds it, and then compared with a guess.

If it is the function itself, the call pushes a frame and jumps to the start. If it is a builtin or
a method with a fast path, that runs in line. Otherwise `runtime.calls` looks at what it is.
"""

import ast
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from types import CodeType

from unrecurse.analysis.decorators import cache_decorator
from unrecurse.analysis.scopes import Module, Scope, definition
from unrecurse.analysis.syntax import parameters
from unrecurse.ir.syntax import load, placed
from unrecurse.jit import records
from unrecurse.jit.codegen.displays import Displays
from unrecurse.jit.codegen.emitter import Constant, Operand, Temporary
from unrecurse.jit.codegen.fusion import builtin_called
from unrecurse.jit.llvm.dialect import Symbol
from unrecurse.jit.llvm.writer import Word
from unrecurse.jit.records import CODE
from unrecurse.jit.runtime import (
    attributes,
    calls,
    cpython,
    frames,
    generators,
    lists,
    members,
    names,
    stubs,
    values,
)
from unrecurse.jit.runtime.values import ENTER, EXPECTED, NOTHING

# These are written in C, and look at the globals or the position of their caller.
_READ_THE_FRAME = frozenset(
    ("globals", "warn", "compile", "type", "TypeVar", "ParamSpec", "TypeVarTuple", "__import__")
) | frozenset(("TypeAliasType", "sentinel", "eval", "exec"))
_MOST_SPREAD = 8  # operands


def _short_link(size: int, number: int) -> int:
    return size + 1 << frames.LABEL_BITS | number


class Calls(Displays):
    def __init__(self, module: Module, function: Scope, code: CodeType):
        super().__init__(module, function, code)
        self.start = self.out.label("start")
        self.switch_function = self.out.label("switch_function")
        self.resumptions: dict[int, str] = {}
        self.own_resumptions: dict[int, str] = {}  # those after a call that may be of itself
        self.own_code = f'ptrtoint (ptr @"{CODE}" to i64)'
        self.unpacked: dict[ast.AST, int] = {}  # calls, with how many targets take their result
        self._uses: dict[ast.AST, bool] = {}

    def note_use(self, node: ast.AST, is_looped_over: bool) -> None:
        """Only this function will consume the call's result, so that need not be a generator."""
        self._uses[node] = is_looped_over
        self.generator_calls.add(node)
        self.slots_in_use = self.slots.count

    def generator_call(self, node: ast.expr, is_looped_over: bool) -> Temporary:
        assert isinstance(node, ast.Call)
        self.note_use(node, is_looped_over)
        return self.ordinary_call(node)

    def ordinary_call(self, node: ast.Call) -> Temporary:
        starred = [isinstance(part, ast.Starred) for part in node.args]
        if any(starred) or any(word.arg is None for word in node.keywords):
            return self._call_with_stars(node)
        if len(node.args) + len(node.keywords) >= frames.MOST_ARGUMENTS:
            raise self.refuse(node, f"calls with {frames.MOST_ARGUMENTS} or more arguments")
        if builtin_called(self.scope, node):
            callee = self.value(node.func)
            return self.call_plainly(node, callee, self._arguments_of_builtin(node))
        self.framed_calls.add(node)
        match node.func:
            case ast.Attribute(ast.Call(ast.Name("super"), [], []) as maker) if builtin_called(
                self.scope, maker
            ):
                callee, receiver = self._inherited(node.func, maker)
                return self.call(node, callee, [receiver, *self.arguments(node)], is_method=True)
            case ast.Attribute(attr=name):
                is_own = self._may_be_own(node, name, receivers=1)
                callee, receiver = self.method(node.func, self.callee if is_own else 0)
                arguments = [receiver, *self.arguments(node)]
                return self.call(node, callee, arguments, is_method=True, may_be_own=is_own)
            case ast.Name(name) if self._may_be_own(node, name, receivers=0):
                callee = self.load_expected(node.func, self.callee)
                return self.call(node, callee, self.arguments(node), may_be_own=True)
        return self.call(node, self.value(node.func), self.arguments(node))

    def _inherited(self, node: ast.Attribute, call: ast.Call) -> tuple[Temporary, Temporary]:
        """As `method`, for `super().name`."""
        assert isinstance(call.func, ast.Name)
        genuine, name = cpython.python("builtins:super"), Constant(self.scope.mangle(node.attr))
        maker = self.load_expected(call.func, self.read(genuine))
        operands, receiver = self._arguments_of_builtin(call), self.out.variable()
        found = self.either(
            lambda yes, no: self.out.branch(self.equals(maker, EXPECTED), yes, no),
            lambda: self.do(members.inherited, *operands, name) if operands[1:] else NOTHING,
            lambda: NOTHING,
        )
        self.check(node, found)

        def fast() -> Word:
            self.forget(maker)
            self.out.set(receiver, self.take(operands[-1]))
            self.release(*operands[:-1])
            return found

        def other() -> Word:
            real = self.push(self.do(names.expected_as, self.take(maker), genuine))
            method = self.get_attribute(node, self.call_plainly(call, real, operands))
            self.out.set(receiver, NOTHING)
            return self.take(method)

        callee = self.either(
            lambda yes, no: self.out.branch(self.equals(found, NOTHING), no, yes), fast, other
        )
        return self.push(callee), self.push(self.out.get(receiver))

    def get_attribute(self, node: ast.Attribute, owner: Operand) -> Temporary:
        cache = self.attribute_cache("get", node)
        return self.compute(node, attributes.get_attribute, owner, *cache)

    def arguments(self, node: ast.Call, skipped: int = 0) -> list[Operand]:
        parts = [*node.args[skipped:], *(word.value for word in node.keywords)]
        return [self.value(part) for part in parts]

    def _arguments_of_builtin(self, node: ast.Call) -> list[Operand]:
        match node:
            case ast.Call(ast.Name("super"), [], []):
                first = parameters(definition(self.function).args)[:1]
                if self.scope is not self.function or "__class__" not in self.code.co_freevars:
                    raise self.refuse(node, "`super()` outside the body of a method itself")
                spelled = "__class__", *(parameter.arg for parameter in first)
                return [self.value(placed(load(name), node)) for name in spelled]
        return self.arguments(node)

    def _may_be_own(self, node: ast.Call, name: str, receivers: int) -> bool:
        """Whether the arguments would be the start of a frame, if the callee is this function."""
        signature = definition(self.function).args
        return (
            name == self.function.name
            and not (node.keywords or signature.vararg or signature.kwonlyargs or signature.kwarg)
            and len(node.args) + receivers == self.code.co_argcount
            and not self.suspends
            and not cache_decorator(self.module, self.function)
        )

    def attribute_cache(self, use: str, node: ast.Attribute) -> tuple[Constant, Word]:
        name = self.scope.mangle(node.attr)
        return Constant(name), self.in_data(self.data.reserve(attributes.CACHE_WORDS, (use, name)))

    def method(
        self, node: ast.Attribute, expected: Word = 0, expected_class: Symbol | None = None
    ) -> tuple[Temporary, Temporary]:
        """The callee and the receiver. Either expectation makes the callee EXPECTED."""
        receiver = self.owned(self.value(node.value))

        def look_up() -> Word:
            name, cache = self.attribute_cache("method", node)
            known = self.do(attributes.known_method, receiver, cache)

            def slowly() -> Word:
                found = self.do(attributes.find_method, receiver, name, cache, self.scratch(1))
                self.check(node, found)
                old = self.read(receiver)
                self.out.set(receiver.variable, self.out.load(self.scratch(1)))
                self.do(values.drop, old)
                return found

            return self.either(
                lambda yes, no: self.out.branch(self.equals(known, 0), no, yes, expected=False),
                lambda: self.do(names.unless_expected, known, expected),
                slowly,
            )

        if expected_class is not None:
            callee = self.either(
                lambda yes, no: self.branch(yes, no, values.has_type, receiver, expected_class),
                lambda: EXPECTED,
                look_up,
            )
        else:
            callee = look_up()
        return self.push(callee), receiver

    def if_expected(
        self, callee: Temporary, fast: Callable[[], Word], other: Callable[[], Word]
    ) -> Word:
        def expected() -> Word:
            self.forget(callee)
            return fast()

        return self.either(
            lambda yes, no: self.out.branch(self.equals(callee, EXPECTED), yes, no, expected=True),
            expected,
            other,
        )

    def _use_of(self, node: ast.AST) -> int:
        if self._uses[node]:
            return calls.LOOPED_OVER
        return records.COROUTINE if self.function.is_async else records.GENERATOR

    def _site(self, node: ast.AST, keywords: Sequence[ast.keyword] | None) -> int:
        if keywords is None:
            keywords = getattr(node, "keywords", ())
        index = self.data.reserve(calls.SITE_WORDS)
        self.data.objects[index] = self.place_code(node)
        if node in self._uses:
            self.data.objects[index + calls.site_use.offset // 8] = self._use_of(node)
        if keywords:
            words = tuple(word.arg for word in keywords)
            self.data.objects[index + calls.site_keywords.offset // 8] = words
        function = getattr(node, "func", None)
        name = getattr(function, "id", None) or getattr(function, "attr", None)
        if name in _READ_THE_FRAME and (name != "type" or len(getattr(node, "args", ())) > 1):
            self.data.objects[index + calls.site_needs_frame.offset // 8] = True
        return index

    def call_plainly(self, node: ast.Call, callee: Operand, arguments: list[Operand]) -> Temporary:
        """For a callee that is most unlikely to be compiled. It needs less code."""
        function, array = self.take(callee), self.lay_out(arguments)
        site = self.in_data(self._site(node, None))
        result = self.do(calls.call_plainly, self.callee, site, array, function, len(arguments))
        return self.checked(node, result)

    def call(
        self,
        node: ast.AST,
        callee: Operand,
        arguments: Sequence[Operand],
        is_method: bool = False,
        may_be_own: bool = False,
        keywords: Sequence[ast.keyword] | None = None,
        spreading: Sequence[CodeType] = (),
    ) -> Temporary:
        """`keywords` name the last arguments, and are the node's by default.

        A call whose arguments have stars has `spreading`: its stubs, as `invoke_spread` wants them.
        """
        out = self.out
        function, words = self.take(callee), [self.take(argument) for argument in arguments]
        with self.resumable(may_be_own, self.unpacked.get(node, 0)) as (size, number, returned):

            def pass_arguments(link_words: int) -> Word:
                for index, word in enumerate(words, size + link_words):
                    out.store(word, self.in_frame(index))
                return self.in_frame(size + link_words)

            if may_be_own:
                with self.only_if(self.equals(function, EXPECTED), expected=True):
                    out.store(_short_link(size, number), self.in_frame(size))
                    out.set(self.frame, pass_arguments(1))
                    out.jump(self.start)
            frame = pass_arguments(2)
            self.link(size, number)
            index = self._site(node, keywords)
            site, usual, other = self.in_data(index), out.label(), out.label()
            if spreading:
                for turn, stub in enumerate(spreading):
                    self.data.objects[index + calls.FIRST_STUB + turn * stubs.STUB_WORDS] = stub
            else:
                receiver = words[0] if is_method else 0
                self.branch(usual, other, calls.is_usual_callee, site, function, receiver)
                out.place(usual)
                self.do(calls.start_usual_callee, self.run, site, frame, function)
            out.place(other)
            invoke = calls.invoke_spread if spreading else calls.invoke
            outcome = self.do(invoke, self.run, self.callee, site, frame, function, len(words))
            out.set(self.result, outcome)
            out.branch(self.equals(outcome, ENTER), self.switch_function, returned)
        return self.checked(node, out.get(self.result))

    def link(self, size: int, number: int) -> None:
        distance = size + 2 + self.suspends  # a generator's steps lie before its frame
        self.do(frames.link, self.in_frame(size + 2), self.callee, self.own_code, number, distance)

    @contextmanager
    def resumable(
        self, may_be_own: bool = False, unpacked: int = 0, is_suspended: bool = False
    ) -> Iterator[tuple[int, int, str]]:
        """For code that leaves the function until a result comes back.

        Gives the frame's size, the number to resume at, and a label for a result that is at hand.
        """
        out, kept = self.out, self.slots_in_use  # a callee may have the room of other variables
        waiting = [entry for entry in self.stack if isinstance(entry, Temporary)]
        for index, temporary in enumerate(waiting, kept):
            out.store(self.read(temporary), self.in_frame(index))
        size = kept + len(waiting)
        number = (len(self.resumptions) + 1) * (frames.MOST_RESULTS + 1) + unpacked
        resumed, returned = out.label("resume"), out.label()
        if out.is_reachable:
            self.resumptions[number] = resumed
            out.expect_jump(resumed)
            if may_be_own:
                self.own_resumptions[_short_link(size, number)] = resumed
        yield size, number, returned
        out.place(resumed)
        out.set(self.frame, out.offset(out.get(self.frame), -8 * (size + 1)))
        if is_suspended:
            self.do(generators.restore, self.in_frame(0), size)
        out.place(returned)
        for index, temporary in enumerate(waiting, kept):
            out.set(temporary.variable, out.load(self.in_frame(index)))
        self.unbind_from(kept)

    def _call_with_stars(self, node: ast.Call) -> Temporary:
        callee = self.value(node.func)
        match node.args:
            case [ast.Starred(lone) as star]:  # CPython only unpacks it when it makes the call
                positional = self.value(lone) if node.keywords else self.spread_value(star, node)
            case _:
                positional = self.tuple_display(node, node.args)
        operands, spelled = [callee, positional], []
        for index, word in enumerate(node.keywords):
            later = (other.value for other in node.keywords[index + 1 :])
            if not word.arg and not all(isinstance(v, ast.Name | ast.Constant) for v in later):
                raise self.refuse(word, "`**` before an argument that could change its mapping")
            spelled.append(f", {word.arg}={{}}" if word.arg else ", **{}")
            operands.append(self.value(word.value))
        template, count = "return {}(*{}" + "".join(spelled) + ")", len(operands)
        giving = template.replace("{}", "_0.pop(0)")
        if not all(word.arg for word in node.keywords[:-1]) or count > _MOST_SPREAD:
            self.generator_calls.discard(node)
            return self.stub(node, giving, self.make(node, lists.make_list, operands))
        self.framed_calls.add(node)
        named = [word for word in node.keywords if word.arg]
        lending = template.format(*(f"_{index}" for index in range(count)))
        codes = self.stub_code(node, lending, count), self.stub_code(node, giving, 1)
        return self.call(node, callee, operands[1:], keywords=named, spreading=codes)
