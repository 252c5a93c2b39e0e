"""The built book, in a browser. `make pages` runs this, after `make book` or `make pdf`."""

import functools
import re
import threading
import unicodedata
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote, urldefrag

import pytest
import yaml
from playwright.sync_api import sync_playwright
from pypdf import PdfReader

from wfbook.build import pdf

pytestmark = pytest.mark.pages
BOOK = Path(__file__).parents[3] / "book"
HTML = BOOK / "_build" / "html"
CONTENTS = yaml.safe_load((BOOK / "_toc.yml").read_text("utf-8"))
PAGES = ["index", *(each["file"] for part in CONTENTS["parts"] for each in part["chapters"])]
LAPTOP, PHONE = 1280, 390
FAULTS = Path(__file__).with_name("faults.js").read_text("utf-8")


class Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        program = pdf.browser_program()
        yield playwright.chromium.launch(executable_path=program, args=["--disable-gpu"])


@pytest.fixture(scope="module")
def served():
    """The book under a sub-path, as on GitHub Pages."""
    with ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Quiet, directory=BOOK)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/_build/html"
        server.shutdown()


def opened(browser, root, name, faults):
    page = browser.new_page(viewport={"width": LAPTOP, "height": 720})

    def refuse(route):
        faults.append(f"outside request {route.request.url}")
        route.abort()

    page.route(lambda url: not url.startswith(root), refuse)
    page.on("pageerror", lambda error: faults.append(f"script {error}"))
    page.on("requestfailed", lambda request: faults.append(f"failed {request.url}"))
    page.on("response", lambda reply: reply.status >= 400 and faults.append(f"404 {reply.url}"))
    page.goto(f"{root}/{name}.html")
    page.wait_for_function(pdf.TYPESET)
    return page


def faults_at(page, width, scheme="light"):
    page.emulate_media(color_scheme=scheme)
    page.set_viewport_size({"width": width, "height": 720})
    page.wait_for_function(f"document.documentElement.dataset.theme == '{scheme}'")
    return [f"{width}: {fault}" for fault in page.evaluate(FAULTS)]


@functools.cache
def source(path):
    return (HTML / path).read_bytes() if (HTML / path).is_file() else b""


def broken_links(page, root):
    for link in set(page.evaluate("[...document.links].map(link => link.href)")):
        if link.startswith(("http://127.0.0.1", "file:")):
            path, anchor = map(unquote, urldefrag(link.removeprefix(f"{root}/")))
            if not source(path) or (anchor and f'id="{anchor}"'.encode() not in source(path)):
                yield f"broken link {link}"


@pytest.mark.parametrize("name", PAGES)
def test_a_page_has_no_fault(browser, served, name):
    faults = []
    with opened(browser, served, name, faults) as page:
        faults += [*faults_at(page, LAPTOP), *faults_at(page, PHONE, "dark")]
        faults += broken_links(page, served)
        if name.startswith("chapters/"):
            assert page.locator(f"a[download][href$='notebooks/{Path(name).name}.ipynb']").count()
    assert faults == []


@pytest.mark.parametrize("name", ["index", "chapters/method", "provenance"])
def test_the_book_works_from_disk_too(browser, name):
    faults = []
    with opened(browser, HTML.as_uri(), name, faults) as page:
        faults += [*faults_at(page, LAPTOP), *broken_links(page, HTML.as_uri())]
    assert faults == []


@pytest.mark.parametrize(
    ("width", "damage", "fault"),
    [
        (LAPTOP, "one('table.results').style.minWidth = '2000px'", "table cut off"),
        (PHONE, "one('div.math svg').style.minWidth = '600px'", "formula cut off"),
        (LAPTOP, "one('figure a[href$=csv]').remove()", "lacks a download"),
        (LAPTOP, "one('figure a[href$=csv]').href = 'gone.csv'", "broken link"),
    ],
)
def test_damage_is_noticed(browser, served, width, damage, fault):
    with opened(browser, served, "chapters/method", []) as page:
        page.evaluate(f"() => {{ const one = s => document.querySelector(s); {damage} }}")
        assert fault in " ".join([*faults_at(page, width), *broken_links(page, served)])


def test_the_front_page_has_its_answer_on_one_screen(browser):
    with opened(browser, HTML.as_uri(), "index", []) as page:
        box = page.locator(".front").bounding_box()
        assert page.locator(".front tbody tr").count() == 6
        assert box["y"] + box["height"] <= page.viewport_size["height"]


def test_the_slider_says_its_value_and_goes_down_to_no_friction(browser):
    with opened(browser, HTML.as_uri(), "chapters/method", []) as page:
        shown, slider = page.locator(".slider .frame:visible"), page.locator(".slider input")
        before = shown.inner_text()
        slider.press("Home")
        assert slider.get_attribute("aria-valuetext") == "mu = 0"
        assert "μ = 0" in shown.inner_text() != before


@pytest.mark.parametrize("words", ["learning rate", "catastrophic forgetting"])
def test_a_search_finds_the_glossary_and_opens_it_highlighted(browser, served, words):
    with opened(browser, served, "index", []) as page:
        page.set_viewport_size({"width": PHONE, "height": 720})
        page.goto(f"{served}/search.html?q={words}")
        page.get_by_text("Search finished").wait_for()
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE
        page.locator("ul.search a[href*=glossary]").first.click()
        assert page.locator("article .highlighted").first.inner_text().lower() in words


def test_the_pdf_has_every_chapter_where_its_contents_say():
    if not (HTML / pdf.NAME).exists():
        pytest.skip("`make pdf` has not been run")

    def letters(text):
        return unicodedata.normalize("NFKC", text).replace(" ", "")

    pages = [letters(page.extract_text()) for page in PdfReader(HTML / pdf.NAME).pages]
    for name in PAGES:
        title = letters(re.search("<h1>(.*?)<a", source(f"{name}.html").decode())[1])
        number = int(re.findall(rf"{re.escape(title)}(\d+)", pages[0])[-1])
        assert title in pages[number - 1].replace("\n", "")
    assert pdf.NAME.encode() in source("index.html")
