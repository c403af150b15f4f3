"""Each chapter runs, and gives what the function as written gives."""

import random
import re
from pathlib import Path

import pytest
from fuzz import support
from fuzz.logged import logged_program
from views.explain.forms import chapters_in_place, results, stages_of
from views.programs import PROGRAMS
from views.trace.oracle import IDENTITY, IMPORT

from unrecurse.views.explain.derivation import Subject
from unrecurse.views.explain.story import story_of
from unrecurse.views.explain.summary import summarise

EXAMPLES = sorted((Path(__file__).parents[3] / "examples").glob("*.py"))
WITHOUT_A_STORY = {"methods", "handlers", "coroutine", "cached", "finalisers", "a match inside try"}


def stories(source):
    subject = Subject(source)
    return [(summary, story_of(subject.document, summary)) for summary in summarise(subject)]


@pytest.mark.parametrize("name", sorted(PROGRAMS.keys() - WITHOUT_A_STORY))
def test_a_chapter_does_what_the_original_does(name):
    chapters = list(chapters_in_place(PROGRAMS[name]))
    assert chapters[-1][0] == "Make a loop"
    for title, source in chapters:
        assert results(source) == results(PROGRAMS[name]), title


@pytest.mark.filterwarnings("ignore")
def test_random_programs_have_the_same_effects_in_every_form():
    def effects(source, probe):
        namespace = {"__name__": __name__}
        support.LIVE_ORDER.clear()
        exec(source.replace(IMPORT, IDENTITY), namespace)
        support.EVENTS.clear()
        try:
            outcome = support.describe(eval(probe, namespace))
        except Exception as error:
            outcome = type(error)
        return outcome, [event for event in support.EVENTS if event[0] not in support.LIFETIMES]

    titles = set()
    for seed in range(20):
        program = logged_program(random.Random(seed))
        expected = effects(program.source, program.probes[0])
        for title, source in (*stages_of(program.source), *chapters_in_place(program.source)):
            assert effects(source, program.probes[0]) == expected, (seed, title)
            titles.add(title)
    assert len(titles) == 6


def test_the_calls_are_named_in_plain_python():
    source = "def height(t):\n    return 1 + max(height(t.left), height(t.right)) if t else 0\n"
    ((_, chapters),) = stories(source)
    assert "left = height(t.left)\n        right = height(t.right)\n" in chapters[0].code


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.stem)
def test_a_frame_keeps_its_name_from_the_summary_to_the_loop(path):
    for summary, chapters in stories(path.read_text("utf-8")):
        for frame in summary.general.frames if chapters else ():
            _, closures, data, loop = (chapter.code for chapter in chapters)
            assert frame.name.lower() in closures.replace("_", "")
            assert f"case {frame.name}(" in data
            assert re.search(rf"stack\.append\(.*{frame.name}", loop)


def test_the_loop_is_the_one_that_convert_writes(command):
    ((_, chapters),) = stories(PROGRAMS["two calls"])
    converted = re.sub("  #.*", "", command("convert", PROGRAMS["two calls"]).out)
    assert re.sub("  #.*", "", chapters[-1].code) in converted


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.stem)
def test_no_word_needs_the_manual(path, command):
    out = command("explain", path.read_bytes()).out
    assert not re.search(r"_ur_|__flags__|guarded|tagged|keeps \w+ alive|keep-alive|segment", out)


def test_a_long_file_gets_its_stories_on_request(command):
    source = "".join(f"def f{n}(x):\n    return x and [f{n}(x - 1)]\n" for n in range(5))
    assert "Make a loop" not in (out := command("explain", source).out) and "--function" in out
    assert command("explain", source, "--function", "f3").out.count("Make a loop") == 1
