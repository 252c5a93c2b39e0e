"""Where data, cached runs and published results live."""

import os
import uuid
from collections.abc import Mapping
from pathlib import Path

PACKAGE = Path(__file__).resolve().parent


def _user_folder(variable: str, name: str) -> Path:
    home = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache")
    return (
        Path(os.environ.get(variable, "").strip() or home / "wfcore" / name).expanduser().resolve()
    )


def data_folder() -> Path:
    return _user_folder("WFCORE_DATA", "data")


def cache_folder() -> Path:
    return _user_folder("WFCORE_CACHE", "runs")


def checkout() -> Path | None:
    """The repository that this package runs from, or None for an installed wheel."""
    return PACKAGE.parent if (PACKAGE.parent / "book" / "_toc.yml").exists() else None


def results_folder() -> Path:
    """book/results in a checkout; otherwise the copy that the wheel carries."""
    root = checkout()
    return root / "book" / "results" if root else PACKAGE / "record"


def write_atomically(files: Mapping[Path, bytes]) -> None:
    """Write every file in full before replacing any, so that a full disk leaves the old ones."""
    drafts = {path: path.with_name(f".{path.name}.{uuid.uuid4().hex}") for path in files}
    try:
        for path, draft in drafts.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            with draft.open("wb") as file:
                file.write(files[path])
                file.flush()
                os.fsync(file.fileno())
        for path, draft in drafts.items():
            draft.replace(path)
    finally:
        for draft in drafts.values():
            draft.unlink(missing_ok=True)
