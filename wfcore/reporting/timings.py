"""The benchmark's stored figures, beside their targets."""

from pathlib import Path

import pandas as pd

from wfcore.folders import write_atomically

TARGETS = {
    ("friction step, batch 10", "plain loop", "float32"): 2.0,
    ("friction step, batch 128", "matrix products alone", "float32"): 0.85,
    ("friction step, batch 128", "plain loop", "bfloat16"): 3.0,
}


def load(folder: Path) -> pd.DataFrame:
    return pd.read_csv(folder / "benchmark.csv")


def save(timings: pd.DataFrame, folder: Path) -> None:
    """Replace this device's rows, and keep those of other devices."""
    if (folder / "benchmark.csv").exists():
        old = load(folder)
        timings = pd.concat([old[~old["device"].isin(timings["device"])], timings])
    text = timings.to_csv(index=False, float_format="%.4g", lineterminator="\n")
    write_atomically({folder / "benchmark.csv": text.encode()})


def table(timings: pd.DataFrame) -> pd.DataFrame:
    rows = []
    for row in timings.itertuples():
        speed = row.peer_seconds / row.ours_seconds
        target = TARGETS.get((row.case, row.peer, row.precision))
        rows.append(
            {
                "case": f"{row.case}, {row.precision}",
                "against": row.peer,
                "ours (ms)": f"{1000 * row.ours_seconds:.3f}",
                "theirs (ms)": f"{1000 * row.peer_seconds:.3f}",
                "speed": f"{speed:.2f}x",
                "target": f"{target:g}x, {'met' if speed >= target else 'missed'}"
                if target
                else "",
            }
        )
    return pd.DataFrame(rows).set_index("case")


def headline(timings: pd.DataFrame) -> dict[str, str]:
    """The speed of each case that has a target, on the first device that ran it."""
    rows = timings.set_index(["case", "peer", "precision"])
    speeds = (rows["peer_seconds"] / rows["ours_seconds"]).groupby(level=[0, 1, 2]).first()
    small, floor, half = (speeds[case] for case in TARGETS)
    return {"small": f"{small:.1f}", "floor": f"{floor:.0%}", "bfloat16": f"{half:.1f}"}
