"""Every page of the built book, in a browser. `make pages` runs this, after `make book`."""

import functools
import shutil
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote, urldefrag

import pytest
import yaml
from playwright.sync_api import sync_playwright

pytestmark = pytest.mark.pages
BOOK = Path(__file__).parents[3] / "book"
HTML = BOOK / "_build" / "html"
CONTENTS = yaml.safe_load((BOOK / "_toc.yml").read_text("utf-8"))
PAGES = ["index", *(each["file"] for part in CONTENTS["parts"] for each in part["chapters"])]
TYPESET = "[...document.querySelectorAll('.math')].every(m => m.querySelector('mjx-container'))"
FAULTS = r"""() => [
    ...[...document.querySelectorAll('[data-mjx-error], mjx-merror')].map(e => e.outerHTML),
    ...[...document.querySelectorAll('article img')]
        .filter(image => image.alt.length < 25 || !image.naturalWidth).map(() => 'image or alt'),
    ...(document.querySelector('article').innerText.match(/\{\{ \w.*|\$\$.*/g) ?? []),
    ...(document.documentElement.scrollWidth > innerWidth ? ['sideways scroll'] : []),
]"""


class Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("google-chrome")
    assert program, "Install Chromium or Chrome."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-gpu"])


@pytest.fixture(scope="module")
def served():
    """The book under a sub-path, as on GitHub Pages."""
    with ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Quiet, directory=BOOK)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/_build/html"
        server.shutdown()


def opened(browser, root, name, faults):
    page = browser.new_page(viewport={"width": 1366, "height": 768})

    def refuse(route):
        faults.append(f"outside request {route.request.url}")
        route.abort()

    page.route(lambda url: not url.startswith(root), refuse)
    page.on("pageerror", lambda error: faults.append(f"script {error}"))
    page.on("requestfailed", lambda request: faults.append(f"failed {request.url}"))
    page.on("response", lambda reply: reply.status >= 400 and faults.append(f"404 {reply.url}"))
    page.goto(f"{root}/{name}.html")
    page.wait_for_function(TYPESET)
    return page


@functools.cache
def source(path):
    return (HTML / path).read_text("utf-8") if (HTML / path).is_file() else ""


@pytest.mark.parametrize("name", PAGES)
@pytest.mark.parametrize("from_disk", [True, False], ids=["file", "sub-path"])
def test_a_page_has_no_fault(browser, served, name, from_disk):
    root, faults = HTML.as_uri() if from_disk else served, []
    with opened(browser, root, name, faults) as page:
        for scheme, width in (("light", 1366), ("dark", 1366), ("dark", 390)):
            page.emulate_media(color_scheme=scheme)
            page.set_viewport_size({"width": width, "height": 768})
            page.wait_for_function(f"document.documentElement.dataset.theme == '{scheme}'")
            faults += [f"{scheme}, {width}: {fault}" for fault in page.evaluate(FAULTS)]
        for link in set(page.evaluate("[...document.links].map(link => link.href)")):
            if link.startswith((served.removesuffix("/_build/html"), "file:")):
                path, anchor = map(unquote, urldefrag(link.removeprefix(f"{root}/")))
                if (f'id="{anchor}"' if anchor else "<html") not in source(path):
                    faults.append(f"broken link {link}")
    assert faults == []


@pytest.mark.parametrize("width", [1250, 1366])
def test_the_front_page_shows_every_verdict_on_a_laptop(browser, width):
    with opened(browser, HTML.as_uri(), "index", []) as page:
        page.set_viewport_size({"width": width, "height": 768})
        tables, article = page.locator(".claims table").all(), page.locator("article").first
        assert max(t.evaluate("t => t.scrollWidth") for t in tables) <= article.evaluate(
            "a => a.clientWidth"
        )


def test_the_slider_changes_the_figure(browser):
    with opened(browser, HTML.as_uri(), "chapters/method", []) as page:
        shown = page.locator(".slider img:visible")
        before = shown.get_attribute("alt")
        page.locator(".slider input").press("ArrowRight")
        assert shown.count() == 1
        assert shown.get_attribute("alt") != before
