import pytest

CASES = {
    "input": [
        "def f(x): return [f(c) for c in x.children]",
        "def f(n): return f(n - 1) if n else 0",
        "def f(text): return f(text[1:])",
        "GRAPH = {}\ndef f(u):\n for v in GRAPH[u]: f(v)",
        "UP = {}\ndef f(u): return u if UP[u] == u else f(UP[u])",
        "def f(x, top=True):\n if top: print(x)\n f(x.parent, top=False)",
        "def f(n): return f(n // 2) if n % 2 else f(n - 1)",
        "class C:\n def size(s): return s.a.size() + s.b.size()",
        "class C:\n def __repr__(s): return f'{s.left!r}'",
        """
        class V:
            def visit(self, n): return getattr(self, "on_" + n.kind)(n)
            def on_block(self, n):
                for child in fields(n): self.visit(child)
        """,
        """
        class Parser:
            def term(self): return self.atom()
            def atom(self): return self.term() if self.accept("(") else 1
        """,
    ],
    "shallow": [
        "def f(x):\n if isinstance(x, bytes): return f(x.decode())",
        "def f(x):\n if not isinstance(x, list): return f([x])",
        "def f(x):\n if isinstance(x, int): return f(str(x))",
        "def f(a, b):\n if a < b: return f(b, a)",
        "def f(n):\n if n < 0: return -f(-n)",
        "def f(x, deep=True):\n if deep:\n  for c in x: f(c, deep=False)",
        "def f(x, inner=False):\n if inner: return\n for c in x: f(c, True)",
        "def f(x, counts=None):\n if counts is not None: return f(x[0])",
        "def f(x, again=True):\n if again and x: g(x.next)\ndef g(x): f(x, False)",
        "def f(a):\n mid = len(a) // 2\n return f(a[:mid]) + f(a[mid:])",
        "def gcd(a, b): return gcd(b, a % b) if b else a",
        "class C:\n def run(s):\n  if not s.ready:\n   s.ready = True\n   s.run()",
    ],
    "unknown": [
        "def f(x):\n try: send(x)\n except OSError: f(x)",
        "def f(x): return f(simplify(x))",
        "class C:\n def post(s, m): print(s.line.post(m.body))",
    ],
}


@pytest.mark.parametrize(
    ("depth", "source"), [(depth, source) for depth in CASES for source in CASES[depth]]
)
def test_depth(report, depth, source):
    (finding,) = report({"a.py": source})["findings"]
    assert finding["depth"] == depth
    assert (finding["sign"] is None) == (depth == "unknown")


def test_a_cycle_across_files_is_judged_too(report):
    files = {"a.py": "import b\ndef f(x): b.g(x)", "b.py": "import a\ndef g(x): a.f(x.inner)"}
    (finding,) = report(files)["findings"]
    assert (finding["sign"]["file"], finding["sign"]["message"]) == (
        "b.py",
        "`a.f(x.inner)` goes one level into its input",
    )


def test_the_deepest_come_first(report):
    files = {"a.py": CASES["shallow"][0], "b.py": CASES["unknown"][0], "c.py": CASES["input"][0]}
    files["d.py"] = CASES["input"][-1]
    assert [f["file"] for f in report(files)["findings"]] == ["d.py", "c.py", "b.py", "a.py"]
