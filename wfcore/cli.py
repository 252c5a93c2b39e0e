"""The `wfcore` command. Each subcommand imports what it needs, so that --help is instant."""

import dataclasses
import inspect
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from wfcore.checks import InputError, several
from wfcore.experiments.settings import Settings
from wfcore.folders import results_folder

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
    from wfcore import api

    if publish:
        from wfcore.publishing import record

        record.check_publishable(settings)
    if output is not None:
        output.expanduser().mkdir(parents=True, exist_ok=True)  # fails now, not after training
    results = api.run(experiment, **settings.given())
    print(results)
    if output is not None:
        results.save(output)
    if publish:
        record.publish(results)
    if results.diverged:
        raise typer.Exit(1)


@app.command()
@_with_settings("device", "precision", "path")
def verify(
    experiment: Experiment,
    arms: Annotated[
        str, typer.Option(help="the arms to retrain; by default friction, or else the first")
    ] = "",
    seeds: Annotated[str, typer.Option(help="how many of their seeds", metavar="N")] = "1",
    results: Annotated[Path | None, typer.Option(help="a folder other than book/results")] = None,
    **typed: str | None,
) -> None:
    """Check every stored row against its checksum, then retrain and compare."""
    options = Settings.read({**typed, "seeds": seeds})
    from wfcore import verification
    from wfcore.reporting.results import Results

    stored = Results.load(results or results_folder(), experiment)
    if altered := verification.altered(stored):
        sys.exit(
            f"FAILED: the record of {', '.join(altered)} has been altered since it was written."
        )
    default = "friction" if "friction" in stored.arms else stored.arms[0]
    table = verification.retrain(stored, several("arms", arms or [default], str), options)
    print(table.to_string(index=False, float_format="{:.2f}".format))
    print(
        f"The tolerance is {verification.DEVIATIONS:g} standard deviations of the difference "
        f"between two stored seeds, and at least {verification.FLOOR:g} points."
    )
    if not table["agrees"].all():
        sys.exit("FAILED: a retrained accuracy lies outside its tolerance.")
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
    from wfcore import studies
    from wfcore.publishing import record

    if publish:
        record.check_publishable(settings)
    findings = studies.run(notebook, **settings.given())
    findings.rows.to_csv(sys.stdout, index=False, float_format="%.4g")
    if publish:
        studies.save(findings, record.folder() / "classic")


@app.command()
def book() -> None:
    """Run every notebook and build the book."""
    try:
        from wfcore.publishing.book import build
    except ModuleNotFoundError as error:
        raise InputError(f"The book needs {error.name}. Run: pip install -e '.[book]'") from error
    print(f"Open {build()}")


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
    from wfcore.benchmark import benchmark
    from wfcore.publishing import record
    from wfcore.reporting import timings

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
    from wfcore import api
    from wfcore import costs as measuring
    from wfcore.publishing import record
    from wfcore.reporting import costs as stored

    folder = record.folder() if publish else None
    results = api.run("setting3", preset="published")
    results += api.run("setting3", preset="published", arms=stored.GUESTS)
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
