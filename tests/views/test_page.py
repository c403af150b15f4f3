import pytest
from views.browser import CHROMIUM, Browser

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")

FIB = "def fib(n):\n    if n < 2:\n        return n\n    return fib(n - 1) + fib(n - 2)\n"


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    browser = Browser(tmp_path_factory.mktemp("profile"))
    yield browser
    browser.close()


@pytest.fixture
def show(browser, command, tmp_path):
    """Opens the page of a trace. It must neither fail nor ask for any other file."""

    def open_page(source=FIB, expression="fib(3)", fragment="", **screen):
        assert command("trace", source, expression, "--html", "page.html").status == 0
        browser.open((tmp_path / "page.html").as_uri() + fragment, **screen)
        return browser

    yield open_page
    assert browser.heard("Runtime.exceptionThrown") == []
    assert len(browser.heard("Network.requestWillBeSent")) == 1


def step(page):
    return int(page.texts("#count")[0].split()[1].replace(",", ""))


def test_a_step_shows_its_line_both_stacks_and_the_results_so_far(show):
    page = show(fragment="#6")
    assert page.texts("#outcome, #event") == ["fib(3) = 2", "call fib(0)"]
    assert page.texts("#source .now") == ["    return fib(n - 1) + fib(n - 2)"]
    assert page.texts("#native li") == ["fib n=0", "fib n=2", "fib n=3"]
    assert page.texts("#machine li") == ["After2 fib(n - 1)=1", "After1 n=3"]
    assert page.texts('#tree [data-state="ended"] text') == ["fib(1)", "1"]
    assert page.texts("#tree .now title") == ["fib(0)"]
    assert page.texts("#native-most, #machine-most") == ["native, up to 3", "machine, up to 2"]


def test_the_keyboard(show):
    page, seen = show(), []
    for key in ("ArrowLeft", "ArrowRight", "End", "ArrowRight", "ArrowLeft", "Home"):
        page.press(key)
        seen.append(step(page))
    page.press("ArrowRight", shift=True)
    assert [*seen, step(page)] == [1, 2, 14, 14, 13, 1, 11]


def test_the_mouse(show):
    page, seen = show(), []
    for button in ("#next", "#last", "#back", "#first", "#tree g:nth-of-type(4) rect"):
        page.drag(button)
        seen.append(step(page))
    page.drag("#plot", 0.1, 0.75)
    seen.append(step(page))
    page.drag("#scrub", 0.5, 0.999)
    assert [*seen, step(page)] == [2, 14, 13, 1, 6, 11, 14]


def test_play_runs_to_the_end_and_pause_stops_it(show):
    page = show()
    page.press(" ")
    assert page.texts("#play") == ["Pause"]
    page.press(" ")
    assert page.texts("#play") == ["Play"]
    page.evaluate("document.getElementById('speed').value = 50")
    page.drag("#play")
    page.evaluate("""new Promise((resolve) => {
        const button = document.getElementById("play");
        setInterval(() => button.textContent === "Play" && resolve(), 10);
    })""")
    assert step(page) == 14


def test_markup_stays_text(show):
    text = "</script><img src=x><!--<script>$data"
    source = f"def echo(text, n):  # {text}\n    return n and [text, echo(text[:], n - 1)]\n"
    page = show(source, f"echo({text!r}, 1)", "#2")
    assert page.texts("#machine li") == [f"After1 text={text!r}"]
    assert text in page.texts("#source")[0] and text in page.evaluate("document.title")
    assert page.evaluate("document.querySelectorAll('img, script').length") == 2


def test_a_cut_run_says_so_and_a_deep_stack_is_abridged(show):
    page = show(expression="fib(5000)", fragment="#2000")
    assert "was cut at 2,000 steps" in page.texts("#outcome")[0]
    assert page.texts("#native-depth, #native .note") == ["depth 2,000", "1,900 more"]


@pytest.mark.parametrize("width", [1200, 360])
@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_the_page_fits_the_screen_and_follows_its_scheme(show, scheme, width):
    page = show(expression="fib(7)", fragment="#40", width=width, scheme=scheme)
    assert page.evaluate("document.documentElement.scrollWidth") == width
    red = page.evaluate("parseInt(getComputedStyle(document.body).backgroundColor.slice(4))")
    assert (red > 128) == (scheme == "light")
