import itertools

import pytest
from matplotlib.text import Text

from wfbook.charts import files, kinds


def lines(count):
    """They all end at nearly one height."""
    return [
        {"series": f"method {n}, with a long name", "x": x, "y": x * (1 + n / 1000)}
        for n in range(count)
        for x in (1, 2, 3)
    ]


@pytest.mark.parametrize("narrow", [False, True])
@pytest.mark.parametrize("kind", [kinds.curves, kinds.points])
def test_labels_stay_apart_and_inside_the_figure(kind, narrow):
    figure = kind(lines(4), "x", "y", "note").draw(narrow=narrow)
    figure.canvas.draw()
    boxes = [Text.get_window_extent(label) for label in figure.axes[0].texts]
    assert len(boxes) == 4
    assert not any(a.overlaps(b) for a, b in itertools.combinations(boxes, 2))
    assert all(figure.bbox.contains(*corner) for box in boxes for corner in box.corners())


def test_a_seventh_curve_is_refused():
    with pytest.raises(ValueError, match="at most 6"):
        kinds.curves(lines(7), "x", "y", "note")


def test_bars_are_sorted_by_the_first_panel_and_stack_on_a_phone(tmp_path):
    means = {("first", "a"): 1, ("first", "$b"): 2, ("second", "a"): 4, ("second", "$b"): 3}
    rows = [{"panel": panel, "series": name, "mean": m} for (panel, name), m in means.items()]
    chart = kinds.bars(rows, "note", "score")
    first, second = chart.draw(narrow=True).axes
    assert [bar.get_width() for bar in (*first.patches, *second.patches)] == [2, 1, 3, 4]
    assert first.get_position().y0 > second.get_position().y1
    files.save(chart, "bars", tmp_path)
    assert (tmp_path / "bars.csv").read_text().splitlines()[:2] == [
        "panel,series,score",
        "first,a,1",
    ]
