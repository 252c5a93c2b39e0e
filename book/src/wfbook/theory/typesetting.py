"""Formulas in pieces between which a line may break, since MathJax breaks none itself."""

import re
from collections.abc import Iterator

_TOKEN = re.compile(r"\\[a-zA-Z]+|\\.|.")
_OPENING = {"{", "(", r"\lVert", r"\langle", r"\left"}
_CLOSING = {"}", ")", r"\rVert", r"\rangle", r"\right"}
_OPERATORS = {"+", "-", "=", r"\le", ">"}


def pieces(tex: str) -> Iterator[str]:
    """Cut before each sign and relation that lies outside all brackets."""
    depth, piece = 0, ""
    for token in _TOKEN.findall(tex):
        if token in _OPERATORS and not depth and piece.strip() not in {"", *_OPERATORS}:
            yield piece.strip()
            piece = ""
        depth += (token in _OPENING) - (token in _CLOSING)
        piece += token
    yield piece.strip()


def statement(*lines: str, name: str = "") -> str:
    """Markdown for a displayed formula, with a paragraph for each line."""
    paragraphs = []
    for line in lines:
        first, *rest = pieces(line)
        parts = [first, *(f"{{}}{piece}" for piece in rest)]
        paragraphs.append("<wbr>".join(rf"$\displaystyle {part}$" for part in parts))
    label = f'<span class="name">({name})</span> ' * bool(name)
    return '<div class="statement">\n\n' + label + "\n\n".join(paragraphs) + "\n\n</div>"
