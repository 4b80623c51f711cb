"""Opening a page in headless Chromium, as its reader would."""

import shutil
from contextlib import contextmanager

import pytest

_DRAWN = """() => [...document.querySelectorAll(".chart")].every(
    (chart) => !chart.checkVisibility() || chart.querySelector(".main-svg"))"""


@contextmanager
def chromium():
    """The browser on the PATH; the test is skipped without one."""
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if program is None:
        pytest.skip("there is no chromium on the PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@contextmanager
def open_page(browser, path, width=1280, sandboxed=False, touch=False):
    """The page at `path` with its charts drawn, if `sandboxed` in a frame like that of MLflow's artifact viewer.

    On leaving, there must have been no console error, dialog, network request or sideways scroll.
    """
    problems = []
    tab = browser.new_page(viewport={"width": width, "height": 800}, offline=True, has_touch=touch)
    tab.on("console", lambda message: message.type == "error" and problems.append(message.text))
    tab.on("pageerror", lambda error: problems.append(error))
    tab.on("dialog", lambda dialog: (problems.append(dialog.message), dialog.dismiss()))
    local = (path.as_uri(), "blob:", "data:")
    tab.on("request", lambda request: request.url.startswith(local) or problems.append(request.url))
    if sandboxed:
        tab.set_content(
            '<iframe sandbox="allow-scripts" width="1000" height="700"></iframe><input type="file">'
        )
        tab.set_input_files("input", path)
        tab.evaluate(
            'document.querySelector("iframe").src = URL.createObjectURL(document.querySelector("input").files[0])'
        )
        tab.frame_locator("iframe").locator(".main-svg, .picture").first.wait_for()
        page = tab.frames[1]
    else:
        tab.goto(path.as_uri())
        page = tab.main_frame
    page.wait_for_function(_DRAWN)
    yield page
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), "the page scrolls sideways"
    assert not problems, problems
    tab.close()
