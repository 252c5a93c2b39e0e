"""The cost of a run, against counts made by hand."""

import torch

from runs import ADAM, make
from wfbook.speed import measuring as costs
from wfcore.methods import AGEM, EWC, Plain

WEIGHTS = 4 * (7 * 8 + 9 * 3)  # bytes of the toy network


def test_the_peak_counts_what_is_alive_at_one_time():
    def work():
        first = torch.empty(1000)
        torch.empty(500)  # freed at once
        second = torch.empty(250)
        del first, second

    assert costs._allocated_at_most(work) == 4 * 1500


def test_kept_and_peak_bytes():
    plain, adam, ewc, agem = map(
        costs.measure, (make(Plain()), make(Plain(), optimizer=ADAM), make(EWC()), make(AGEM(2)))
    )
    assert plain["kept_bytes"] == adam["kept_bytes"] == WEIGHTS
    assert ewc["kept_bytes"] == 3 * WEIGHTS
    assert agem["kept_bytes"] == WEIGHTS + 2 * 3 * 2 * (6 * 4 + 8 + 8)  # inputs, label and task
    assert plain["peak_bytes"] > 2 * WEIGHTS
    assert min(adam["peak_bytes"], ewc["peak_bytes"]) >= plain["peak_bytes"] + 2 * WEIGHTS
