import dataclasses
import re
from pathlib import Path

from wfcore.sweeps.settings import Settings

BOOK = Path(__file__).parents[3] / "book"


def test_the_python_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    blocks = re.findall(r"```python\n(.*?)```", (BOOK / "python.md").read_text("utf-8"), re.DOTALL)
    namespace = {"__name__": "__main__"}
    exec("\n".join(blocks), namespace)
    assert namespace["results"].per_seed("sgd")["learning"].min() > 50
    assert "mine" in (tmp_path / "table.tex").read_text("utf-8")
    assert (tmp_path / "comparison.png").stat().st_size > 0


def test_every_parameter_is_documented():
    manual = (BOOK / "rerun.md").read_text("utf-8")
    assert [f.name for f in dataclasses.fields(Settings) if f"`{f.name}`" not in manual] == []
