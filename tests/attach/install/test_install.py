"""`install` reaches a package however and whenever it is imported."""

import sys
import zipfile

import pytest

from unrecurse.attach.install.install import install

WALK = "def walk(n):\n    return walk(n - 1) + 1 if n else 0\n"
INSTALL = "from unrecurse.attach.install.install import install\n"
ATTEMPT = """
def attempt(function):
    try:
        return function(5000)
    except RecursionError:
        return "overflow"
"""


@pytest.fixture
def library(project):
    project.write("library/__init__.py", WALK)
    project.write("library/part.py", WALK)
    project.write("library_two.py", WALK)
    return project


def test_before_import_and_only_the_package_named(library):
    program = """install("library")
import library.part, library_two
print(*(attempt(module.walk) for module in (library, library.part, library_two)))"""
    assert library.output(INSTALL + ATTEMPT + program) == "5000 5000 overflow"
    assert not list(library.root.glob("library/__pycache__/*"))


def test_after_import_with_references_already_taken(library):
    program = """from library.part import walk
install("library"); install("library")
print(attempt(walk))"""
    assert library.output(INSTALL + ATTEMPT + program) == "5000"


def test_after_the_collector_was_frozen(library):
    program = """import gc, library
gc.freeze(); install("library")
print(attempt(library.walk))"""
    assert library.output(INSTALL + ATTEMPT + program) == "5000"


def test_after_a_generator_was_made_a_coroutine(project):
    text = "def walk(n):\n    return (yield from walk(n - 1)) + 1 if n else (yield from leaf())\n"
    project.write("old.py", f"import types\nasync def leaf(): return 0\n@types.coroutine\n{text}")
    program = """import asyncio, old
install("old")
async def main(): print(await old.walk(5000))
asyncio.run(main())"""
    assert project.output(INSTALL + program) == "5000"


@pytest.mark.parametrize("package", ["library", "library.part"])
def test_a_lazy_module_stays_unloaded(library, package):
    library.write("library/part.py", f"print('loaded')\n{WALK}")
    program = f"""import importlib.util, sys
spec = importlib.util.find_spec("library.part")
spec.loader = importlib.util.LazyLoader(spec.loader)
part = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
spec.loader.exec_module(part)
install({package!r}); print("installed")
print(attempt(part.walk))"""
    assert library.output(INSTALL + ATTEMPT + program) == "installed\nloaded\n5000"


@pytest.mark.skipif(sys.version_info >= (3, 12), reason="3.12 no longer asks such finders")
def test_a_finder_of_the_old_kind_keeps_its_modules(library):
    program = """import sys
class Old:
    def find_module(self, name, path): return self if name == "library" else None
    def load_module(self, name): sys.modules[name] = sys
sys.meta_path.insert(0, Old())
import library_two; install("library_two", "library")
import library
print(library is sys)"""
    assert library.output(INSTALL + program) == "True"


@pytest.mark.parametrize("is_imported", [False, True])
def test_lambdas_that_share_a_line(project, is_imported):
    project.write("pair.py", "T = [lambda a: a and T[1](a - 1) + 1, lambda b, c=0: T[c](b)]\n")
    program = f"""{"import pair" * is_imported}
install("pair")
import pair
print(pair.T[0](10), attempt(pair.T[0]))"""
    # Without columns nothing tells them apart, and neither may get the other's parameters.
    bare = {"PYTHONNODEBUGRANGES": "1", "PYTHONDONTWRITEBYTECODE": "1"}
    assert project.output(INSTALL + ATTEMPT + program, **bare) == "10 overflow"
    assert project.output(INSTALL + ATTEMPT + program) == "10 5000"


def test_a_dotted_name(library):
    program = """install("library.part")
import library.part
print(attempt(library.walk), attempt(library.part.walk))"""
    assert library.output(INSTALL + ATTEMPT + program) == "overflow 5000"


@pytest.mark.parametrize("edit", [WALK.replace("+ 1", "+ 2"), "def broken(", ""])
def test_a_file_edited_after_import_changes_nothing(library, edit):
    program = f"""import library, pathlib
pathlib.Path(library.__file__).write_text({edit!r})
install("library")
print(library.walk(10))"""
    assert library.output(INSTALL + program) == "10"


def test_files_as_people_save_them(project):
    text = f"# coding: latin-1\nNAME = 'é'\n{WALK}".replace("\n", "\r\n")
    (project.root / "old.py").write_bytes(text.encode("latin-1"))
    (project.root / "marked.py").write_bytes(WALK.rstrip().encode("utf-8-sig"))
    program = """import old
install("old", "marked")
import marked
print(old.walk(5000), marked.walk(5000), ascii(old.NAME))"""
    assert project.output(INSTALL + program) == r"5000 5000 '\xe9'"


def test_a_zipped_package_keeps_its_loader(project):
    with zipfile.ZipFile(project.root / "bundle.zip", "w") as bundle:
        bundle.writestr("zipped/__init__.py", WALK)
    program = """import sys; sys.path.append("bundle.zip")
install("zipped")
import copy, importlib.util; copy.copy(importlib.util.find_spec("zipped").loader)
import zipped
print(zipped.walk(5000), type(zipped.__loader__).__name__)"""
    assert project.output(INSTALL + program) == "5000 zipimporter"


@pytest.mark.parametrize("imports", ["", "import ast, collections, copy, functools, json, re"])
def test_the_standard_library_cold_and_warm(project, imports):
    program = f"""{imports}
{INSTALL}
install("ast", "collections", "copy", "functools", "json", "re", "typing", "enum")
import ast, collections, copy, json
nest, scope, tree = [], collections.ChainMap(dict(x=1)), ast.Constant(0)
for _ in range(1500):
    nest, scope, tree = [nest], collections.ChainMap(dict(), scope), ast.UnaryOp(ast.USub(), tree)
text = "".join(json.JSONEncoder().iterencode(copy.deepcopy(nest)))
print(len(text), scope["x"], len(ast.unparse(tree)))"""
    assert [project.output(program), project.output(program)] == ["3002 1 1501"] * 2


def test_a_warm_cache_imports_no_compiler_and_a_damaged_one_only_costs_time(library):
    program = """import library_two
install("library", "library_two")
import library, sys
print(library.walk(5000), "unrecurse.analysis" in sys.modules)"""
    assert library.output(INSTALL + program) == "5000 True"
    assert library.output(INSTALL + program) == "5000 False"
    for entry in library.cache.iterdir():
        entry.write_bytes(entry.read_bytes()[:-9])
    assert library.output(INSTALL + program) == "5000 True"


def test_off(library):
    program = 'install("library"); import library; print(attempt(library.walk))'
    assert library.output(INSTALL + ATTEMPT + program, UNRECURSE="off") == "overflow"


@pytest.mark.parametrize("way", ["conftest", "run"])
def test_beside_pytests_hook(library, way):
    library.write("library/testing.py", WALK + "def check(x):\n    assert x == 2\n")
    installing = INSTALL + "install('library')\n" if way == "conftest" else ""
    library.write(
        "conftest.py", f"import pytest\npytest.register_assert_rewrite('library')\n{installing}"
    )
    library.write(
        "test_it.py",
        """
        import pytest
        from library import testing

        def test_it():
            assert testing.walk(5000) == 5000
            with pytest.raises(AssertionError, match="1 == 2"):
                testing.check(1)
        """,
    )
    arguments = "-m", "pytest", "-q", "test_it.py"
    start, options = (library.run, ["--package=library"]) if way == "run" else (library.python, [])
    done = start(*options, *arguments, PYTEST_DISABLE_PLUGIN_AUTOLOAD="1")
    assert "1 passed" in done.stdout, done.stdout + done.stderr


@pytest.mark.parametrize(
    ("name", "error", "message"),
    [
        ("no_such_package", ModuleNotFoundError, "no package named 'no_such_package'"),
        ("no_such.package", ModuleNotFoundError, "no_such"),
        ("json.missing", ModuleNotFoundError, "json.missing"),
        ("", ModuleNotFoundError, "no package named ''"),
        (".relative", ModuleNotFoundError, "no package named"),
        ("sys", ValueError, "no Python source"),
        ("unrecurse", ValueError, "the checks themselves"),
        (pytest, TypeError, "names of packages"),
    ],
)
def test_a_bad_name_is_a_clear_error_and_installs_nothing(name, error, message):
    before = sys.meta_path.copy()
    with pytest.raises(error, match=message):
        install("json", name)
    assert sys.meta_path == before


@pytest.mark.parametrize("with_bytecode", [False, True])
def test_a_package_in_a_zip_file_may_recurse_while_it_loads(project, with_bytecode):
    source = project.write("source/zipped.py", f"{WALK}DEPTH = walk(5000)")
    with zipfile.PyZipFile(project.root / "packed.zip", "w") as archive:
        archive.write(source, "zipped.py")
        if with_bytecode:
            archive.writepy(source)
    program = """import sys; sys.path.append("packed.zip")
install("zipped")
import zipped
print(zipped.DEPTH, type(zipped.__loader__).__name__)"""
    assert project.output(INSTALL + program) == "5000 zipimporter"


@pytest.mark.parametrize(("value", "error"), [(0, ValueError), ("9", TypeError), (True, TypeError)])
def test_a_bad_max_depth(value, error):
    with pytest.raises(error, match="max_depth"):
        install(max_depth=value)
