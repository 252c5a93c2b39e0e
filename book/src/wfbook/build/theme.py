"""A Sphinx extension that makes the stock theme work offline, and its buttons lead somewhere."""

import re
from typing import Any


def _without_thebe(app: Any, page: str, template: str, context: dict[str, Any], tree: Any) -> None:
    """The book has no live kernel. Thebe's script names a CDN, and is registered twice."""

    def mentions_thebe(script: Any) -> bool:
        return "thebe" in f"{script.filename} {script.attributes.get('body', '')}".lower()

    context["script_files"][:] = [s for s in context["script_files"] if not mentions_thebe(s)]


def _to_the_notebooks(
    app: Any, page: str, template: str, context: dict[str, Any], tree: Any
) -> None:
    """The executed copies in book/chapters/ are not in the repository."""
    for group in context.get("header_buttons", ()):
        for button in (group, *group.get("buttons", ())):
            if "url" in button:
                button["url"] = button["url"].replace("/book/chapters/", "/notebooks/")


def _bundled_mathjax(app: Any) -> None:
    """The SVG build has every TeX package inside it, and needs no font files."""
    app.config.mathjax_path = app.config.mathjax_path.replace("tex-chtml", "tex-svg-full")


def _plain_defaults(*arguments: Any) -> tuple[str, Any] | None:
    """A dataclass's signature shows a default class or function by its name."""
    *_, signature, returned = arguments
    if signature is None:
        return None
    named = re.sub(r"<(?:class '[\w.]*\.|function )(\w+)[^>]*>", r"\1", signature)
    return named.replace("<factory>", "{}"), returned


def setup(app: Any) -> dict[str, bool]:
    app.setup_extension("sphinx.ext.autodoc")
    app.connect("autodoc-process-signature", _plain_defaults)
    app.connect("builder-inited", _bundled_mathjax, priority=900)
    app.connect("html-page-context", _without_thebe, priority=900)
    app.connect("html-page-context", _to_the_notebooks, priority=900)
    return {"parallel_read_safe": True}
