"""The layout that the book's page on the architecture describes."""

import ast
import graphlib
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
FILES = {
    ".".join(path.relative_to(base).with_suffix("").parts).removesuffix(".__init__"): path
    for base, package in ((ROOT, "wfcore"), (ROOT / "book" / "src", "wfbook"))
    for path in (base / package).rglob("*.py")
}
# A part imports only from itself and those after it. The last stands for the plain modules.
ORDER = ["__main__", "cli", "experiments", "comparison", "results", "sweeps", "training", "methods"]


def imported(source):
    """Every dotted name that it imports, inside functions too, but not for type checking alone."""
    tree = ast.parse(source)
    for node in ast.walk(tree):
        if isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING":
            node.body = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, "Imports are absolute."
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def ours(path):
    names = (n if n in FILES else n.rpartition(".")[0] for n in imported(path.read_bytes()))
    return {name for name in names if name in FILES}


GRAPH = {module: ours(path) - {module} for module, path in FILES.items()}


def depth(module):
    part = [*module.split("."), "__main__"][1]
    return ORDER.index(part) if part in ORDER else len(ORDER)


def test_both_forms_of_import_are_seen():
    source = "import a.b\ndef f():\n    from c import d\nif TYPE_CHECKING:\n    import e"
    assert list(imported(source)) == ["a.b", "c.d"]


def test_there_is_no_circle():
    assert len(list(graphlib.TopologicalSorter(GRAPH).static_order())) == len(FILES)


def test_imports_point_one_way_and_only_the_command_knows_the_book():
    wrong = [
        (module, other)
        for module, others in GRAPH.items()
        if module.startswith("wfcore")
        for other in others
        if (module != "wfcore.cli" if other.startswith("wfbook") else depth(other) < depth(module))
    ]
    assert wrong == []


def test_private_parts_of_torch_are_used_in_one_file():
    private = re.compile(r"\btorch(\.\w+)*\._(?!_|foreach_)")
    users = {
        module
        for module, path in FILES.items()
        if private.search(" ".join([path.read_text("utf-8"), *imported(path.read_bytes())]))
    }
    assert users == {"wfcore.internals"}


def test_compare_loads_neither_the_experiments_nor_the_book():
    code = (
        "import sys, wfcore as wf; from toys import HERE, smooth_net, toy_tasks; "
        "wf.compare(toy_tasks(), smooth_net, ['friction'], mu=5, **HERE).table(); "
        "print([m for m in sys.modules if m.startswith(('wfbook', 'wfcore.experiments'))])"
    )
    loaded = subprocess.check_output([sys.executable, "-c", code], cwd=ROOT / "tests", text=True)
    assert loaded.strip() == "[]"
