"""Each block of code in the README and the book works alone, and the reference is whole."""

import dataclasses
import doctest
import json
import operator
import re
import shlex
from pathlib import Path

import papermill
import pytest
import typer.main

import wfcore as wf
from wfbook.build import pages
from wfbook.claims import provenance
from wfcore import cli
from wfcore.experiments.catalogue import EXPERIMENTS
from wfcore.sweeps.settings import Settings

ROOT = Path(__file__).parents[3]
COMMANDS = typer.main.get_command(cli.app).commands
TEXTS = {p.name: p.read_text("utf-8") for p in (ROOT / "README.md", *ROOT.glob("book/*.md"))}
for path in ROOT.glob("notebooks/*.ipynb"):
    TEXTS[path.name] = ""
    for cell in json.loads(path.read_bytes())["cells"]:
        text = "".join(cell["source"])
        if cell["cell_type"] == "markdown":
            TEXTS[path.name] += f"{text}\n"
        elif not cell["metadata"].get("tags"):  # the others are hidden, or are the one proof
            TEXTS[path.name] += f"```python\n{text}\n```\n"


def blocks(language):
    return {
        f"{name}-{number}": block
        for name, text in sorted(TEXTS.items())
        for number, block in enumerate(re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL), 1)
    }


@pytest.mark.parametrize("name", blocks("python"))
def test_a_python_block_runs_alone(name, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    block = blocks("python")[name]
    exec(block, {"__name__": "__main__"})
    printed = capsys.readouterr().out
    assert re.search(r"\d", printed)
    # Each program with a loop of its own keeps most of both tasks.
    assert all(float(accuracy) > 0.5 for accuracy in re.findall(r"MNIST (0\.\d+)\n", printed))
    for written in re.findall(r'\.(?:plot\w*|to_latex)\("(.*?)"', block):
        assert (tmp_path / written).stat().st_size > 0


def test_each_example_in_the_reference_runs_alone():
    runner, parser = doctest.DocTestRunner(), doctest.DocTestParser()
    for name in re.findall(r"\.\. auto\w+:: wfcore\.([\w.]+)", TEXTS["api.md"]):
        text = operator.attrgetter(name)(wf).__doc__ or ""
        runner.run(parser.get_doctest(text, {"__name__": "__main__"}, name, None, None))
    assert (runner.failures, runner.tries > 20) == (0, True)


def planned(line):
    """The plan and arms of a `wfcore run` line, on the sample."""
    _, _, *arguments = shlex.split(line)
    given = COMMANDS["run"].make_context("run", arguments).params
    experiment = EXPERIMENTS[given.pop("experiment")]
    settings = Settings.read({k: v for k, v in given.items() if k not in ("output", "publish")})
    sample = dataclasses.replace(experiment, source=lambda n, _: experiment.source(n, True))
    return sample.plan(settings)


@pytest.mark.parametrize("name", blocks("bash"))
def test_a_command_is_alone_in_its_block_and_is_accepted(name):
    """Some train for hours, so each is taken only as far as reading its arguments."""
    lines = blocks("bash")[name].splitlines()
    ours = [shlex.split(line) for line in lines if line.startswith(("wfcore", "papermill"))]
    assert len(ours) <= 1
    for program, what, *arguments in ours:
        if program == "papermill":
            assert arguments[0] == "out.ipynb"
            assert set(arguments[1::3]) <= {"-p"}
            assert set(arguments[2::3]) <= set(papermill.inspect_notebook(str(ROOT / what)))
        else:
            COMMANDS[what].make_context(what, arguments)
    for target in re.findall(r"^make (\w+)", "\n".join(lines), re.MULTILINE):
        assert f"\n{target}:" in (ROOT / "Makefile").read_text("utf-8")


@pytest.mark.filterwarnings("ignore:torch has no fast bfloat16")
@pytest.mark.parametrize("name", EXPERIMENTS)
def test_the_printed_commands_plan_the_published_runs(name):
    results, seen = wf.published(name), []
    for line in provenance.commands(results):
        plan, arms = planned(line)
        for arm in arms:
            record, grid = results.records[arm.name], results.select(arm.name).tables["grid"]
            assert record["seeds"] == list(range(plan.seeds))
            assert record["precision"] == plan.execution.precision
            assert record["protocol"]["epochs"] == list(plan.protocol.epochs)
            assert grid["seed"].nunique() == plan.grid_seeds * (len(arm.points()) > 1)
            seen.append(arm.name)
    assert sorted(seen) == sorted(results.arms)


def test_the_reference_has_every_parameter_option_and_name():
    reference, parameters = TEXTS["api.md"], [f.name for f in dataclasses.fields(Settings)]
    wanted = {f"`{name}`" for name in parameters}
    for name, command in COMMANDS.items():
        own = (p for p in command.params if name != "run" or p.name not in parameters)
        wanted |= {f"`wfcore {name}", *(f"`{p.opts[0]}" for p in own if p.opts[0][0] == "-")}
    used = re.findall(r"\bwf\.((?:[a-z]+\.)?\w+)[(`]", "\n".join(TEXTS.values()))
    methods = (
        f"methods.{name}" for name in wf.methods.__all__ if name not in ("Method", "Tensors")
    )
    wanted |= {f"wfcore.{name}" for name in (*wf.__all__, *methods, *used)}
    assert sorted(name for name in wanted if name not in reference) == []


def test_a_pages_figure_is_redrawn_without_overwriting_a_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cli.figure("Headline")
    rows = (tmp_path / "headline.csv").read_text("utf-8").splitlines()
    assert len(rows) == 1 + 2 * len(pages.HEADLINE)
    with pytest.raises(wf.InputError, match="overwrite"):
        cli.figure("headline")
