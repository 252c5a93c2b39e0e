"""The built site as one PDF: its pages joined into one document, which Chromium prints."""

import html
import posixpath
import shutil
from pathlib import Path
from typing import Any

import yaml
from bs4 import BeautifulSoup
from playwright.sync_api import sync_playwright
from pypdf import PdfReader

from wfcore.checks import InputError

NAME = "weight-friction-reproduced.pdf"
TYPESET = "[...document.querySelectorAll('.math')].every(m => m.querySelector('mjx-container'))"
NUMBER = "(links, at) => links.forEach(a => a.lastChild.textContent = at[a.hash.slice(1)] + 1)"
FOOTER = '<div style="font: 8pt sans-serif; margin: auto"><span class="pageNumber"></span></div>'


def browser_program() -> str:
    for program in ("chromium", "chromium-browser", "google-chrome"):
        if found := shutil.which(program):
            return found
    raise InputError("The PDF needs Chromium or Chrome, and neither is on the PATH.")


def _anchor(page: str, inner: str = "") -> str:
    return f"{page.replace('/', '-')}--{inner}"


def _article(site: Path, page: str) -> Any:
    """A page's text, with its ids made unique and its links pointing inside the document."""
    soup: Any = BeautifulSoup((site / f"{page}.html").read_bytes(), "html.parser")
    article, folder = soup.select_one("article.bd-article"), posixpath.dirname(page)
    for tag in article.select(".files, .headerlink"):
        tag.decompose()
    for tag in article.select("[id]"):
        tag["id"] = _anchor(page, tag["id"])
    for tag in article.select("details"):
        tag["open"] = ""
    for tag in article.select("img[src]"):
        tag["src"] = posixpath.normpath(posixpath.join(folder, tag["src"]))
    for link in article.select("a[href]:not([href*='://'])"):
        path, _, inner = link["href"].partition("#")
        target = posixpath.normpath(posixpath.join(folder, path)) if path else f"{page}.html"
        if target.endswith(".html"):
            link["href"] = f"#{_anchor(target.removesuffix('.html'), inner)}"
        else:  # a file to download, which a PDF cannot offer
            link.unwrap()
    article["id"] = _anchor(page)
    return article


def _document(site: Path) -> str:
    book = site.parents[1]
    contents, config = (
        yaml.safe_load((book / f).read_bytes()) for f in ("_toc.yml", "_config.yml")
    )
    parts = {"": [contents["root"]]}
    parts |= {part["caption"]: [c["file"] for c in part["chapters"]] for part in contents["parts"]}
    articles = {page: _article(site, page) for pages in parts.values() for page in pages}
    lines = []
    for caption, pages in parts.items():
        lines.append(f"<p><strong>{html.escape(caption)}</strong></p>")
        for page in pages:
            title = html.escape(articles[page].h1.get_text())
            lines.append(f'<a href="#{_anchor(page)}">{title}<span></span></a>')
    title, author = html.escape(config["title"]), html.escape(config["author"])
    heading = f'<p class="title">{title}</p><p>By {author}</p>'
    cover = f'<nav class="cover">{heading}{"".join(lines)}</nav>'
    # Only a page that has formulas loads MathJax, so the head comes from one.
    document: Any = BeautifulSoup((site / "glossary.html").read_bytes(), "html.parser")
    document.title.string = config["title"]
    body = f'<body class="bd-content whole">{cover}{"".join(map(str, articles.values()))}</body>'
    return f'<!DOCTYPE html><html lang="en">{document.head}{body}</html>'


def write(site: Path) -> Path:
    joined, pdf = site / "whole.html", site / NAME
    joined.write_text(_document(site), "utf-8")
    margins = {"top": "18mm", "bottom": "20mm", "left": "19mm", "right": "19mm"}
    layout: dict[str, Any] = {
        "format": "A4",
        "margin": margins,
        "scale": 0.88,
        "print_background": True,
    }
    layout |= {
        "display_header_footer": True,
        "header_template": "<p></p>",
        "footer_template": FOOTER,
    }
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=browser_program()).new_page()
        page.goto(joined.as_uri())
        page.wait_for_function(TYPESET)
        # The first printing finds where each chapter starts, for the table of contents.
        page.pdf(path=pdf, **layout)
        draft = PdfReader(pdf)
        starts = {
            k.lstrip("/"): draft.get_destination_page_number(d)
            for k, d in draft.named_destinations.items()
        }
        page.locator(".cover a").evaluate_all(NUMBER, starts)
        page.pdf(path=pdf, **layout, outline=True, tagged=True)
    joined.unlink()
    front = site / "index.html"
    link = f'<a download href="{NAME}">Download the book as a PDF.</a>'
    front.write_text(front.read_text("utf-8").replace('<span id="pdf"></span>', link), "utf-8")
    return pdf
