from wfbook.theory.typesetting import pieces


def test_a_formula_breaks_only_outside_its_brackets():
    parts = [
        r"- a_{t+1}",
        r"+ \lVert b - c \rVert^2",
        r"\le - \left(d + e\right)",
        r"- \frac{f-g}{2}",
    ]
    assert list(pieces(" ".join(parts))) == parts
