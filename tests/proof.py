"""What the cells of the proof in notebooks/theory.ipynb define."""

import json
from pathlib import Path
from types import SimpleNamespace

_notebook = json.loads((Path(__file__).parents[1] / "notebooks" / "theory.ipynb").read_bytes())
_names = {}
for _cell in _notebook["cells"]:
    if "proof" in _cell["metadata"].get("tags", ()):
        exec("".join(_cell["source"]), _names)
        _names.update(state=lambda *_: None, say=lambda *_: None)
proof = SimpleNamespace(**_names)
