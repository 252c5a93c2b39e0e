"""`run`: one of the named experiments."""

from typing import Any

from wfcore.checks import InputError
from wfcore.comparison import results_of
from wfcore.experiments import catalogue
from wfcore.experiments.verification import exact_sums
from wfcore.results.results import Results, published
from wfcore.sweeps.environment import environment
from wfcore.sweeps.keys import is_built_in
from wfcore.sweeps.settings import Settings


def run(experiment: str, *, keep_weights: bool = False, **parameters: Any) -> Results:
    """Run one of the book's experiments, such as "setting1".

    The parameters are those of its notebook: `preset`, `arms`, `mu`, `seeds` and the others under
    "Parameters" in the reference. `arms` may mix built-in names with your own `Arm` objects.
    With `keep_weights`, `results.weights[arm][seed]` is each reported run's final state dict.

    >>> import wfcore as wf
    >>> wf.run("setting1", preset="published", arms="sgd, friction").arms
    ['sgd', 'friction']
    """
    chosen, settings = catalogue.experiment(experiment), Settings.read(parameters)
    if settings.preset != "published":
        plan, arms = chosen.plan(settings)
        results = results_of(chosen.name, settings.preset or "quick", plan, arms, keep_weights)
        return with_exact_checks(
            results, [arm.name for arm in arms if is_built_in(arm.at(arm.points()[0])[0])]
        )
    given = [*settings.given(), *["keep_weights"] * bool(keep_weights)]
    if extra := [name for name in given if name not in ("preset", "arms", "workers")]:
        raise InputError(
            f"The published preset trains nothing, so it cannot take {', '.join(extra)}. "
            "Use the preset quick or paper."
        )
    return published(chosen.name).select(*(settings.arms or (arm.name for arm in chosen.arms)))


def with_exact_checks(results: Results, arms: list[str]) -> Results:
    """With the sums that `wfcore verify` repeats, for those of `arms` that it can build by name."""
    experiment, records = catalogue.experiment(results.experiment), dict(results.records)
    for name in arms:
        if sums := exact_sums(experiment, name, records[name]):
            check = {"sums": sums, "commit": environment("cpu")["commit"]}
            records[name] = records[name] | {"exact": check}
    return results.with_records(records)
