"""What the chapters call the conditions and measures that the stored studies name briefly."""

import re

# The first pattern that matches the whole of a name gives its wording.
CONDITIONS = {
    "plain": "Plain backpropagation",
    "baseline": "No change",
    "ones": "Sums with 1",
    "twos": "Sums with 2",
    "A-B": "First list",
    "A-C": "Second list",
    "sequential": "One at a time",
    r"(\d+) hidden": r"\1 hidden units",
    r"rate (.*)": r"Learning rate \1",
    "overtraining": "Overtrain the first list",
    "freezing": "Freeze its weights",
    "local codes": "One unit for each item",
    r"(.*), (logistic|tanh)": r"\1 inputs, \2 units",
    "sharpening 1": "1 unit sharpened",
    r"sharpening (\d)": r"\1 units sharpened",
    r"novelty, (.*)": r"Novelty rule, \1",
    r"(copying|pairs), plain": r"\1, from scratch",
    r"(recent|random|sweep)": r"\1 rehearsal",
    r"(random|sweep) pseudo, (\d+)": r"\1 rehearsal, \2 pseudopatterns",
    r"(\d+) patterns, (.*)": r"\1 pseudopatterns, \2",
    "no reverberation": "Plain noise",
    "5 reverberations": "Reverberated noise",
    "a tuned rate": "Tuned backpropagation",
    "input coding": "Best input code",
    "sharpening": "Node sharpening",
    "pseudo-recurrent": "Pseudo-recurrent network",
    "reverberating": "Reverberating networks",
    "its quadratic": "Quadratic approximation",
}
MEASURES = {
    "best match": "Correct (%)",
    "right side": "Every output on the correct side of 0.5 (%)",
    "one too many": "Answer too high by 1 (%)",
    "goodness": "Recall score",
    "d'": "Discrimination, d'",
    "old items": "Recall score, old items",
    "new items": "Recall score, new items",
    "lures": "Recall score, unstudied items",
    "old items in the second network": "Recall score in the second network",
    "gain over plain": "Gain in recall score",
    "recognised": "Old items correct (%)",
    "overlap": "Hidden overlap",
    "input cosine": "Input overlap",
    "epochs": "Epochs to learn",
    "mastered": "Learned within the limit (%)",
    "old set mastered": "Old set learned within the limit (%)",
    "to relearn": "Epochs to relearn",
    "before study": "First list before study (%)",
    "after the second list": "First list at the end (%)",
    "old error": "Error on the old set",
    "new error": "Error on the new set",
    "minus plain": "Change from plain training",
    "held-out right": "Held-out patterns correct (%)",
}
# The tuned parameter of each remedy on the common task.
CHOICES = {
    r"rate (\S+)": r"learning rate \1",
    r"code (\S+)": r"\1",
    r"units (\d+)": r"\1 units",
    r"share (\S+)": r"with \1 of the output subtracted",
    r"items (\d+)": r"\1 items",
    r"others (\d+)": r"\1 mixed in",
    r"patterns (\d+)": r"\1 mixed in",
    r"mu (\S+)": r"μ = \1",
}


def _capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def condition(name: str) -> str:
    matches = ((re.fullmatch(pattern, name), words) for pattern, words in CONDITIONS.items())
    return _capitalised(next((found.expand(words) for found, words in matches if found), name))


def measure(name: str) -> str:
    return _capitalised(MEASURES.get(name, name))


def choice(name: str) -> str:
    name, edge, _ = name.partition(" (at the grid's edge)")
    for pattern, words in CHOICES.items():
        if found := re.fullmatch(pattern, name):
            return found.expand(words) + "*" * bool(edge)
    return name
