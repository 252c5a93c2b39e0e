"""The benchmark's stored figures, beside their targets."""

import re
from pathlib import Path

import pandas as pd

from wfcore.folders import write_atomically
from wfcore.results.text import as_csv

FILE = Path("speed", "benchmark.csv")
KEY = ["case", "peer", "device", "precision"]
ONEDNN = "matrix products alone, in oneDNN"
HEADLINES = {
    ("friction step, batch 10", "plain loop", "float32"): 2.0,
    ("friction step, batch 128", "matrix products alone", "float32"): 0.85,
    ("friction step, batch 128", "plain loop", "bfloat16"): 3.0,
}
# By how a case and its peer start, and its precision.
TARGETS = HEADLINES | {
    ("friction step, batch 128", ONEDNN, "float32"): 0.85,
    ("", "Avalanche", "float32"): 3.0,
    ("WeightFriction", "by hand", "float32"): 1.0,
    ("sweep", "plain loop", "float32"): 1.5,
    ("sweep", "plain loop", "bfloat16"): 4.0,
    ("", "ten times", "float32"): 1.0,
}


def _target(case: str, peer: str, precision: str) -> float | None:
    if "stacked" in case:
        return None
    found = (
        target
        for (start, whose, kind), target in TARGETS.items()
        if re.match(rf"{start}\b", case)
        and re.fullmatch(rf"{whose}( \d.*)?", peer)
        and kind == precision
    )
    return next(found, None)


def load(folder: Path) -> pd.DataFrame:
    return pd.read_csv(folder / FILE)


def save(timings: pd.DataFrame, folder: Path) -> None:
    """Replace the rows that were measured again, and keep the others."""
    if (folder / FILE).exists():
        timings = pd.concat([load(folder), timings]).groupby(KEY, sort=False).last().reset_index()
    write_atomically({folder / FILE: as_csv(timings, digits=4)})


def _duration(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 0.1 else f"{1000 * seconds:.3g} ms"


def _judged(timings: pd.DataFrame) -> pd.DataFrame:
    targets = [_target(row.case, row.peer, row.precision) for row in timings.itertuples()]
    speeds = timings["peer_seconds"] / timings["ours_seconds"]
    return timings.assign(speed=speeds, target=pd.Series(targets, timings.index, float))


def table(timings: pd.DataFrame) -> pd.DataFrame:
    rows = []
    for row in _judged(timings).itertuples():
        verdict = "met" if row.speed >= row.target else "missed"
        cold = row.peer_seconds / (row.ours_seconds + row.warm_up_seconds)
        rows.append(
            {
                "Case": f"{row.case}, {row.precision}",
                "Speed-up": f"{row.speed:.2f}" + f" ({cold:.2f})" * (row.peer == "Avalanche"),
                "Against": row.peer,
                "Target": "" if pd.isna(row.target) else f"{row.target:g}, {verdict}",
                "Our time": _duration(row.ours_seconds),
                "Their time": _duration(row.peer_seconds),
            }
        )
    return pd.DataFrame(rows).set_index("Case")


def standing(timings: pd.DataFrame) -> str:
    """A paragraph on the timings of one device."""
    aimed, first = _judged(timings).dropna(subset="target"), timings.iloc[0]
    met = (aimed["speed"] >= aimed["target"]).sum()
    commit = first.get("commit")
    code = f"commit {commit[:7]}" if isinstance(commit, str) else "an unrecorded commit"
    sentences = [
        f"On {first['device']}, with torch {first['torch']} and at {code},",
        f"{met} of {len(aimed)} targets are met.",
        f"The longest compilation took {timings['warm_up_seconds'].max():.0f} s.",
    ]
    sentences += [
        f"Going to {row.case} from a tenth of that multiplies the peak memory "
        f"by {row.memory_growth:.2f}."
        for row in timings.dropna(subset="memory_growth").itertuples()
    ]
    return " ".join(sentences)


def headline(timings: pd.DataFrame) -> dict[str, str]:
    """The speed of each case that has a target, on the first device that ran it."""
    rows = timings.set_index(["case", "peer", "precision"])
    speeds = (rows["peer_seconds"] / rows["ours_seconds"]).groupby(level=[0, 1, 2]).first()
    small, floor, half = (speeds[case] for case in HEADLINES)
    rivals = speeds.xs("Avalanche", level="peer")
    return {
        "small": f"{small:.1f}",
        "floor": f"{floor:.0%}",
        "bfloat16": f"{half:.1f}",
        "avalanche": f"{rivals.min():.1f} to {rivals.max():.1f}",
    }
