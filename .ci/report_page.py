#!/usr/bin/env python3
"""Opens the page of `explain` in headless Chromium, and uses it with the mouse and the keyboard.

    .ci/report_page.py target/debug/tilewright [FOLDER FOR SCREENSHOTS]

Chromium is driven over a pair of pipes, so this needs no package and opens no port.
"""

import base64
import fcntl
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
HOSTILE = "</pre><img src=x onerror=window.injected=1><script>window.injected=1</script>"
KEY_CODES = {"Tab": 9, "End": 35, "Home": 36, "ArrowUp": 38, "ArrowDown": 40}

# The least ratio between the luminance of any text and that of what lies behind it.
LEAST_CONTRAST = """(() => {
  const channels = (colour) => colour.match(/[\\d.]+/g).map(Number);
  const linear = (value) => (value /= 255) <= 0.04045 ? value / 12.92 : ((value + 0.055) / 1.055) ** 2.4;
  const luminance = ([r, g, b]) => 0.2126 * linear(r) + 0.7152 * linear(g) + 0.0722 * linear(b) + 0.05;
  const behind = (node) => {
    const colour = channels(getComputedStyle(node).backgroundColor);
    return colour[3] === 0 ? behind(node.parentElement) : colour;
  };
  const hasText = (node) => [...node.childNodes].some((child) => child.nodeType === 3 && child.data.trim());
  return Math.min(...[...document.querySelectorAll('body :not(script)')].filter(hasText).map((node) => {
    const style = getComputedStyle(node);
    const ratio = luminance(channels(node instanceof SVGElement ? style.fill : style.color)) / luminance(behind(node));
    return Math.max(ratio, 1 / ratio);
  }));
})()"""


class Browser:
    def __init__(self, profile: Path) -> None:
        (commands, self.writer), (reader, replies) = os.pipe(), os.pipe()

        def connect() -> None:
            spare = [fcntl.fcntl(end, fcntl.F_DUPFD_CLOEXEC, 10) for end in (commands, replies)]
            os.dup2(spare[0], 3)
            os.dup2(spare[1], 4)

        # The sandbox does not start for root, as whom CI runs. The browser sees only our own page.
        flags = ["--headless", "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage", "--hide-scrollbars"]
        flags += ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND", "--remote-debugging-pipe"]
        command = ["chromium", *flags, f"--user-data-dir={profile}"]
        # This script has one thread, so it is safe to run Python between fork and exec.
        self.process = subprocess.Popen(command, preexec_fn=connect, close_fds=False, stderr=subprocess.DEVNULL)  # noqa: PLW1509
        os.close(commands)
        os.close(replies)
        self.reader, self.unread, self.count = reader, b"", 0
        self.events: list[dict[str, Any]] = []
        self.session: dict[str, str] = {}
        target = self.send("Target.createTarget", url="about:blank")
        self.session = self.send("Target.attachToTarget", flatten=True, **target)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.send(f"{domain}.enable")

    def send(self, method: str, **params: Any) -> Any:
        self.count += 1
        message = {"id": self.count, "method": method, "params": params, **self.session}
        os.write(self.writer, json.dumps(message).encode() + b"\0")
        while True:
            while b"\0" not in self.unread:
                chunk = os.read(self.reader, 1 << 20)
                assert chunk, "Chromium has ended"
                self.unread += chunk
            text, self.unread = self.unread.split(b"\0", 1)
            reply = json.loads(text)
            if reply.get("id") == self.count:
                assert "error" not in reply, reply
                return reply["result"]
            self.events.append(reply)

    def value(self, expression: str) -> Any:
        reply = self.send("Runtime.evaluate", expression=expression, returnByValue=True)
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")

    def open(self, page: Path) -> None:
        self.send("Page.navigate", url=page.as_uri())
        while not self.value("location.protocol === 'file:' && document.readyState === 'complete'"):
            time.sleep(0.05)

    def show(self, width: int, scheme: str) -> None:
        self.send("Emulation.setDeviceMetricsOverride", width=width, height=1000, deviceScaleFactor=1, mobile=False)
        self.send("Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": scheme}])

    def click(self, element: str) -> None:
        self.value(f"{element}.scrollIntoView({{block: 'nearest'}})")
        box = self.value(f"{element}.getBoundingClientRect().toJSON()")
        for kind in ("mousePressed", "mouseReleased"):
            self.send(
                "Input.dispatchMouseEvent", type=kind, x=box["x"] + 9, y=box["y"] + 9, button="left", clickCount=1
            )

    def press(self, key: str) -> None:
        for kind in ("rawKeyDown", "keyUp"):
            self.send("Input.dispatchKeyEvent", type=kind, key=key, windowsVirtualKeyCode=KEY_CODES[key])

    def visible_steps(self) -> list[str]:
        panels = "[...document.querySelectorAll('[role=tabpanel]')]"
        return list(self.value(f"{panels}.filter((panel) => panel.offsetHeight).map((panel) => panel.id)"))

    def screenshot(self, path: Path, height: int | None = None) -> None:
        self.value("scrollTo(0, 0)")
        width, whole = self.value("[innerWidth, document.documentElement.scrollHeight]")
        clip = {"x": 0, "y": 0, "width": width, "height": height or whole, "scale": 1}
        reply = self.send("Page.captureScreenshot", clip=clip, captureBeyondViewport=True)
        path.write_bytes(base64.b64decode(reply["data"]))

    def close(self) -> None:
        os.close(self.writer)
        self.process.wait(timeout=60)


def write_page(tilewright: Path, folder: Path) -> Path:
    """For the example at a size that is quick to time, with markup wherever a user's text gets."""
    text = (ROOT / "examples/matmul.mlir").read_text().replace("1024", "256")
    text = text.replace("    transform.yield", f'    transform.annotate %root "{HOSTILE}" : !op\n    transform.yield')
    program, page = folder / "<img src=x>.mlir", folder / "report.html"
    program.write_text(text.replace("func.func @main", f'func.func @"{HOSTILE}"'))
    subprocess.run([tilewright, "explain", program, "-o", page], check=True, stdout=subprocess.DEVNULL)
    return page


def check(browser: Browser, page: Path, screenshots: Path | None) -> None:
    browser.show(1240, "light")
    browser.open(page)
    count = browser.value("document.querySelectorAll('[role=tab]').length")
    assert count == 11, count
    assert len(browser.visible_steps()) == 1

    browser.press("Tab")
    assert browser.value("document.activeElement.getAttribute('aria-selected')") == "true"
    for key, number in [("Home", 0), ("ArrowUp", 0), ("ArrowDown", 1), ("End", count - 1), ("ArrowUp", count - 2)]:
        browser.press(key)
        assert browser.visible_steps() == [f"step{number}"], key
    browser.press("Tab")
    assert browser.value("document.activeElement.closest('[role=tabpanel]')?.id") == f"step{count - 2}"

    texts = []
    for number in range(count):
        browser.click(f"document.getElementById('tab{number}')")
        assert browser.visible_steps() == [f"step{number}"], number
        texts.append(browser.value(f"document.getElementById('step{number}').innerText"))
        if screenshots:
            browser.screenshot(screenshots / f"step{number}.png")
    assert "leaves the program as it is" in texts[1] and "%matmul" in texts[1]
    assert "into 4 tiles of 256x64x256, shared among the threads" in texts[2] and "+ " in texts[2]
    assert HOSTILE in texts[-1] and HOSTILE in browser.value("document.querySelector('h1').innerText")
    assert browser.value("[window.injected ?? 0, document.images.length, document.scripts.length]") == [0, 0, 1]
    assert browser.value("document.querySelectorAll('#roofline svg circle').length") >= 2
    assert "instructions" in browser.value("document.getElementById('assembly').innerText")

    backgrounds = set()
    for width, scheme in [(1240, "light"), (1240, "dark"), (420, "dark")]:
        browser.show(width, scheme)
        browser.click("document.getElementById('tab3')")
        assert browser.value(LEAST_CONTRAST) >= 4.5, scheme
        assert browser.value("document.documentElement.scrollWidth <= innerWidth"), width
        backgrounds.add(browser.value("getComputedStyle(document.body).backgroundColor"))
        if screenshots:
            browser.screenshot(screenshots / f"{scheme}{width}.png")
    assert len(backgrounds) == 2

    methods = [event.get("method") for event in browser.events]
    assert methods.count("Network.requestWillBeSent") == 1, "the page loads something"
    assert "Runtime.exceptionThrown" not in methods and "Log.entryAdded" not in methods, browser.events


def main() -> None:
    tilewright, screenshots = Path(sys.argv[1]).resolve(), Path(sys.argv[2]) if len(sys.argv) > 2 else None
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        page = write_page(tilewright, Path(folder))
        browser = Browser(Path(folder) / "profile")
        try:
            check(browser, page, screenshots)
        finally:
            browser.close()
    print("the report's page works in Chromium")


if __name__ == "__main__":
    main()
