"""What an experiment shows, in Markdown, worked out from its results and never typed in."""

from collections.abc import Iterable

from wfbook import names
from wfbook.claims.findings import difference
from wfcore.results import tables
from wfcore.results.results import Results
from wfcore.results.statistics import Interval

RIVALS = ("adam", "sgd", "sgd-tuned", "ewc++", "agem", "pnn")


def scale(results: Results) -> str:
    """Nothing for runs on the full data, which the text around them describes."""
    record = results.records[results.arms[0]]
    if record["preset"] == "paper":
        return ""
    return (
        f"*This run uses {tables.scale(record)}. The numbers, tables and figures follow it, "
        "while the surrounding text describes the published runs.*\n\n"
    )


def _places(results: Results, arm: str, others: Iterable[str]) -> str:
    places = []
    for other in others:
        gap, name = difference(results, arm, other), names.in_a_sentence(other)
        size = gap._replace(mean=abs(gap.mean))
        if gap.low > 0 or gap.high < 0:
            places.append(f"{size} points {'above' if gap.mean > 0 else 'below'} {name}")
        else:
            places.append(f"not clearly different from {name} ({gap:+} points)")
    return names.series(places)


def answer(results: Results, arm: str = "friction", rivals: Iterable[str] = RIVALS) -> str:
    """Where `arm` ends, and how far from each of its rivals that was run."""
    tasks = results.protocol()["tasks"]
    arms, sentences = [a for a in results.arms if a not in results.diverged], []
    if arm in arms:
        seeds, name = results.per_seed(arm), names.in_a_sentence(arm)
        old, new, average = (Interval.of(seeds[k]) for k in ("task 1", "task 2", "average"))
        ending = f"{old}% on {tasks[0]} and {new}% on {tasks[1]}"
        ending = ending if len(tasks) == 2 else f"{average}% over the {len(tasks)} tasks"
        sentences.append(f"With {name}, the network ends with a test accuracy of {ending}.")
        if places := _places(results, arm, (a for a in rivals if a in arms and a != arm)):
            sentences.append(
                f"{'Its average over both' if len(tasks) == 2 else 'That'} is {places}."
            )
        sentences.append(
            f"Each ± is a 95% confidence interval over {len(seeds)} random seeds."
            * (len(seeds) > 1)
        )
    if results.diverged:
        sentences.append(f"**{results.divergence_message()}**")
    return scale(results) + tables.unbroken(" ".join(sentences))
