"""Joins the summaries of many files into one call graph.

A call with many possible targets goes through a junction that all such calls share, so the graph
grows with calls plus methods, and not with their product.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from enum import IntEnum
from functools import partial
from typing import NamedTuple

from unrecurse.analysis import inherited
from unrecurse.analysis.names import ANY_NAME, NamePattern
from unrecurse.analysis.project.imports import ClassRef, FunctionRef, Location, Project, Resolved
from unrecurse.analysis.project.summary import Call, Callback, Callee, Function, Lookup, Summary
from unrecurse.analysis.signatures import Shape

# These call `visit_*` methods on the user's behalf, from a file that is seldom among those checked.
_VISITOR_BASES = frozenset(("ast.NodeVisitor", "ast.NodeTransformer"))
_VISITOR_ENTRIES = (NamePattern("visit"), NamePattern("generic_visit"))
_VISITOR_METHODS = NamePattern("visit_", "")


class Evidence(IntEnum):
    """Why a call is thought to reach a function, the strongest reason first."""

    CERTAIN = 0
    SAME_FILE = 1
    IMPORT = 2  # an import or a class hierarchy leads there
    LIKELY = 3  # a function that was passed as an argument, or a method's name and one more sign
    NAME = 4  # nothing but a method's name


class Entry(NamedTuple):
    """A function that a call may run, and how it gets there."""

    node: int
    bound: bool = False  # a receiver fills its first parameter
    implicit: bool = False  # other code makes the call, as a class calls `__init__`


class Edge(NamedTuple):
    target: int
    bound: bool
    implicit: bool
    evidence: Evidence
    call: Call | None = None  # None where it leaves a junction or a `singledispatch` function


class Graph:
    """Nodes are numbers: first the functions of every file, then the junctions."""

    def __init__(self, project: Project):
        self.project = project
        self.functions: list[tuple[Summary, Function]] = []
        self.first_of: dict[Summary, int] = {}
        for file in project.files:
            self.first_of[file] = len(self.functions)
            self.functions += ((file, function) for function in file.functions)
        self.edges: list[list[Edge]] = [[] for _ in self.functions]

    def is_junction(self, node: int) -> bool:
        return node >= len(self.functions)

    def functions_among(self, nodes: Iterable[int]) -> list[int]:
        return [node for node in nodes if node < len(self.functions)]

    def past_junction(self, edge: Edge) -> list[Edge]:
        """The edges to functions that this edge stands for."""
        if not self.is_junction(edge.target):
            return [edge]
        return [
            Edge(onward.target, onward.bound, edge.implicit or onward.implicit, *edge[3:])
            for onward in self.edges[edge.target]
        ]


def link(project: Project) -> Graph:
    return _Linker(project).graph


class _Linker:
    def __init__(self, project: Project):
        self.project = project
        self.graph = Graph(project)
        self._junctions: dict[object, int | None] = {}
        self._constructors_of: dict[ClassRef, list[FunctionRef]] = {}
        self._of_one_family: dict[tuple[Location, NamePattern], bool] = {}
        self._relatives: dict[ClassRef, dict[str, list[ClassRef]]] = {}
        self._definers: defaultdict[Location, dict[str, list[ClassRef]]] = defaultdict(dict)
        for cls in project.classes:
            for name in cls.attributes():
                self._definers[project.package(cls.file)].setdefault(name, []).append(cls)
        self._neighbours = self._find_neighbours()
        self._handed: defaultdict[int, list[Entry]] = defaultdict(list)
        for file in project.files:
            self._hand_over(file)
        for file in project.files:
            first = self.graph.first_of[file]
            for call in file.calls:
                self.graph.edges[first + call.caller] += self._edges(file, call)

    def _find_neighbours(self) -> dict[Location, list[Location]]:
        """Where to seek a method by name: in its package, or in scripts joined by an import."""
        project = self.project
        scripts = {
            project.package(f): f for f in project.files if "." not in project.module_name(f)
        }
        scripts = {top: file for top, file in scripts.items() if file.path.stem != "__init__"}
        neighbours = {project.package(file): {project.package(file)} for file in project.files}
        for top, file in scripts.items():
            for other in project.imported_packages(file) & scripts.keys():
                neighbours[top].add(other)
                neighbours[other].add(top)
        return {top: sorted(others) for top, others in neighbours.items()}

    def _hand_over(self, file: Summary) -> None:
        first = self.graph.first_of[file]
        for dotted, function in file.handed_over:
            for receiver in self._entries(self.project.resolve(file, dotted)):
                self._handed[receiver.node].append(Entry(first + function))
        for dotted, function in file.registered:
            for generic in self._entries(self.project.resolve(file, dotted)):
                dispatch = Edge(first + function, False, True, Evidence.IMPORT)
                self.graph.edges[generic.node].append(dispatch)

    def _edges(self, file: Summary, call: Call) -> Iterator[Edge]:
        callee, first = call.callee, self.graph.first_of[file]
        if isinstance(callee, Callee):
            evidence = Evidence.CERTAIN if call.certain else Evidence.SAME_FILE
            yield Edge(first + callee.function, callee.bound, False, evidence, call)
        elif isinstance(callee, str):
            yield from self._direct(self.project.resolve(file, callee), call)
        elif isinstance(callee, Callback):
            receiver = first + callee.function
            yield from self._via(receiver, self._handed.get(receiver, ()), Evidence.LIKELY, call)
        elif callee.cls is None:
            package = self.project.package(file)
            key = package, callee.pattern, call.shape, callee.class_name
            is_likely = call.may_nest or self._is_of_one_family(package, callee.pattern)
            evidence = Evidence.LIKELY if is_likely else Evidence.NAME
            yield from self._via(key, self._by_name(*key), evidence, call)
        elif isinstance(callee.cls, int):
            yield from self._method(ClassRef(file, callee.cls), callee, call)
        else:
            for cls, _ in self.project.resolve(file, callee.cls):
                if isinstance(cls, ClassRef):
                    yield from self._method(cls, callee, call)

    def _direct(self, found: list[Resolved], call: Call) -> Iterator[Edge]:
        is_certain = call.certain and len(found) == 1 and found[0].certain
        for rank, entry in enumerate(self._entries(found, None if is_certain else call.shape)):
            evidence = Evidence.CERTAIN if is_certain and rank == 0 else Evidence.IMPORT
            yield Edge(*entry, evidence, call)

    def _via(
        self, key: object, targets: Iterable[Entry], evidence: Evidence, call: Call
    ) -> Iterator[Edge]:
        """An edge to the junction for `key`, which the first such call builds from `targets`."""
        if key not in self._junctions:
            self._junctions[key] = None
            shared = min(evidence, Evidence.LIKELY)  # Better founded calls may come this way too.
            if onward := [Edge(*target, shared) for target in dict.fromkeys(targets)]:
                self._junctions[key] = len(self.graph.edges)
                self.graph.edges.append(onward)
        if (junction := self._junctions[key]) is not None:
            yield Edge(junction, False, False, evidence, call)

    def _method(self, cls: ClassRef, lookup: Lookup, call: Call) -> Iterator[Edge]:
        name, is_exact = lookup.pattern.prefix, lookup.pattern.suffix is None
        definer = self.project.definer(cls, name, lookup.skips_own) if is_exact else None
        if definer:
            yield from self._direct(self._attribute(definer, name, lookup.on_instance), call)
        elif is_exact and name in inherited.METHODS:
            yield from self._called_back(cls, name, call)
        elif lookup.pattern in _VISITOR_ENTRIES and not _VISITOR_BASES.isdisjoint(self._bases(cls)):
            key = cls, _VISITOR_METHODS, True, call.shape
            edges = self._via(key, self._overrides(*key), Evidence.IMPORT, call)
            yield from (edge._replace(implicit=True) for edge in edges)
            return
        if lookup.pattern.suffix is not None or (lookup.or_subclass and not lookup.skips_own):
            key = cls, lookup.pattern, lookup.on_instance, call.shape
            yield from self._via(key, self._overrides(*key), Evidence.IMPORT, call)

    def _called_back(self, cls: ClassRef, name: str, call: Call) -> Iterator[Edge]:
        """The methods that one from the standard library calls, as `append` calls `insert`."""
        definer = partial(self.project.definer, cls)
        for callback in inherited.called_back(self._bases(cls), name, lambda n: bool(definer(n))):
            for entry in self._entries(self._attribute(definer(callback) or cls, callback, True)):
                yield Edge(entry.node, entry.bound, True, Evidence.IMPORT, call)

    def _bases(self, cls: ClassRef) -> list[str]:
        """The dotted names of the imported classes that it derives from."""
        ancestors = (each.file.classes[each.index_in_file] for each in self.project.order[cls])
        return [base for ancestor in ancestors for base in ancestor.bases if isinstance(base, str)]

    def _overrides(
        self, cls: ClassRef, pattern: NamePattern, on_instance: bool, shape: Shape | None
    ) -> Iterator[Entry]:
        relatives = self._attributes_of_relatives(cls)
        if pattern.suffix is None:
            members = [(each, pattern.prefix) for each in relatives.get(pattern.prefix, ())]
        else:
            members = [
                (each, n) for n in filter(pattern.matches, relatives) for each in relatives[n]
            ]
            for ancestor in self.project.order[cls]:
                names = filter(pattern.matches, ancestor.attributes())
                members += ((ancestor, name) for name in names)
            if pattern == ANY_NAME:  # Within one file the analysis has made a better guess.
                members = [(each, name) for each, name in members if each.file is not cls.file]
        for definer, name in members:
            yield from self._entries(self._attribute(definer, name, on_instance), shape)

    def _attributes_of_relatives(self, cls: ClassRef) -> dict[str, list[ClassRef]]:
        """The attributes of subclasses, and of the other classes that those mix in."""
        if cls not in self._relatives:
            order = self.project.order
            family = (each for heir in self.project.descendants[cls] for each in order[heir])
            found = self._relatives[cls] = {}
            for relative in dict.fromkeys(family):
                if relative not in order[cls]:
                    for name in relative.attributes():
                        found.setdefault(name, []).append(relative)
        return self._relatives[cls]

    def _is_of_one_family(self, package: Location, pattern: NamePattern) -> bool:
        """Whether the methods of this name are one method and its overrides."""
        key = package, pattern
        if key not in self._of_one_family:
            name, order = pattern.prefix, self.project.order
            roots = {
                next(base for base in reversed(order[definer]) if name in base.attributes())
                for definer in self._definers[package].get(name, ())
            }
            self._of_one_family[key] = len(roots) <= 1
        return self._of_one_family[key]

    def _by_name(
        self, package: Location, pattern: NamePattern, shape: Shape | None, class_name: str
    ) -> Iterator[Entry]:
        for neighbour in self._neighbours[package]:
            definers = self._definers[neighbour]
            is_exact = pattern.suffix is None
            for name in [pattern.prefix] if is_exact else filter(pattern.matches, definers):
                for definer in definers.get(name, ()):
                    if class_name in ("", definer.file.classes[definer.index_in_file].name.lower()):
                        yield from self._entries(self._attribute(definer, name, True), shape)

    def _attribute(self, cls: ClassRef, name: str, on_instance: bool) -> list[Resolved]:
        return self.project.expand(cls.file, cls.binding(name, on_instance))

    def _entries(self, found: Iterable[Resolved], shape: Shape | None = None) -> Iterator[Entry]:
        """The functions that calling these values runs, if they accept a call of this shape."""
        for value, _ in found:
            is_class = isinstance(value, ClassRef)
            functions = self._constructors(value) if isinstance(value, ClassRef) else [value]
            for file, index, bound in functions:
                signature = file.functions[index].signature
                if not shape or (signature and signature.accepts(shape, bound)):
                    yield Entry(self.graph.first_of[file] + index, bound, is_class)

    def _constructors(self, cls: ClassRef) -> list[FunctionRef]:
        if cls not in self._constructors_of:
            self._constructors_of[cls] = [
                method._replace(bound=True)
                for name in ("__init__", "__new__")
                if (definer := self.project.definer(cls, name))
                for method, _ in self._attribute(definer, name, True)
                if isinstance(method, FunctionRef)
            ]
        return self._constructors_of[cls]
