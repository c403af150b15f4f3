"""The `# noqa` comments are exactly those that ruff needs."""

import subprocess
import sys

import pytest

from unrecurse.rewrite.document import Document
from unrecurse.rewrite.exemptions import exempt

GENERATED = """\
class A:
    def f(self, n, frame):  # unrecurse: converted
        global counter
        self, unread = frame
        held = n
        for n in range(n):
            frame.attribute
            frame.append(lambda: n)
        try:
            n = n if n > frame else frame
        except BaseException:
            n = (lambda: 1)()
        try:
            n = super(__class__, self).f(not n == counter)
        except BaseException:
            frame.clear()
            raise
        if n == 1:
            frame.pop()
        elif n == 2:
            frame.pop()
        if n:
            if frame:
                exec(frame)

    def __init__(self, n, _ur_enter):  # unrecurse: converted
        for _ in _ur_enter(open(n)):
            while True if n else False:
                n = n
                break
            else:
                return None
        else:
            return self.f(n)


counter = 0
"""


def exempted(original, text):
    document = Document(text)
    return document.edited(exempt(Document(original), document)).text


def test_ruff_finds_nothing_and_misses_nothing():
    pytest.importorskip("ruff")
    rules = "B018,B020,B023,BLE001,F841,FURB136,PLC3002,PLR1704,PLW0602,PLW0642,RUF059,RUF100"
    command = [sys.executable, "-m", "ruff", "check", "--isolated", "--no-cache", "-"]
    command += "--select", f"{rules},S102,SIM102,SIM114,SIM201,UP008"
    command += "--extend-select", "PLE0101,PLW0120,PLW0127,SIM115,SIM210"
    done = subprocess.run(command, input=exempted("", GENERATED), text=True, capture_output=True)
    assert done.returncode == 0, done.stdout


def test_the_users_own_lines_and_functions_get_none():
    unconverted = GENERATED.replace("  # unrecurse: converted", "")
    assert "noqa" in exempted("", GENERATED)
    assert exempted(unconverted, GENERATED) == GENERATED
    assert exempted("", unconverted) == unconverted
