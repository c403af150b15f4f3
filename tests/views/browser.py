"""Headless Chromium and Firefox, driven over WebDriver BiDi so that clicks and keys are real."""

import base64
import json
import os
import re
import shutil
import subprocess
import time
from pathlib import Path

from websockets.sync.client import connect

BROWSERS = ("chromium", "firefox")
_PATIENCE = 60  # seconds, on a busy machine
_KEYS = {
    "Shift": "\ue008",
    "End": "\ue010",
    "Home": "\ue011",
    "ArrowLeft": "\ue012",
    "ArrowRight": "\ue014",
}
_CHROMIUM_FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync"
)


def _program(*names):
    found = next(filter(None, map(shutil.which, names)), None)
    assert found, f"the page's tests need {names[-1]} on PATH; .ci/run shows how to install it"
    return found


def _chromium(folder, is_dark):
    """The command, the pattern that finds its port in its log, and the session's capabilities."""
    flags = [*_CHROMIUM_FLAGS.split(), f"--user-data-dir={folder}"]
    flags += ["--force-dark-mode"] * is_dark
    flags += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)  # or it won't start
    options = {"binary": _program("google-chrome", "chromium"), "args": flags}
    command = [_program("chromedriver"), "--port=0"]
    return command, r"successfully on port (\d+)", {"goog:chromeOptions": options}


def _firefox(folder, is_dark):
    (folder / "user.js").write_text(f'user_pref("ui.systemUsesDarkTheme", {int(is_dark)});\n')
    flags = ["--headless", "--no-remote", "--profile", folder, "--remote-debugging-port", "0"]
    return [_program("firefox-esr", "firefox"), *flags], r"listening on ws://[\w.]+:(\d+)", {}


class Browser:
    def __init__(self, name, folder, is_dark=False):
        log, self._count, self.events = Path(folder, "log"), 0, []
        launch = {"chromium": _chromium, "firefox": _firefox}[name]
        command, pattern, capabilities = launch(Path(folder), is_dark)
        with log.open("wb") as stream:
            self._process = subprocess.Popen(command, stdout=stream, stderr=stream)
        try:
            port = until(lambda: re.search(pattern, log.read_text()))[1]
            address = f"ws://127.0.0.1:{port}/session"
            self._socket = connect(address, proxy=None, max_size=None).__enter__()
            self.send("session.new", capabilities={"alwaysMatch": capabilities})
            self._context = self.send("browsingContext.create", type="tab")["context"]
            events = ["log.entryAdded", "network.beforeRequestSent"]
            self.send("session.subscribe", events=events, contexts=[self._context])
        except BaseException:
            self._process.kill()
            raise

    def close(self):
        try:
            self.send("browser.close")
        finally:
            self._socket.close()
            self._process.terminate()
            self._process.wait(_PATIENCE)

    def send(self, method, **params):
        self._count += 1
        self._socket.send(json.dumps({"id": self._count, "method": method, "params": params}))
        while (reply := json.loads(self._socket.recv(_PATIENCE))).get("id") != self._count:
            self.events.append(reply)
        assert reply["type"] == "success", reply
        return reply["result"]

    def heard(self, method):
        return [event["params"] for event in self.events if event.get("method") == method]

    def open(self, url, width=1280, height=800, scale=1):
        size, context = {"width": width, "height": height}, self._context
        self.send("browsingContext.navigate", context=context, url="about:blank", wait="complete")
        self.send(
            "browsingContext.setViewport", context=context, viewport=size, devicePixelRatio=scale
        )
        self.events.clear()
        self.send("browsingContext.navigate", context=context, url=url, wait="complete")

    def evaluate(self, code):
        reply = self.send(
            "script.evaluate",
            expression=f"JSON.stringify(({code}) ?? null)",
            target={"context": self._context},
            awaitPromise=False,
        )
        assert reply["type"] == "success", reply
        return json.loads(reply["result"]["value"])

    def each(self, selector, code):
        """The value of some code for each element `e` that the selector finds."""
        return self.evaluate(f"[...document.querySelectorAll({selector!r})].map(e => {code})")

    def texts(self, selector):
        return self.each(selector, "e.textContent")

    def press(self, *keys):
        """Together, as in `press("Shift", "End")`."""
        values = [_KEYS.get(key, key) for key in keys]
        down = [{"type": "keyDown", "value": value} for value in values]
        self._perform("key", down + [{"type": "keyUp", "value": value} for value in values[::-1]])

    def click(self, selector, index=0, start=0.5, end=0.5):
        """Or drag, between two fractions of the element's width."""
        box = self.each(selector, "e.getBoundingClientRect().toJSON()")[index]

        def move(part):
            x, y = box["x"] + box["width"] * part, box["y"] + box["height"] / 2
            return {"type": "pointerMove", "x": int(x), "y": int(y)}

        down, up = ({"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp"))
        self._perform("pointer", [move(start), down, move(end), up])

    def _perform(self, device, actions):
        source = {"type": device, "id": device, "actions": actions}
        self.send("input.performActions", context=self._context, actions=[source])

    def screenshot(self, origin="viewport"):
        shot = self.send("browsingContext.captureScreenshot", context=self._context, origin=origin)
        return base64.b64decode(shot["data"])


def until(condition):
    """Wait for what a browser does in its own time."""
    deadline = time.monotonic() + _PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, "the browser never got there"
        time.sleep(0.02)
    return result
