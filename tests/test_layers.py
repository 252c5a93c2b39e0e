import ast
from pathlib import Path

import wfcore

# As in the book's page on the architecture.
LAYERS = [
    ("cli", "publishing"),
    ("api", "verification", "benchmark", "convex", "costs", "studies"),
    ("reporting",),
    ("experiments",),
    ("training",),
    ("methods", "classic"),
    ("curvature", "pseudopatterns", "friction", "models", "tasks", "datasets", "theory"),
    ("checks", "folders", "wrapper"),
]
DEPTH = {name: depth for depth, names in enumerate(LAYERS) for name in names}
PACKAGE = Path(wfcore.__file__).parent


def test_imports_point_down():
    upward = []
    for path in PACKAGE.rglob("*.py"):
        part = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_bytes())):
            if part in ("__init__", "__main__") or not isinstance(node, ast.ImportFrom):
                continue
            for name in (f"{node.module}.{alias.name}".split(".") for alias in node.names):
                if name[0] == "wfcore" and DEPTH[name[1]] < DEPTH[part]:
                    upward.append((path.name, ".".join(name)))
    assert not upward
