"""Turns a machine's jumps back into nested loops, as a person would write them.

A block that jumps to itself becomes a loop, and a block with one predecessor moves into it. That
typically leaves a loop that descends and a loop that returns. Blocks that neither rule can place
are chosen by a `state` variable.
"""

import ast
from collections import defaultdict

from unrecurse.ir import nodes as ir
from unrecurse.ir.exits import redirect, redirect_all
from unrecurse.ir.program import Names
from unrecurse.ir.syntax import load
from unrecurse.passes.machine.defunctionalize import Machine, switch
from unrecurse.passes.machine.unwinding import Unwinding
from unrecurse.runtime.segments import any_depth

_SMALL = 5  # statements in a block that is copied rather than jumped to
_COPIED_TO_UNTANGLE = 24
_DEEPEST = 13  # Python allows about 20 nested blocks, and the machine puts a few around these


def structure(machine: Machine, start: ir.Block) -> ir.Block:
    """The machine as one block, which begins with `start`."""
    names, returning = machine.program.names, machine.returning
    graph = _Graph(names, machine.blocks, start)
    unwinding = Unwinding(machine) if machine.layout.handles else None
    if unwinding:
        graph.pin([returning, *unwinding.handlers_lead_to], unwinding.protected)
    graph.reduce(returning)
    first = graph.blocks.pop(graph.start)
    if not graph.blocks:
        return first
    state, again, begun = names.fresh("state"), names.label("dispatch"), names.label("begun")
    labels = sorted(graph.blocks, key=lambda label: label != returning)
    numbers = {label: number for number, label in enumerate(labels)}

    def dispatched(block: ir.Block, onward: str) -> ir.Block:
        codes: dict[str, ir.Block] = {
            label: [ir.let(state, ast.Constant(numbers[label])), ir.Exit(onward)]
            for label in numbers.keys() & ir.exits(block)
        }
        return redirect_all(block, codes)

    arms = [
        dispatched((unwinding.first_in(label) if unwinding else []) + graph.looped(label), again)
        for label in labels
    ]
    choice: ir.Block = [ir.Catch(again, switch(load(state), arms))]
    first = [ir.Catch(begun, dispatched(first, begun))]
    if not unwinding:
        return [*first, ir.Loop(choice)]
    return unwinding.create() + first + unwinding.around(choice, state)


class _Graph:
    def __init__(self, names: Names, blocks: dict[str, ir.Block], start: ir.Block):
        self.names = names
        self.start = names.label("start")
        self.blocks: dict[str, ir.Block] = {}
        self._jumpers: defaultdict[str, dict[str, None]] = defaultdict(dict)  # some may be stale
        for label, block in {self.start: start, **blocks}.items():
            self._set(label, block)
        self.pinned = [self.start]  # something outside the graph jumps to these
        self.loopless: set[str] = set()  # only the dispatch may jump back to these

    def _set(self, label: str, block: ir.Block) -> None:
        for target in ir.exits(block) - ir.exits(self.blocks.get(label, [])):
            self._jumpers[target][label] = None
        self.blocks[label] = block

    def pin(self, labels: list[str], loopless: set[str]) -> None:
        """Keep these blocks and the first one inside the loop on `state`, which catches errors."""
        begin = self.names.label("begin")
        self._set(begin, self.blocks[self.start])
        self._set(self.start, [ir.Exit(begin)])
        self.pinned += (*labels, begin)
        self.loopless = loopless

    def reduce(self, last: str) -> None:
        self._drop_unreachable()
        for label in list(self.blocks):
            if isinstance(self.blocks[label][0], ir.Exit):
                self._copy(label)
        for label, block in self.blocks.items():
            self.blocks[label] = self._continue_in_place(label, block)
        for label in list(self.blocks):
            block = self.blocks[label]
            if _size(block) <= _SMALL and not any(stmt.BLOCKS for stmt in ir.at_work(block)):
                self._copy(label)
        while self._merge_all(last) or self._merge_last(last) or self._untangle():
            pass

    def _drop_unreachable(self) -> None:
        reached, pending = set(self.pinned), list(self.pinned)
        while pending:
            new = ir.exits(self.blocks[pending.pop()]) - reached
            reached |= new
            pending += new
        self.blocks = {label: code for label, code in self.blocks.items() if label in reached}

    def _predecessors(self, label: str) -> list[str]:
        return [
            other
            for other in self._jumpers[label]
            if other != label and any(label in stmt.exits for stmt in self.blocks.get(other, ()))
        ]

    def _is_movable(self, label: str) -> bool:
        return label not in self.pinned

    def _move(self, label: str, code: ir.Block, copies: bool) -> bool:
        """Put a block's code where others jump to it, unless that would nest too deeply."""
        placed = {
            host: _placed(self.names, self.blocks[host], label, code, copies)
            for host in self._predecessors(label)
        }
        for host, block in placed.items():
            if ir.depth(block) > max(_DEEPEST, ir.depth(self.blocks[host])):
                return False
        for host, block in placed.items():
            self._set(host, block)
        del self.blocks[label]
        return True

    def _copy(self, label: str) -> bool:
        if not self._is_movable(label) or label in ir.exits(self.blocks[label]):
            return False
        return self._move(label, self.blocks[label], copies=True)

    def _continue_in_place(self, label: str, block: ir.Block) -> ir.Block:
        """Going back to a `for` from its own body is `continue`."""
        first = block[0] if block else None
        if isinstance(first, ir.Try):
            return [first.but(body=self._continue_in_place(label, first.body)), *block[1:]]
        if not isinstance(first, ir.For) or not first.resumable or label not in first.exits:
            return block
        following = self.names.label("next")
        body = [ir.Catch(following, redirect(first.body, label, [ir.Exit(following)]))]
        return [first.but(body=body), *block[1:]]

    def looped(self, label: str) -> ir.Block:
        block = self.blocks[label]
        if label not in ir.exits(block) or label in self.loopless:
            return block
        again = self.names.label("again")
        return [ir.Loop([ir.Catch(again, redirect(block, label, [ir.Exit(again)]))])]

    def _merge(self, label: str) -> bool:
        if len(self._predecessors(label)) != 1 or not self._is_movable(label):
            return False
        code = self.looped(label)
        if label in ir.exits(code):
            return False
        return self._move(label, code, copies=False)

    def _merge_all(self, last: str) -> bool:
        # Blocks without loops go first, so that each loop is made once, around all its parts.
        for looping in (False, True):
            merged = False
            for label in list(self.blocks)[::-1]:
                if label != last and (label in ir.exits(self.blocks[label])) == looping:
                    merged |= self._merge(label)
                    if merged and looping:
                        break
            if merged:
                return True
        return False

    def _merge_last(self, last: str) -> bool:
        if last not in self.blocks or len(others := self._predecessors(last)) != 1:
            return False
        if self._is_movable(last) and not isinstance(self.blocks[others[0]][0], ir.For):
            self.blocks[others[0]] = self.looped(others[0])
        return self._merge(last)

    def _untangle(self) -> bool:
        """Copy one small block, to undo a loop that has two entries."""
        if len(self.blocks) > 4:
            return False
        by_size = sorted(self.blocks, key=lambda label: _size(self.blocks[label]))
        return any(
            _size(self.blocks[label]) <= _COPIED_TO_UNTANGLE and self._copy(label)
            for label in by_size
        )


def _size(block: ir.Block) -> int:
    return sum(not isinstance(stmt, ir.Tick) for stmt in ir.at_work(block))


@any_depth
def _placed(names: Names, block: ir.Block, label: str, code: ir.Block, copies: bool) -> ir.Block:
    """Put `code` where the exits to `label` lead, as near to them as it may stand.

    Code never moves into a `try` or a loop unless it only jumps. `_continue_in_place` relies on
    that, when it turns a jump back to a `for` into `continue`.
    """
    leaving = [index for index, stmt in enumerate(block) if label in stmt.exits]
    if not leaving or all(isinstance(stmt, ir.Exit) for stmt in code):
        return redirect(block, label, code)
    if copies or len(leaving) == 1:
        parts = [_placed_in(names, stmt, label, code, copies) for stmt in block]
        if all(part is not None for part in parts):
            return [stmt for part in parts if part for stmt in part]
    assert not ir.falls(block)
    own = names.label(label)  # the code may be copied to several places
    return [
        *block[: leaving[0]],
        ir.Catch(own, redirect(block[leaving[0] :], label, [ir.Exit(own)])),
        *code,
    ]


def _placed_in(
    names: Names, stmt: ir.Stmt, label: str, code: ir.Block, copies: bool
) -> ir.Block | None:
    if label not in stmt.exits:
        return [stmt]
    if isinstance(stmt, ir.Exit):
        return code
    if not isinstance(stmt, ir.If | ir.Catch):
        return None
    arms = [arm for arm in stmt.blocks() if label in ir.exits(arm)]
    if (len(arms) > 1 and not copies) or any(
        ir.falls(arm) and not _only_ifs(arm, label, copies) for arm in arms
    ):
        return None
    return [stmt.with_blocks(lambda arm: _placed(names, arm, label, code, copies))]


def _only_ifs(block: ir.Block, label: str, copies: bool) -> bool:
    found = [stmt for stmt in ir.walk(block) if label in stmt.exits]
    direct = all(isinstance(stmt, ir.If | ir.Catch | ir.Exit) for stmt in found)
    return direct and (copies or sum(isinstance(stmt, ir.Exit) for stmt in found) == 1)
