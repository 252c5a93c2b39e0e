import json
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from toys import made_up
from wfcore import InputError, Results, verification
from wfcore.reporting import findings, metrics, store

A, B = [[90], [60, 80]], [[90], [70, 84]]


def test_metrics_of_a_matrix_worked_on_paper():
    results = made_up({"arm": [[[90], [94, 80], [60, 70, 98]]]})
    assert results.per_seed("arm").loc[0].to_dict() == pytest.approx(
        {"task 1": 60, "task 2": 70, "task 3": 98, "average": 76, "learning": 268 / 3}
        | {"backward transfer": (-30 - 10) / 2, "forgetting": (34 + 10) / 2}
    )


def test_pairing_is_by_seed_and_skips_what_diverged():
    results = made_up({"a": [A, None, B, A], "b": [[[90], [58, 80]], A, [[90], [66, 84]]]})
    row = results.paired("a", "b").loc["task 1"]
    assert row.tolist() == pytest.approx([3, 3 - 12.706, 3 + 12.706, 2], abs=1e-3)
    assert results.summary().loc[("a", "task 1"), "mean"] == pytest.approx(190 / 3)
    assert results.table().loc["a", "seeds"] == "3 (1 more diverged)"


def test_different_protocols_are_never_compared():
    mixed = made_up({"a": [A]}) + made_up({"b": [B]}, epochs=9)
    for compare in (lambda: mixed.paired("a", "b"), mixed.plot):
        with pytest.raises(InputError, match="different protocols, which differ in epochs"):
            compare()
    assert mixed.table()["protocol"].nunique() == 2


def test_arms_with_one_name_must_be_told_apart():
    first, second = made_up({"a": [A]}), made_up({"a": [B]})
    with pytest.raises(InputError, match="Both results have an arm named 'a'"):
        first + second
    assert (first + second.rename({"a": "b"})).paired("b", "a").loc["task 1", "difference"] == 10


def test_saving_some_arms_keeps_the_others(tmp_path):
    made_up({"a": [A], "b": [A]}).save(tmp_path)
    made_up({"a": [B], "c": [B]}).save(tmp_path)
    stored = Results.load(tmp_path)
    assert {arm: stored.per_seed(arm).loc[0, "task 1"] for arm in stored.arms} == {
        "a": 70,
        "b": 60,
        "c": 70,
    }


def test_saving_never_loses_other_runs_of_an_arm(tmp_path):
    stored = made_up({"a": [A, B]})
    stored.save(tmp_path)
    for other in (made_up({"a": [A, B]}, epochs=9), made_up({"a": [A]})):
        with pytest.raises(InputError, match="other runs of 'a'"):
            other.save(tmp_path)
    assert Results.load(tmp_path).records == stored.records


def test_names_stay_text_everywhere(tmp_path):
    names = ["<b>x</b>", "50%_a", "=1+1", "'quoted", "NA", "007", "$x^$", '_é, "y"']
    results = made_up({name: [A, B] for name in names})
    results.save(tmp_path)
    stored = Results.load(tmp_path)
    assert stored.arms == stored.accuracy["arm"].unique().tolist() == names
    assert "\n=" not in (tmp_path / "setting1.csv").read_text()
    assert "&lt;b&gt;x" in results._repr_html_()
    assert "<b>" not in results._repr_html_()
    assert r"50\%\_a & " in results.to_latex()
    assert results.plot()._repr_png_().startswith(b"\x89PNG")


def test_a_newer_format_or_a_damaged_table_is_named(tmp_path):
    made_up({"a": [A]}).save(tmp_path)
    (tmp_path / "setting1-grid.csv").write_text("something,else\n")
    with pytest.raises(InputError, match=r"setting1-grid\.csv cannot be read"):
        Results.load(tmp_path)
    (tmp_path / "setting1.json").write_text(json.dumps({"format": store.FORMAT + 1}))
    with pytest.raises(InputError, match="its format is 2"):
        Results.load(tmp_path)


def test_early_stopping_chooses_by_validation_alone():
    columns = ["epoch", "task", "validation", "test"]
    rows = [(1, 1, 90, 10), (1, 2, 70, 20), (2, 1, 60, 99), (2, 2, 90, 99)]
    curves = pd.DataFrame(rows, columns=columns).assign(seed=0, after_task=2, status="ok")
    assert metrics.stopped_early(curves).loc[0, ["epoch", "average"]].tolist() == [1, 15]


def test_the_steps_of_the_gain_add_up():
    olds = {"adam": 20, "sgd": 60, "sgd-tuned": 75, "friction": 72}
    results = made_up({arm: [[[90], [old, 80]]] for arm, old in olds.items()})
    assert findings.gain_in_steps(results)["old task"].tolist() == [
        "+40.0",
        "+15.0",
        "-3.0",
        "+52.0",
    ]
    assert "not clearly apart from Adam" in findings.answer(results)  # one seed has no interval


def test_reporting_never_imports_torch():
    code = (
        "import sys, wfcore.cli, wfcore.reporting.figures, wfcore.reporting.findings; "
        "wfcore.published('setting1').table(); assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_grid_point_with_one_diverged_seed_is_not_on_the_curve():
    rows = [
        {"point": point, "seed": seed, "task": task, "accuracy": 50.0}
        | {"arm": "a", "status": "diverged" if (point, seed) == ("wild", 1) else "ok"}
        for point in ("calm", "wild")
        for seed in (0, 1)
        for task in (1, 2)
    ]
    curve = metrics.old_against_new(store.frame("tuning", rows))
    assert curve.index.unique("point").tolist() == ["calm"]


def test_results_stored_in_format_1_open_whole():
    """These files are never regenerated: they stand for what users have stored."""
    folder = Path(__file__).with_name("format1")
    results = Results.load(folder)
    assert results.arms == ["sgd", "friction"]
    assert verification.altered(results) == []
    for name in ("curves", "weights"):
        lines = (folder / f"setting1-float32-{name}.csv").read_bytes().splitlines()
        assert len(results.tables[name]) == len(lines) - 1 > 0
    assert results.paired("friction", "sgd").loc["average", "seeds"] == 3


def test_the_summary_as_csv_keeps_a_formula_as_text(tmp_path):
    made_up({"=1+1": [[[90], [50, 80]]]}).to_csv(tmp_path / "table.csv")
    assert "\n'=1+1,average,65.0," in (tmp_path / "table.csv").read_text("utf-8")
