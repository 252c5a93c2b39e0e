"""Finished runs on disk, one safetensors file each, keyed by settings, data and code."""

import json

import safetensors.torch
import torch

from wfcore.experiments.fingerprint import CODE, fingerprint
from wfcore.folders import cache_folder, write_atomically
from wfcore.training.run import Outcome, Run


def key(run: Run) -> str:
    """The run's name in the cache. Raises NoFingerprintError if an edit could go unnoticed."""
    protocol = run.protocol
    data = list(protocol.tasks.checksums().values())[: len(protocol.epochs)]
    return fingerprint(
        [
            (CODE, str(torch.__version__), data),
            (protocol.model, protocol.epochs, protocol.batch_size, protocol.held_out),
            (run.execution, run.method),
            (run.first_optimizer, run.optimizer, run.seed, run.tested, run.kept),
        ]
    )


def load(name: str, *, weights: bool = False) -> Outcome | None:
    """A finished run, or None if it is absent or damaged and so must be trained."""
    try:
        with safetensors.safe_open(cache_folder() / f"{name}.safetensors", "pt") as file:
            outcome = Outcome(**json.loads(file.metadata()["outcome"]))
            if weights:
                outcome.weights = {k: file.get_tensor(k).clone() for k in file.keys()}  # noqa: SIM118
            return outcome
    except (FileNotFoundError, safetensors.SafetensorError, json.JSONDecodeError):
        return None


def store(name: str, outcome: Outcome) -> None:
    """Write a run so that readers see all of it or none of it."""
    record = {field: value for field, value in vars(outcome).items() if field != "weights"}
    content = safetensors.torch.save(outcome.weights, {"outcome": json.dumps(record)})
    write_atomically({cache_folder() / f"{name}.safetensors": content})
