import pytest
import torch

from wfcore import InputError
from wfcore.pseudopatterns import KINDS, noise


def seeded(seed=0):
    return torch.Generator().manual_seed(seed)


def correlated():
    values = torch.randn(4000, 3, generator=seeded()) @ torch.tensor(
        [[1.0, 2, 0], [0, 1, 1], [0, 0, 1]]
    )
    return torch.cat([values + 1, torch.full((4000, 1), 0.5)], 1).view(-1, 2, 2)  # one is constant


@pytest.mark.parametrize("kind", KINDS)
def test_a_generator_alone_fixes_a_sample(kind):
    source = noise(kind.upper(), correlated())
    first, again, other = (source.sample(9, seeded(seed)) for seed in (1, 1, 2))
    assert first.shape == (9, 2, 2)
    assert torch.equal(first, again)
    assert not torch.equal(first, other)


@pytest.mark.parametrize(("kind", "variance"), [("uniform", 1 / 12), ("bits", 1 / 4)])
def test_plain_noise_takes_only_a_shape_from_the_data(kind, variance):
    sample, other = (
        noise(kind, x).sample(5000, seeded()) for x in (correlated(), torch.zeros(1, 2, 2))
    )
    assert torch.equal(sample, other)
    assert (sample.mean(), sample.var()) == pytest.approx((0.5, variance), abs=0.01)


def test_matched_noise_has_the_moments_and_the_range_of_the_inputs():
    inputs = correlated()
    sample = noise("moment-matched", inputs).sample(100_000, seeded(1))
    torch.testing.assert_close(sample.mean(0), inputs.mean(0), atol=0.03, rtol=0)
    covariances = (values.flatten(1).T.cov() for values in (sample, inputs))
    torch.testing.assert_close(*covariances, atol=0.1, rtol=0)
    assert sample.aminmax() == inputs.aminmax()


def test_class_matched_noise_stays_with_each_class_in_its_share():
    labels = torch.tensor([7] * 300 + [2] * 100)
    inputs = torch.randn(400, 2, generator=seeded()) + 10 * labels[:, None]
    sample = noise("class-matched", inputs, labels).sample(4000, seeded())
    near = [((sample - centre).abs() < 5).all(1).float() for centre in (70, 20)]
    assert (sum(near) == 1).all()
    assert near[0][:2000].mean() == pytest.approx(0.75, abs=0.03)
    with pytest.raises(InputError, match="each of the 400"):
        noise("class-matched", inputs, labels[1:])


def test_real_inputs_all_come_once_before_any_comes_twice():
    sample = noise("real", torch.arange(5.0)[:, None]).sample(7, seeded()).flatten()
    assert sorted(sample[:5].tolist()) == [0, 1, 2, 3, 4]


@pytest.mark.parametrize(
    ("kind", "inputs", "message"),
    [
        ("moment", torch.ones(2, 2), "Did you mean 'moment-matched'"),
        ("uniform", torch.ones(2, 2, dtype=torch.uint8), "floating-point"),
        ("moment-matched", torch.ones(2, 3, 64, 64), "at most 8,192"),
    ],
)
def test_what_cannot_be_drawn_is_refused(kind, inputs, message):
    with pytest.raises(InputError, match=message):
        noise(kind, inputs)
