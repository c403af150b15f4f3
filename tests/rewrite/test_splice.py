"""Splicing, with conversions built by hand."""

import ast
from textwrap import dedent

from unrecurse.compiler.result import Conversion
from unrecurse.rewrite.document import Document
from unrecurse.rewrite.splice import splice


def first(tree, kind):
    return next(node for node in ast.walk(tree) if isinstance(node, kind))


def new(text):
    tree = ast.parse(text)
    for node in ast.walk(tree):
        for name in node._attributes:
            setattr(node, name, None)
    return tree.body


def spliced(text, change):
    """`change` edits a copy of the first function, in which `old` has become `new`."""
    document = Document(text)
    function, copy = first(document.tree, ast.FunctionDef), first(ast.parse(text), ast.FunctionDef)
    for node in ast.walk(copy):
        if isinstance(node, ast.Name) and node.id == "old":
            node.id = "new"
    copy.decorator_list = list(function.decorator_list)
    preamble = change(copy)
    conversion = Conversion({function: copy}, {function: preamble} if preamble else {})
    return document.edited(splice(document, conversion, {})).text


def loop(function):
    function.body = [ast.While(ast.Constant(True), function.body, [])]


def test_unchanged_text_and_comments_stay():
    before = dedent('''\
        def f(a,
              b = 0x10):  # header
            # first
            x = {  'é' : 1_0,  # inside
                 2: """one
          two"""}

            if old(  'é'+a  ):  # why
                return 1E3  # last
                # closing
            return old
            # after
        y = 1
        ''')
    assert spliced(before, loop) == dedent('''\
        def f(a,
              b = 0x10):  # header  # unrecurse: converted
            while True:
                # first
                x = {  'é' : 1_0,  # inside
                     2: """one
          two"""}

                if new('é'+a):  # why
                    return 1E3  # last
                    # closing
                return new
            # after
        y = 1
        ''')


def test_copies_share_comments_but_repeat_directives():
    def double(function):
        function.body *= 2

    text = spliced("def f():\n    # a\n    g(  # b\n    )  # c\n    h()  # noqa: F821\n", double)
    assert [text.count(word) for word in ("g(", "# a", "# b", "# c", "# noqa")] == [2, 1, 1, 1, 2]


def test_comments_follow_code_into_a_preamble():
    def move(function):
        (helper,) = new("def _ur_f(): pass")
        helper.body, function.body = function.body, new("return _ur_f()")
        return [helper]

    assert spliced("#!/bin/sh\n# About f.\ndef f():\n    return 1  # one\n", move) == (
        "#!/bin/sh\ndef _ur_f():\n    return 1  # one\n\n\n"
        "# About f.\ndef f():  # unrecurse: converted\n    return _ur_f()\n"
    )


def test_comments_of_code_that_is_gone_survive():
    def empty(function):
        function.body = new("return 0")

    text = spliced("def f():\n    a  # one\n    # two\n    b\n", empty)
    assert text == "def f():  # unrecurse: converted\n    # one\n    # two\n    return 0\n"


def test_newlines_and_tabs_follow_the_file():
    assert spliced("\fclass A:\r\n\tdef f(): a; old", loop) == (
        "\fclass A:\r\n\tdef f():  # unrecurse: converted\r\n"
        "\t\twhile True:\r\n\t\t\ta\r\n\t\t\tnew"
    )


def test_an_elif_can_stand_alone_and_an_if_can_become_one():
    def swap(function):
        outer = function.body[0]
        inner = outer.orelse.pop()
        function.body, inner.orelse = [inner], [outer]

    text = spliced("def f():\n    if (a): b\n    elif (c): d\n", swap)
    assert text.endswith("\n    if (c):\n        d\n    elif (a):\n        b\n")


def test_text_that_relied_on_brackets_gets_them():
    def lift(function):
        function.body[0].value = function.body[0].value.args[0]

    text = spliced("def f():\n    return g(a\n        + b, c)\n", lift)
    assert text.endswith("    return (a\n        + b)\n")


def test_decorators_are_added_in_place():
    def decorate(function):
        added = ast.Name("added")
        function.decorator_list = [added, *function.decorator_list, added]

    text = spliced("@ (a)  # kept\ndef f():\n    pass\n", decorate)
    assert text.startswith("@added\n@ (a)  # kept\n@added\ndef f():")


def test_a_lambda_that_shares_its_line():
    document = Document("if x: a = 1; f = lambda: (  # why\n    1)\n")
    anchor, function = document.tree.body[0].body[1], first(document.tree, ast.Lambda)
    conversion = Conversion({function: ast.Name("_ur_f")}, {anchor: new("def _ur_f(): return 2")})
    text = document.edited(splice(document, conversion, {})).text
    names = {"x": True}
    exec(text, names)
    assert (names["a"], names["f"](), text.count("# why")) == (1, 2, 1)
    exec(text, names := {"x": False})
    assert "f" not in names


def test_a_change_at_the_bottom_of_a_long_sum():
    text = spliced("def f():\n    return old" + " + 1" * 2000 + "\n", lambda function: None)
    exec(text, names := {"new": 5})
    assert names["f"]() == 2005
