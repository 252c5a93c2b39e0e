"""A run's name in the cache: a digest of everything that decides its result."""

import contextlib
import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import torch
from torch import nn

from wfcore.checks import InputError
from wfcore.methods import Method
from wfcore.sweeps.dry_run import dry_run
from wfcore.training import loop
from wfcore.training.fingerprint import fingerprint
from wfcore.training.isolation import isolated, seed_python
from wfcore.training.run import Optimizer, Run


def build(model: Callable[[], nn.Module], seed: int = 0) -> nn.Module:
    """One network, for inspection, with the caller's random state left alone."""
    with isolated("cpu"):
        torch.default_generator.manual_seed(seed)
        seed_python(seed)
        return model()


def built_digest(model: Callable[[], nn.Module]) -> str:
    """The layers that `model` builds, and the weights that no seed changes: pretrained ones."""
    network = build(model)
    a, b = network.state_dict(), build(model, 1).state_dict()
    tensors = {k: w for k, w in a.items() if torch.is_tensor(w) and not nn.parameter.is_lazy(w)}
    fixed = {name: w for name, w in tensors.items() if name in b and torch.equal(w, b[name])}
    layers = [(type(layer), layer.training) for layer in network.modules()]
    frozen = [name for name, w in network.named_parameters() if not w.requires_grad]
    return fingerprint([re.sub(r"0x\w+", "", repr(network)), layers, frozen, fixed])


def is_built_in(value: Any) -> bool:
    """For a method, or a function or class that builds a model: whether it is wfcore's alone."""
    parts = [type(value), *vars(value).values()] if isinstance(value, Method) else [value]
    homes = (
        getattr(getattr(part, "func", part), "__module__", "") for part in parts if callable(part)
    )
    return all(str(home).startswith("wfcore.") for home in homes)


class Keys:
    """Reads each piece of code once, so use it for one sweep only.

    Both methods raise NoFingerprintError if an edit could go unnoticed.
    """

    def __init__(self) -> None:
        self.digests: dict[object, str] = {}

    def _once(self, name: object, digest: Callable[[], str]) -> str:
        if name not in self.digests:
            self.digests[name] = digest()
        return self.digests[name]

    def code(self, run: Run) -> str:
        """What a worker must have in common with the process that asked for the run."""
        source, model, kind = type(run.protocol.tasks), run.protocol.model, type(run.method)
        shared = self._once(
            "shared", lambda: fingerprint([loop, source, model, built_digest(model)])
        )
        given = vars(run.method), run.first_optimizer.schedule, run.optimizer.schedule
        return fingerprint([shared, self._once(kind, lambda: fingerprint(kind)), given])

    def of(self, run: Run) -> str:
        protocol, code = run.protocol, self.code(run)
        data = list(protocol.tasks.checksums().values())[: len(protocol.epochs)]
        outside = [self._once("outside", lambda: _behaviour_of_model(run))]
        if not is_built_in(run.method):
            name = code, run.first_optimizer.name, run.optimizer.name
            outside.append(self._once(name, lambda: _behaviour(run)))
        schedule = protocol.epochs, protocol.batch_size, protocol.held_out, protocol.augmentation
        optimizers = [*run.first_optimizer, *run.optimizer]
        use = [*vars(run.execution).values(), run.seed, run.tested, run.kept]
        return fingerprint([code, outside, repr(data), schedule, optimizers, use])


def _behaviour(run: Run) -> str:
    return fingerprint(dict(dry_run(run).model.state_dict()))


def _behaviour_of_model(run: Run) -> str:
    first = replace(run, first_optimizer=Optimizer("sgd", 1)).plain_first_task()
    with contextlib.suppress(InputError):  # it may train only once a method has changed it
        return _behaviour(first)
    return ""
