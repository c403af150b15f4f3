"""The decorator among other decorators, mocks and modules, and at the interpreter's end."""

import dis

import pytest
from ways import load

from unrecurse import unrecurse

DEEP = 3000


@pytest.mark.parametrize("wraps", ["@functools.wraps(function)", ""])
def test_a_lower_decorator_shares_its_attributes(wraps, tmp_path):
    text = f"""
        import functools

        def counted(function):
            {wraps}
            def wrapper(n):
                wrapper.calls += 1
                return function(n)
            wrapper.calls = 0
            return wrapper

        @unrecurse
        @counted
        def walk(n):
            return n and walk(n - 1) + 1
        """
    walk = load(text, "decorator", tmp_path).walk
    assert (walk(DEEP), walk.calls) == (DEEP, DEEP + 1)
    walk.calls = 0
    assert (walk(2), walk.calls) == (2, 3)


def test_a_cache_that_other_code_holds_stays_the_only_one(tmp_path):
    text = """
        import functools
        held, step = [], 1

        @unrecurse
        @lambda cache: held.append(cache) or cache
        @functools.cache
        def registered(n):
            return n and registered(n - 1) + step

        @functools.cache
        def named(n):
            return n and named(n - 1) + step

        alias = unrecurse(named)
        """
    module = load(text, "decorator", tmp_path)
    assert (module.registered(DEEP), module.alias(5)) == (DEEP, 5)
    module.step = 2
    module.held[0].cache_clear()
    module.alias.cache_clear()
    assert (module.registered(DEEP), module.alias(5)) == (2 * DEEP, 10)


def test_a_cached_function_below_another_decorator_still_checks_its_helper(tmp_path):
    text = """
        import functools

        @lambda function: function
        @unrecurse
        @functools.cache
        def count(n):
            def helper(k): return k and helper(k - 1) + 1
            return helper(n)
        """
    assert load(text, "decorator", tmp_path).count(DEEP) == DEEP


def test_a_cache_that_is_decorated_by_a_call_stays_the_only_one(tmp_path):
    text = """
        import functools
        runs = []

        def square(n):
            runs.append(n)

        class Owner:
            @functools.cache
            def down(self, n):
                runs.append(n)
                return n and self.down(n - 1)

        held, method, owner = functools.cache(square), Owner.down, Owner()
        safe, Owner.down = unrecurse(held), unrecurse(method)
        held(5), safe(5), owner.down(1), method(owner, 1)
        """
    assert load(text, "decorator", tmp_path).runs == [5, 1, 0]


def test_a_warning_from_a_function_that_is_decorated_by_a_call(tmp_path):
    text = """
        import warnings

        def old():
            warnings.warn("old", stacklevel=2)

        old = unrecurse(old)
        """
    old = load(text, "decorator", tmp_path).old
    with pytest.warns(UserWarning) as seen:
        old()
    assert seen[0].filename == __file__


def test_a_nested_function_on_no_cycle_dies_at_once(tmp_path):
    text = """
        import weakref

        def outer():
            @unrecurse
            def inner(): pass
            return weakref.ref(inner)
        """
    assert load(text, "decorator", tmp_path).outer()() is None


@pytest.mark.parametrize("decorator", ["", "from unrecurse import unrecurse\n@unrecurse"])
def test_pprint_still_knows_a_dataclass(decorator, project):
    text = f"""import dataclasses, pprint\n{decorator}
@dataclasses.dataclass
class Pair:
    first: object
    second: object = 0
pprint.pprint(Pair({{2: 0, 1: 0}}), width=28)
pair = None
for _ in range({DEEP}):
    pair = Pair(pair)
print(repr(pair).count("Pair"))"""
    project.write("job.py", text)
    done = project.python("job.py") if decorator else project.run("job.py")
    assert done.stdout == f"Pair(first={{1: 0, 2: 0}},\n     second=0)\n{DEEP}\n"


def test_a_class_keeps_the_functions_that_it_borrows_from_its_bases(tmp_path):
    text = """
        import ctypes, functools

        class Base:
            def visit(self): pass

        @unrecurse
        class Node(Base, ctypes.Structure):
            visit = Base.visit

            @functools.wraps(Base.visit)
            def walk(self, n): return n and self.walk(n - 1) + 1
        """
    module = load(text, "decorator", tmp_path)
    assert module.Node.visit is module.Base.visit
    assert module.Node().walk(DEEP) == DEEP


def test_tail_calls_have_no_limit_after_a_partner_was_mocked(tmp_path, monkeypatch):
    text = """
        @unrecurse(tail=True)
        def even(n): return True if n == 0 else odd(n - 1)
        def odd(n): return False if n == 0 else even(n - 1)
        """
    module = load(text, "decorator", tmp_path)
    with monkeypatch.context() as patch:
        patch.setattr(module, "odd", str)
        assert {module.even(1) for _ in range(50)} == {"0"}
    assert module.even(2_000_000) is True


def test_decorating_while_open_is_mocked(project):
    program = """
        from unittest import mock
        from unrecurse import unrecurse

        with mock.patch("builtins.open", mock.mock_open(read_data="text")) as mocked:
            @unrecurse
            def walk(n):
                return n and walk(n - 1) + 1

        print(walk(600_000), mocked.call_count)  # too deep for segments
        """
    assert [project.output(program) for _ in "12"] == ["600000 0"] * 2


@pytest.mark.parametrize("name", ["ast", "token", "typing", "opcode"])
def test_a_module_that_hides_one_of_the_standard_library(name, project):
    project.write(f"tool/{name}.py", f"DEPTH = {DEEP}")
    walk = f"def walk(n): return n and walk(n - 1) + 1\nimport {name}\nprint(walk({name}.DEPTH))"
    project.write("tool/plain.py", walk)
    project.write("tool/decorated.py", "from unrecurse import unrecurse\n@unrecurse\n" + walk)
    for done in project.run("tool/plain.py"), project.python("tool/decorated.py"):
        assert (done.stdout, done.stderr) == (f"{DEEP}\n", "")


@pytest.mark.parametrize("name", ["types", "collections", "contextvars"])
def test_running_beside_a_module_that_the_script_does_not_import(name, project):
    project.write(f"tool/{name}.py", "")
    text = f"def walk(n): return n and walk(n - 1) + eval('1')\nprint(walk({DEEP}))"
    done = project.run(project.write("tool/job.py", text))
    assert (done.stdout, done.stderr) == (f"{DEEP}\n", "")


def test_finalisers_while_the_interpreter_shuts_down(project):
    program = """
        import functools
        from unrecurse import unrecurse

        @unrecurse
        @functools.cache
        def even(n): return n == 0 or odd(n - 1)

        @unrecurse
        @functools.cache
        def odd(n): return n != 0 and even(n - 1)

        hidden = unrecurse(lambda n: n and hidden(n - 1) + 1)

        class Last:
            def __del__(self):
                @unrecurse
                def walk(n): return n and walk(n - 1) + 1
                print(even(4), hidden(300), walk(5))

        last = Last()
        """
    assert project.output(program) == "True 300 5"


def test_a_function_on_no_visible_cycle_takes_one_frame(tmp_path):
    text = """
        import traceback

        class Base:
            def size(self): return 1

        @unrecurse
        class Node(Base):
            def __init__(self, *below): self.__below = below
            def size(self, *, extra=0): return super().size() + extra + sum(map(len, self.__below))
            def __len__(self): return self.size()
            def callers(self): return [entry.name for entry in traceback.extract_stack()[-2:]]
            def nothing(self): "Only this."
        """
    node = (cls := load(text, "decorator", tmp_path).Node)()
    assert node.callers() == ["test_a_function_on_no_visible_cycle_takes_one_frame", "callers"]
    assert (node.nothing(), node.nothing.__doc__) == (None, "Only this.")
    for _ in range(DEEP):
        node = cls(node)
    assert node.size(extra=2) == DEEP + 3


def test_a_function_that_looks_at_frames_sees_its_caller(tmp_path):
    text = """
        import sys, warnings

        @unrecurse
        def callers(n):
            return sys._getframe(1).f_locals.get("n"), *(callers(n - 1) if n else ())

        @unrecurse
        def depth(n):
            return depth(n - 1) + 1 if n else len(sys._getframe().f_locals)

        @unrecurse
        def deprecated():
            yield warnings.warn("old", stacklevel=2)

        also = unrecurse(lambda: warnings.warn("old", stacklevel=2))
        """
    module = load(text, "decorator", tmp_path)
    assert module.callers(2) == (None, 2, 1)
    assert module.depth(DEEP) == DEEP + 1
    with pytest.warns(UserWarning) as caught:
        next(module.deprecated())
        module.also()
    assert [warning.filename for warning in caught] == [__file__] * 2


SPECIALISED = {
    "default": "@unrecurse\ndef f(xs, depth=0): return f(xs[1:], depth + 1) if xs else depth",
    "static method": """
        class C:
            @unrecurse
            @staticmethod
            def f(xs): return xs and f(xs[1:])
        f = C.f
        """,
}


@pytest.mark.parametrize("shape", SPECIALISED)
def test_the_interpreter_specialises_the_recursive_call(shape, tmp_path):
    f = load(SPECIALISED[shape], "decorator", tmp_path).f
    for _ in range(20):
        f("x" * 20)
    assert "CALL_PY_EXACT_ARGS" in [each.opname for each in dis.get_instructions(f, adaptive=True)]


@pytest.mark.parametrize("defaults", [None, (7,), (7, 8), (6, 7, 8)])
@pytest.mark.parametrize("keywords", [None, {"c": 9}])
def test_defaults_that_were_changed_before_the_decoration(defaults, keywords, tmp_path):
    f = load("def f(n, a=1, b=2, *, c=3): return n and f(n - 1)", "decorator", tmp_path).f
    f.__defaults__, f.__kwdefaults__ = defaults, keywords
    decorated = unrecurse(f)
    assert (decorated.__defaults__, decorated.__kwdefaults__) == (defaults, keywords)
