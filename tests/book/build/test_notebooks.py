import dataclasses
import json
import subprocess
import sys
from pathlib import Path

import papermill
import pytest

import wfcore as wf
from toys import TINY
from wfcore.experiments.catalogue import EXPERIMENTS
from wfcore.sweeps.settings import Settings

NOTEBOOKS = Path(__file__).parents[3] / "notebooks"


def execute(name, folder, **parameters):
    done = papermill.execute_notebook(
        NOTEBOOKS / f"{name}.ipynb",
        folder / "out.ipynb",
        parameters,
        cwd=folder,
        progress_bar=False,
    )
    return [output.get("data", {}) for cell in done.cells for output in cell.get("outputs", ())]


def test_a_notebook_trains_and_plots_from_any_folder(tmp_path):
    outputs = execute(
        "setting1", tmp_path, **TINY, seeds=2, Mu="7, 9", cache="false", preset=" Quick"
    )
    text = json.dumps(outputs)
    assert sum("image/svg+xml" in output for output in outputs) == 4
    assert "not the paper's scale" in text
    assert "<td>7, 9</td>" in text  # among the settings that it resolved
    assert "Verdict" not in text
    assert not (tmp_path / "cache").exists()


def test_a_misspelt_parameter_stops_the_notebook(tmp_path):
    with pytest.raises(papermill.PapermillExecutionError, match="Did you mean 'mu'"):
        execute("setting2", tmp_path, muu=5)


@pytest.mark.parametrize("name", ["setting1", "setting2", "setting3", "chaudhry", "split_mnist"])
def test_notebooks_declare_every_setting_that_can_vary(name):
    fixed = EXPERIMENTS[name.replace("_mnist", "-task")].fixed
    declared = papermill.inspect_notebook(str(NOTEBOOKS / f"{name}.ipynb"))
    assert set(declared) == {field.name for field in dataclasses.fields(Settings)} - set(fixed)


@pytest.mark.parametrize("path", sorted(NOTEBOOKS.glob("*.ipynb")), ids=lambda path: path.stem)
def test_notebooks_are_committed_without_outputs(path):
    assert not any(cell.get("outputs") for cell in json.loads(path.read_bytes())["cells"])


def test_a_parameter_file_from_windows_gives_the_same_run(tmp_path):
    typed = {key.upper(): f"'{value} '" for key, value in TINY.items()} | {"Mu": "5e1"}
    text = "".join(f"{key}: {value}\r\n" for key, value in typed.items())
    (tmp_path / "mine.yaml").write_text(text, "utf-8-sig", newline="")
    command = ["papermill", NOTEBOOKS / "setting1.ipynb", "out.ipynb", "-f", "mine.yaml"]
    subprocess.run([sys.executable, "-m", *command], cwd=tmp_path, check=True)
    cached = set((tmp_path / "cache").iterdir())
    wf.run("setting1", mu=50, **TINY)
    assert set((tmp_path / "cache").iterdir()) == cached
