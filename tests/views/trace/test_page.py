"""The page, in real browsers."""

from pathlib import Path

import pytest
from views.browser import BROWSERS, Browser, until

EXAMPLES = Path(__file__).parents[3] / "examples"
REQUEST = "network.beforeRequestSent"
FIB = "def fib(n):\n    if n < 2:\n        return n\n    return fib(n - 1) + fib(n - 2)\n"
PERMUTATIONS = """
def permutations(items):
    if not items:
        return [[]]
    return [[x, *rest] for x in items for rest in permutations([y for y in items if y != x])]
"""


@pytest.fixture(scope="module", params=BROWSERS)
def browser(request, tmp_path_factory):
    # One of the two is dark, which covers both schemes with two launches.
    is_dark = request.param == "firefox"
    browser = Browser(request.param, tmp_path_factory.mktemp("profile"), is_dark)
    browser.is_dark = is_dark
    yield browser
    browser.close()


@pytest.fixture
def show(browser, command, tmp_path):
    """Opens the page of a trace. It must neither complain nor ask for any other file."""

    def open_page(source=FIB, expression="fib(3)", step=None, most=2000, **screen):
        if "\n" not in source:
            source = (EXAMPLES / f"{source}.py").read_text("utf-8")
        command("trace", source, expression, "--html", "page.html", "--max-steps", str(most))
        browser.open((tmp_path / "page.html").as_uri() + (f"#{step}" if step else ""), **screen)
        return browser

    yield open_page
    assert browser.heard("log.entryAdded") == []
    asked = {each["request"]["url"].partition("#")[0] for each in browser.heard(REQUEST)}
    assert asked <= {(tmp_path / "page.html").as_uri()}


def step(page):
    return int(page.texts("#count")[0].split()[1].replace(",", ""))


def labels(page, state=""):
    return page.texts(f"#tree .call{state} .box text:not(.result)")


def test_a_step_shows_its_line_the_stack_and_the_results_so_far(show):
    page = show(step=6)
    assert page.texts("#headline, #event") == ["fib(3) = 2", "call fib(0)"]
    assert page.each("#source .now, #source .from", "e.dataset.line") == ["1", "4"]
    assert page.texts("#stack .calls b") == ["fib(0)", "fib(2)", "fib(3)"]
    assert page.texts("#stack .todo")[1:] == [
        "still to do: return 1 + _",
        "still to do: return _ + fib(1)",
    ]
    assert [text.split(" = ")[-1] for text in page.texts("#stack .frame")] == ["1", "3"]
    assert page.texts("#tree .ended .box text") == ["fib(1)", "1"]
    assert labels(page, ".now") == ["fib(0)"]


def test_a_procedure_has_a_tree_and_its_output_so_far(show):
    page = show("hanoi", "hanoi(3, 'A', 'C', 'B')", 20)
    assert page.texts("#calls-most") == ["call stack, up to 4 deep"]
    rows = page.each("#tree .box rect", "e.y.baseVal.value")
    assert [rows.count(y) for y in sorted(set(rows))] == [1, 2, 4, 8]
    assert page.texts("#output")[0].count("move disc") == 3
    page.press("End")
    assert page.texts("#output")[0].count("move disc") == 7
    assert labels(page, ".open") == []


def test_variables_change_and_a_row_of_the_stack_shows_its_own(show):
    page = show("merge_sort", "merge_sort([5, 2, 8, 1])", 5)
    assert page.texts("#event") == ["middle = 1"]
    assert page.texts("#variables dd") == ["[5, 2, 8, 1]", "0", "2", "1"]
    assert page.texts("#variables .changed dt") == ["middle"]
    page.click("#stack li", 1)
    assert page.texts("#variables dd") == ["[5, 2, 8, 1]", "0", "4", "2"]
    assert page.texts("#source .now") == ["        sort(items, low, middle)"]
    assert (step(page), labels(page, ".now")) == (5, ["sort(low=0, high=4)"])


def test_a_small_value_is_whole_and_a_large_one_opens_on_a_click(show):
    page = show(PERMUTATIONS, "permutations([1, 2, 3])", 10**6)
    places = "#headline, #event, #tree .now .result"
    assert len(page.texts(places)) == 3
    assert all(text.endswith("[3, 1, 2], [3, 2, 1]]") for text in page.texts(places))
    page = show(PERMUTATIONS, "permutations([1, 2, 3, 4])", 10**6)
    assert "[4, 3, 2, 1]]" not in page.texts("#event")[0]
    page.click("#event .more")
    assert "[4, 3, 2, 1]]" in page.texts("#event")[0]


def test_a_failed_run_opens_at_its_error(show):
    page = show("def total(xs):\n    return xs[0] + total(xs[1:])\n", "total([1, 2])")
    assert page.texts("#event") == ["total([]) raises IndexError: list index out of range"]
    assert page.each("#source .now", "e.dataset.line") == ["2"]
    assert page.texts("#stack .calls b") == ["total([])", "total([2])", "total([1, 2])"]
    assert "on line 2" in page.texts("#advice")[0]


def test_a_missing_base_case_is_named_and_a_deep_stack_is_abridged(show):
    page = show(expression="fib(5000)", step=1000)
    assert "base case" in page.texts("#advice")[0]
    assert page.texts("#calls-depth, #stack li.note") == ["depth 1,000", "900 more"]
    assert labels(page, ".now") == ["fib(4001)"]


def test_the_keyboard_and_the_address(show):
    page, seen = show(), []
    for key in ("ArrowLeft", "ArrowRight", "End", "ArrowRight", "ArrowLeft", "Home"):
        page.press(key)
        seen.append(step(page))
    page.press("Shift", "ArrowRight")
    assert [*seen, step(page)] == [1, 2, 14, 14, 13, 1, 11]
    until(lambda: page.evaluate("location.hash") == "#11")
    page.evaluate("location.hash = 4")
    until(lambda: step(page) == 4)


def test_the_mouse(show):
    page, seen = show(), []
    for button in ("#next", "#last", "#back", "#first"):
        page.click(button)
        seen.append(step(page))
    for _ in range(2):  # to the start of a call, and then to its end
        page.click("#tree .box", 3)
        seen.append(step(page))
    page.click("#scrub", start=0.1, end=0.77)
    assert [*seen, step(page)] == [2, 14, 13, 1, 6, 7, 11]


def test_a_call_can_be_stepped_over(show):
    page, seen = show(step=2), []
    for _ in range(3):
        page.click("#over")
        seen += page.texts("#event")
    assert seen == ["fib(2) returns 1", "fib(3) resumes: return 1 + fib(1)", "fib(1) returns 1"]


def test_play_runs_to_the_end_and_pause_stops_it(show):
    page = show()
    page.press(" ")
    assert page.texts("#play") == ["Pause"]
    page.press(" ")
    assert page.texts("#play") == ["Play"]
    page.evaluate("document.getElementById('speed').value = 50")
    page.click("#play")
    until(lambda: page.texts("#play") == ["Play"])
    assert step(page) == 14


def test_a_large_tree_folds_and_zooms(show):
    def width():
        return page.evaluate("document.getElementById('tree-view').scrollWidth")

    page = show(expression="fib(19)", most=50_000)
    assert "of 40,586" in page.texts("#count")[0]
    assert len(labels(page)) == 15
    folded = page.texts("#tree .folded text")
    assert sum(int(text.replace(",", "")) for text in folded) + 15 == 13_529
    page.click("#tree .folded")
    assert len(labels(page)) == 17
    page.evaluate("location.hash = 20000")
    until(lambda: step(page) == 20_000)
    assert labels(page, ".now") == page.texts("#stack .now b")
    page.click("#unfold")
    whole = width()
    assert whole > 200_000 and len(labels(page)) < 200 and labels(page, ".now")
    page.click("#smaller")
    assert width() == pytest.approx(whole / 1.3, abs=5)
    page.click("#fold")
    page.press("Home")
    assert labels(page) == ["fib(19)"]


def test_markup_stays_text(show):
    text = "</script><img src=x><!--<script>$data"
    source = f"""
        def echo(text, n):  # {text}
            print(text)
            return [text, echo(text[:], n - 1)] if n else int(text)
    """
    page = show(source, f"echo({text!r}, 1)")
    for place in ("#source", "#output", "#variables", "#stack", "#event", "#headline", "#tree"):
        assert text in page.texts(place)[0], place
    assert text in page.evaluate("document.title")
    assert page.evaluate("document.querySelectorAll('img, script').length") == 2


@pytest.mark.parametrize("width", [1280, 800, 360, 320])
def test_nothing_is_cut_or_sticks_out(show, width):
    page = show(PERMUTATIONS, "permutations([1, 2, 3])", 10**6, width=width, height=640)
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    overflow = "[e.scrollWidth - e.clientWidth, e.scrollHeight - e.clientHeight]"
    assert page.each("#status, nav .buttons, #tree-panel h2", overflow) == [[0, 0]] * 3
    page.evaluate("scrollTo(0, 10000)")
    box = page.each("#event", "e.getBoundingClientRect().toJSON()")[0]
    assert box["top"] >= 0 and box["right"] <= width and page.texts("#event .more") == []


def test_the_page_follows_the_systems_scheme(show):
    page = show()
    red = page.evaluate("parseInt(getComputedStyle(document.body).backgroundColor.slice(4))")
    assert (red < 128) == page.is_dark
