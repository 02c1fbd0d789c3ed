import shutil
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect, sync_playwright

from index.accounts import ROLES
from tests.app.client import PASSWORD, served

PATIENCE_MS = 60_000


@pytest.fixture
def serve():
    """A function that serves an open index until the test ends, and returns the address."""
    with ExitStack() as stack:
        yield lambda index, watcher=None, **network: stack.enter_context(served(index, watcher, **network))


@pytest.fixture
def address(serve, own_site):
    return serve(own_site.open())


@pytest.fixture
def staffed(own_site, quick_hashing):
    """The open index, with an account named after each role."""
    index = own_site.open()
    for role in ROLES:
        index.accounts.add(role, role, PASSWORD)
    return index


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH; on Debian: sudo apt-get install chromium")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium) as launched:
        yield launched


@pytest.fixture
def tabs(serve, browser):
    """A browser window, far from the site's zone. A script error or a request that leaves loopback fails the test."""
    faults = []
    with browser.new_context(viewport={"width": 1280, "height": 800}, timezone_id="Pacific/Chatham") as context:
        context.set_default_timeout(PATIENCE_MS)
        local = ("http://127.0.0.1:", "blob:http://127.0.0.1:", "data:")
        context.on("request", lambda request: request.url.startswith(local) or faults.append(request.url))
        context.on("weberror", lambda event: faults.append(event.error))
        context.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        yield context
    assert faults == []


@pytest.fixture
def tab(tabs, address):
    """The first screen, over a copy of the toy site."""
    opened = tabs.new_page()
    opened.goto(address)
    expect(opened.get_by_role("heading", name="Who are you looking for?")).to_be_visible()
    return opened
