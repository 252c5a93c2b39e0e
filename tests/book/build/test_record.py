"""The published record is whole and fair, and the book's sentences about it still hold."""

from pathlib import Path

import pytest

import wfcore as wf
from wfbook.build.record import planned, readme_with_results
from wfbook.claims import findings, paper, verified
from wfbook.claims.findings import CONTROLS, difference
from wfbook.speed import costs
from wfcore.experiments.catalogue import EXPERIMENTS
from wfcore.results.statistics import Interval
from wfcore.sweeps.arms import label
from wfcore.sweeps.settings import Settings

STEPS = {
    "setting1": [150 * 48_000 // 128] * 2,
    "setting2": [150 * 48_000 // 128] * 2,
    "setting1-ablations": [60 * 48_000 // 128] * 2,
    "setting3": [10 * 5000] * 2,
    "open": [15 * 48_000 // 128] * 2,
    "capacity": [50 * 500] * 2,
    "chaudhry": [17 * 5500] * 2,
    "split": [4 * 48_000 // 128, 4 * (48_000 // 128 + 5)],  # each task may end on a short batch
}
READINGS = [name + suffix for name in paper.SETTINGS for suffix in ("", "-as-written")]
THIRTY = ("adam", "sgd", "sgd-tuned", "friction")


@pytest.mark.parametrize("experiment", EXPERIMENTS.values(), ids=EXPERIMENTS)
def test_every_arm_is_published_as_defined_and_at_the_papers_scale(experiment):
    results, arms = wf.published(experiment.name), (*experiment.arms, *experiment.extra_arms)
    assert sorted(results.arms) == sorted(arm.name for arm in arms)
    assert results.diverged == ["pnn"] * (experiment.name == "chaudhry")  # as its chapter says
    full = experiment.source(len(results.protocol()["tasks"]), False)
    assert results.protocol()["data"] == full.checksums()
    least, most = STEPS.get(experiment.name) or STEPS[experiment.name.partition("-")[0]]
    for arm in arms:
        record = results.records[arm.name]
        seeds = 3 if arm.name.endswith("-matched") else experiment.paper["seeds"]
        seeds = 30 if experiment.name in READINGS and arm.name in THIRTY else seeds
        assert len(record["steps"]) == seeds
        finished = results.per_seed(arm.name).index
        assert len(finished) >= seeds - 1
        assert all(least <= record["steps"][seed] <= most for seed in finished)
        assert list(record["points"]) == [label(point) for point in arm.points() if point]
        on_a_ridge = (experiment.name, arm.name) == ("open-conv", "curvature-friction")
        assert record["at_edge"] == ["rate"] * on_a_ridge  # as its chapter says
        if len(record["points"]) > 1:
            assert len(record["points"]) == 6 * len(arm.grid)
            tuning = results.select(arm.name).tables["tuning"]
            scores = tuning.groupby("point")["accuracy"].apply(lambda a: a.mean(skipna=False))
            assert record["chosen"] == scores.idxmax()
            assert set(tuning["seed"]).isdisjoint(record["seeds"])
            along = results.select(arm.name).tables["grid"]
            control = experiment.name.endswith("-as-written") and arm.name == "sgd-tuned"
            grid_seeds = (
                0
                if control or arm in experiment.extra_arms
                else experiment.paper.get("grid_seeds", 0)
            )
            assert along["seed"].nunique() == grid_seeds


def test_the_readme_repeats_the_record():
    text = (Path(__file__).parents[3] / "README.md").read_text("utf-8")
    assert "| It forgets less than Adam |" in text
    assert readme_with_results(text) == text


def test_publishing_again_keeps_each_arms_precision_and_seeds():
    plans = planned("setting1", Settings(preset="paper", arms="friction, joint, hpbp"))
    found = [(plan.arms, plan.precision, plan.seeds, plan.grid_seeds) for plan in plans]
    assert found == [
        (("friction",), "bfloat16", 30, 3),
        (("joint",), "bfloat16", 10, None),
        (("hpbp",), "bfloat16", 10, 0),
    ]
    with pytest.raises(wf.InputError, match="would lose runs"):
        planned("setting1", Settings(preset="paper", arms="friction", seeds=10))


def test_a_check_counts_only_for_the_record_that_passed_it():
    results = wf.published("setting3")
    assert all("exact" in checks for checks in verified.passed(results).values())
    changed = results.with_records({"sgd": results.records["sgd"] | {"precision": "float32"}})
    assert verified.passed(changed) == {"sgd": {}}


def test_the_float32_check_differs_in_precision_alone_and_finds_no_difference():
    rounded, exact = wf.published("setting1"), wf.published("setting1-float32")
    for arm, record in exact.records.items():
        assert record["settings"] == rounded.records[arm]["settings"]
        assert (record["precision"], rounded.records[arm]["precision"]) == ("float32", "bfloat16")
        gaps = (rounded + exact.select(arm).rename({arm: "exact"})).paired(arm, "exact")
        assert ((gaps["low"] < 0) & (gaps["high"] > 0)).all()


def test_friction_beats_its_controls_in_setting_1_and_not_in_setting_2():
    first, second = map(wf.published, paper.SETTINGS)
    for pair in CONTROLS.items():
        assert min(difference(first, *pair, task).low for task in ("task 1", "task 2")) > 0
        assert difference(second, *pair).mean < 0
        assert (
            difference(second, *pair, "task 1").high < 0 < difference(second, *pair, "task 2").low
        )
    assert second.records["friction-tuned"]["settings"]["hyperparameters"]["mu"] == 0
    for results in (first, second):
        assert all(difference(results, "joint", arm).low > 4 for arm in CONTROLS)


@pytest.mark.parametrize("reading", ["", "-as-written"])
def test_tuned_sgd_comes_within_three_points_in_setting_1_and_wins_setting_2(reading):
    first, second = (
        difference(wf.published(name + reading), "friction", "sgd-tuned") for name in paper.SETTINGS
    )
    assert second.high < 0 < first.low < first.high < 3


def test_friction_learns_the_new_task_as_well_in_one_of_four_tests():
    tables = (paper.table(wf.published(name)) for name in READINGS)
    verdicts = [table.loc[paper.LEARNS_AS_WELL, "Verdict"][2:] for table in tables]
    assert verdicts == ["not reproduced"] * 3 + ["reproduced"]


def test_what_the_book_says_of_the_other_readings():
    for name in paper.SETTINGS:
        written, closest = wf.published(f"{name}-as-written"), wf.published(name)
        assert (
            difference(written, "friction", "sgd").low > difference(closest, "friction", "sgd").high
        )
        assert (
            Interval.of(paper.ours(written, "adam", 2, 1)).high < paper.numbers(name)["adam", 2, 1]
        )
    frozen = wf.published("setting1-adam-first").per_seed("friction").mean()
    assert frozen["forgetting"] < 3
    assert frozen["task 2"] < 20


def test_interpolation_at_the_papers_point_matches_a_line_drawn_by_hand():
    results = wf.published("setting1").select("sgd-tuned")
    for name in ("tuning", "grid"):
        table = results.tables[name]
        results.tables[name] = table[table["point"].isin(["rate=0.001", "rate=0.01"])]
    runs, _ = results.trade_off()
    slow, fast = runs.loc["sgd-tuned", "rate=0.001"], runs.loc["sgd-tuned", "rate=0.01"]
    share = (85.29 - slow["new"]) / (fast["new"] - slow["new"])
    expected = slow["old"] + share * (fast["old"] - slow["old"])
    shown = findings.at_the_papers_point(results).iloc[0, 0]
    assert shown == str(Interval.of(expected))


def test_what_the_book_says_of_setting_3():
    tuned, written = wf.published("setting3"), wf.published("setting3-as-written")
    level = difference(tuned, "friction", "sgd-tuned")
    assert level.low < 0 < level.high
    assert difference(tuned, "friction-tuned", "sgd-tuned").low > 0
    seconds = costs.load()["seconds"]
    assert seconds["ewc++"] == pytest.approx(seconds["friction-tuned"], rel=0.1)
    for arm, control in (("friction", "sgd"), ("friction-tuned", "sgd-tuned")):
        assert 4 / 3 < seconds[arm] / seconds[control] < 3 / 2
    assert difference(tuned, "ewc++", "friction-tuned").low > 0
    for arm in ("ewc", "agem", "pnn", "replay"):
        assert tuned.per_seed(arm)["average"].min() > 90
    for arm in written.arms:
        assert written.per_seed(arm)["average"].mean() < tuned.per_seed(arm)["average"].mean() - 3


def test_what_the_book_says_of_split_mnist():
    task, domain, classes = (wf.published(f"split-{form}") for form in ("task", "domain", "class"))
    assert all(task.per_seed(arm)["average"].mean() > 95 for arm in task.arms)
    assert difference(domain, "friction-tuned", "sgd-tuned").mean < 0
    assert difference(classes, "friction-tuned", "sgd-tuned").mean > 0
    for results in (domain, classes):
        assert difference(results, "friction-tuned", "sgd").low > 0
        assert (
            difference(results, "replay", "ewc").low
            > 0
            < difference(results, "ewc", "friction-tuned").low
        )


@pytest.mark.parametrize(("setting", "layers", "old_tasks"), [(1, 3, 1), (2, 3, 1), (3, 2, 9)])
def test_equal_replay_holds_the_bytes_of_curvature_friction(setting, layers, old_tasks):
    record = wf.published(f"setting{setting}").records["replay-equal"]
    matrices = 2 * 4 * (785**2 + layers * 257**2)  # S and G of each layer, in float32
    example = 784 + 8 + 8  # its pixels, label and task
    assert record["settings"]["hyperparameters"]["per_class"] == matrices // (
        old_tasks * 10 * example
    )


def test_equal_replay_holds_those_bytes_on_split_mnist_too():
    settings = wf.published("split-class").records["replay-equal"]["settings"]
    assert settings["hyperparameters"]["per_class"] == 2 * 4 * (785**2 + 2 * 401**2) // (8 * 800)


def test_what_the_book_says_of_pseudopatterns_at_image_scale():
    first, second, third = (wf.published(f"setting{n}") for n in (1, 2, 3))
    for arm in ("hpbp", "pseudorehearsal"):
        assert all(difference(two, arm, "sgd-tuned").high < 2 for two in (first, second))
        assert difference(third, arm, "sgd-tuned").low > 3
        assert first.per_seed(f"{arm}-matched")["task 1"].min() > 92


def test_what_the_book_says_of_curvature_friction():
    permuted, ablations = wf.published("setting3"), wf.published("setting1-ablations")
    assert 0 < difference(permuted, "pnn", "curvature-friction").mean < 0.5
    assert 0 < difference(permuted, "curvature-friction", "replay-equal").mean < 1
    classes = wf.published("split-class")
    assert difference(classes, "curvature-friction", "replay").mean > 0
    assert difference(classes, "replay-equal", "curvature-friction").low > 10
    assert difference(wf.published("open-conv"), "curvature-friction", "friction-tuned").low > 0
    assert difference(ablations, "uniform-noise", "sgd-tuned").mean < 0
    for arm in ("real-inputs", "one-gaussian", "100-patterns"):
        assert abs(difference(ablations, arm, "curvature-friction").mean) < 0.5
    assert difference(ablations, "diagonal", "sgd-tuned").mean > 5
    first, second = map(wf.published, paper.SETTINGS)
    assert all(
        0 < difference(two, "joint", "curvature-friction").mean < 1.5 for two in (first, second)
    )
    assert abs(difference(first, "curvature-friction", "pseudorehearsal-matched").mean) < 0.5
    assert abs(difference(first, "curvature-friction", "replay-equal").mean) < 0.3
    assert difference(second, "curvature-friction", "replay-equal").high < 0


def test_what_the_book_says_of_the_open_questions():
    gain = {
        name.removeprefix("open-"): difference(wf.published(name), "friction-tuned", "sgd-tuned")
        for name in EXPERIMENTS
        if name.startswith("open-")
    }
    assert sorted(gain, key=lambda name: -gain[name].mean)[:2] == ["conv", "decay"]
    assert all(gain[name].low < 0 < gain[name].high for name in ("batch-norm", "lstm"))
    forms = wf.published("open-g")
    assert all(difference(forms, arm, "friction-tuned").low <= 0 for arm in forms.arms[2:])
    for results in map(wf.published, ("capacity-64", "capacity-256")):
        assert all(results.per_seed(arm)["average"].mean() < 50 for arm in results.arms)
