"""What a run's accuracy matrix says. Every function leaves diverged runs out."""

import pandas as pd


def finished(table: pd.DataFrame) -> pd.DataFrame:
    return table[table["status"] == "ok"]


def finished_points(table: pd.DataFrame) -> pd.DataFrame:
    """The rows of the grid points at which no seed diverged."""
    return table[(table["status"] == "ok").groupby([table["arm"], table["point"]]).transform("all")]


def per_seed(accuracy: pd.DataFrame) -> pd.DataFrame:
    """One arm's metrics, with a row for each seed.

    "task N" is the accuracy at the end and "average" their mean. "learning" is the mean accuracy
    on each task when just learned. Over all tasks but the last, "backward transfer" is the mean of
    final minus just learned, and "forgetting" the mean of best earlier minus final.
    """
    rows = {}
    for seed, run in finished(accuracy).groupby("seed"):
        matrix = run.pivot(index="after_task", columns="task", values="accuracy")
        final, learned = matrix.iloc[-1], pd.Series(matrix.to_numpy().diagonal(), matrix.columns)
        rows[seed] = {
            **{f"task {task}": value for task, value in final.items()},
            "average": final.mean(),
            "learning": learned.mean(),
        }
        if len(final) > 1:
            rows[seed]["backward transfer"] = (final - learned).iloc[:-1].mean()
            rows[seed]["forgetting"] = (matrix.iloc[:-1].max() - final).iloc[:-1].mean()
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("seed")


def averages_so_far(accuracy: pd.DataFrame) -> pd.DataFrame:
    """One arm's mean over the tasks so far: a row for each seed, a column after each task."""
    return finished(accuracy).groupby(["seed", "after_task"])["accuracy"].mean().unstack()


def stopped_early(curves: pd.DataFrame) -> pd.DataFrame:
    """One arm's test accuracy, had each seed ended its last task where validation was best."""
    rows = {}
    last = finished(curves[curves["after_task"] == curves["after_task"].max()])
    for seed, run in last.groupby("seed"):
        epoch = run.groupby("epoch")["validation"].mean().idxmax()
        test = run[run["epoch"] == epoch].set_index("task")["test"]
        rows[seed] = {
            **{f"task {task}": value for task, value in test.items()},
            "average": test.mean(),
            "epoch": epoch,
        }
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("seed")


def old_against_new(points: pd.DataFrame) -> pd.DataFrame:
    """From a tuning or grid table: the mean over earlier tasks, and the last task, for each run."""
    runs = finished_points(points).pivot(
        index=["arm", "point", "seed"], columns="task", values="accuracy"
    )
    return pd.DataFrame({"old": runs.iloc[:, :-1].mean(axis=1), "new": runs.iloc[:, -1]})
