"""The `wfcore` command. Each subcommand imports what it needs, so that --help is instant."""

import dataclasses
import inspect
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from wfcore.checks import InputError, choice, several
from wfcore.folders import results_folder
from wfcore.sweeps.settings import Settings

app = typer.Typer(
    help="Reproduce Weight Friction (Liu 2019).",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    # Options are then read as a notebook's parameters are: --batch_size, --MU.
    context_settings={"token_normalize_func": lambda name: name.lower().replace("_", "-")},
)
Experiment = Annotated[str, typer.Argument(help="setting1, setting2, setting3, split-task, ...")]
Publish = Annotated[bool, typer.Option("--publish", help="write the figures into book/results")]


def _with_settings(*only: str) -> Callable[[Any], Any]:
    """Turn a command's **typed into an option for each field of `Settings`, or for `only` these."""

    def decorate(command: Any) -> Any:
        own = list(inspect.signature(command).parameters.values())[:-1]
        added = [
            inspect.Parameter(
                field.name,
                inspect.Parameter.KEYWORD_ONLY,
                default=typer.Option(None, help=field.metadata["help"], metavar="VALUE"),
                annotation=str | None,
            )
            for field in dataclasses.fields(Settings)
            if not only or field.name in only
        ]
        command.__signature__ = inspect.Signature([*own, *added])
        command.__annotations__ = {p.name: p.annotation for p in (*own, *added)}
        return command

    return decorate


@app.command()
@_with_settings()
def run(
    experiment: Experiment,
    output: Annotated[Path | None, typer.Option(help="a folder to save the results in")] = None,
    publish: Publish = False,
    **typed: str | None,
) -> None:
    """Run an experiment and print its table. Exits with 1 if a reported run diverged."""
    settings = Settings.read(typed)
    from wfcore.experiments import running
    from wfcore.results.results import Results

    plans = [settings]
    if publish:
        from wfbook.build import record

        plans = record.planned(experiment, settings)  # one for each arm, published as it ends
    if output is not None:
        output.expanduser().mkdir(parents=True, exist_ok=True)  # fails now, not after training
    parts: list[Results] = []
    for plan in plans:
        parts.append(running.run(experiment, **plan.given()))
        print(parts[-1])
        if publish:
            record.publish(parts[-1])
        if output is not None:
            parts[-1].save(output)
    if any(results.diverged for results in parts):
        raise typer.Exit(1)


@app.command()
@_with_settings("device", "precision", "path")
def verify(
    experiment: Annotated[str, typer.Argument(help="an experiment, or all with --exact")] = "all",
    exact: Annotated[
        bool, typer.Option("--exact", help="only the exact check, which needs no download")
    ] = False,
    arms: Annotated[
        str, typer.Option(help="the arms to retrain; by default friction, or else the first")
    ] = "",
    seeds: Annotated[str, typer.Option(help="how many of their seeds", metavar="N")] = "1",
    results: Annotated[Path | None, typer.Option(help="a folder other than book/results")] = None,
    publish: Annotated[
        bool, typer.Option("--publish", help="note in the book what passed")
    ] = False,
    **typed: str | None,
) -> None:
    """Check stored results: their checksums, a few steps in float64, and a retraining."""
    options = Settings.read({**typed, "seeds": seeds})
    from wfcore.experiments import verification
    from wfcore.results import store
    from wfcore.results.results import Results
    from wfcore.sweeps.environment import environment

    def passed(stored: Results, names: Any, check: str) -> None:
        if publish:
            from wfbook.build import record
            from wfbook.claims import verified

            record.repository()
            verified.add(stored, names, check, environment("cpu"))

    folder = (results or results_folder()).expanduser()
    known = store.experiments(folder)
    if (publish and results) or not known or (experiment == "all" and not exact):
        raise InputError(
            f"Name an experiment in {folder}, or give --exact to check them all. "
            "--publish is for the book's own results."
        )
    for name in known if experiment == "all" else [choice("experiment", experiment, known)]:
        try:
            stored = Results.load(folder, name)
        except InputError as error:
            sys.exit(f"FAILED: {error}")
        agrees = verification.repeat_exactly(stored)
        if not agrees.all():
            sys.exit(
                f"FAILED: in {name}, {[*agrees.index[~agrees]]} end the exact check elsewhere."
            )
        counted = f"{len(agrees)} of {len(stored.arms)} arms"
        print(f"{name}: the checksums hold, and {counted} pass the exact check.")
        if lacking := [arm for arm in stored.arms if arm not in agrees]:
            print(f"{lacking} were stored without it.")
        passed(stored, agrees.index, "exact")
    if exact:
        return
    default = "friction" if "friction" in stored.arms else stored.arms[0]
    table = verification.retrain(stored, several("arms", arms or [default], str), options)
    print(table.to_string(index=False, float_format="{:.2f}".format))
    print(
        f"The tolerance is {verification.DEVIATIONS:g} standard deviations of the difference "
        f"between two stored seeds, and at least {verification.FLOOR:g} points."
    )
    if not table["agrees"].all():
        sys.exit("FAILED: a retrained accuracy lies outside its tolerance.")
    passed(stored, table["arm"].unique(), "retrained")
    print("Verified.")


@app.command()
@_with_settings("preset", "seeds")
def study(
    notebook: Annotated[str, typer.Argument(help="interference, remedies or pseudopatterns")],
    publish: Publish = False,
    **typed: str | None,
) -> None:
    """Run a notebook's studies of the small classic networks, and print their means as CSV."""
    settings = Settings.read(typed)
    from wfbook.build import record
    from wfbook.classic import studies

    if publish:
        record.check_publishable(settings)
    findings = studies.run(notebook, **settings.given())
    findings.rows.to_csv(sys.stdout, index=False, float_format="%.4g")
    if publish:
        studies.save(findings, record.folder() / "classic")


@app.command()
def book(
    pdf: Annotated[bool, typer.Option("--pdf", help="also as one PDF; needs Chromium")] = False,
    repository: Annotated[
        str | None, typer.Option(help="store this address, for source and Colab buttons")
    ] = None,
) -> None:
    """Run every notebook and build the book."""
    try:
        from wfbook.build import address, record
        from wfbook.build.book import build

        if pdf:
            from wfbook.build.pdf import browser_program, write

            browser_program()
    except ModuleNotFoundError as error:
        extras = "book,pdf" if pdf else "book"
        raise InputError(f"This needs {error.name}. Run: pip install -e '.[{extras}]'") from error
    if repository is not None:
        address.store(record.repository(), repository)
    site = build(record.repository())
    print(f"Open {site / 'index.html'}" + (f" or {write(site)}" if pdf else ""))


@app.command()
def figure(name: Annotated[str, typer.Argument(help="such as headline")]) -> None:
    """Redraw a figure of the book's prose pages into this folder, as SVG, PDF and CSV."""
    from wfbook.build.pages import FIGURES
    from wfbook.charts import files

    name = choice("figure", name, FIGURES)
    if present := [path for path in files.paths(name, Path()) if path.exists()]:
        raise InputError(f"This would overwrite {present[0]}. Move it, or use another folder.")
    files.save(FIGURES[name].chart(), name, Path())
    print(f"Wrote {name}.svg, {name}.pdf and {name}.csv.")


@app.command()
@_with_settings("device")
def bench(
    parts: Annotated[
        str, typer.Option(help="steps, sizes, optimizers, strategies, sweeps, scaling or all")
    ] = "steps",
    publish: Publish = False,
    **typed: str | None,
) -> None:
    """Time wfcore beside a plain PyTorch loop and Avalanche. Needs an otherwise idle machine."""
    from wfbook.build import record
    from wfbook.speed import timings
    from wfbook.speed.benchmark import benchmark

    folder = record.folder() if publish else None
    measured = benchmark(parts, typed["device"])
    print(timings.table(measured).to_string())
    print(timings.standing(measured))
    if folder:
        timings.save(measured, folder)
        record.refresh_readme()


@app.command()
def costs(publish: Publish = False) -> None:
    """Measure the time and memory of Setting 3's arms. Needs the full data and an idle machine."""
    from wfbook.build import record
    from wfbook.speed import costs as stored
    from wfbook.speed import measuring
    from wfcore.experiments import running

    folder = record.folder() if publish else None
    results = running.run("setting3", preset="published")
    results += running.run("setting3", preset="published", arms=stored.EXTRA_ARMS)
    measured = measuring.costs(results)
    print(stored.table(measured).to_string())
    if folder:
        stored.save(measured, folder)
        record.refresh_readme()


def main() -> None:
    try:
        app(prog_name="wfcore")
    except (InputError, OSError) as error:
        print(f"wfcore: {error}", file=sys.stderr)
        sys.exit(2)
