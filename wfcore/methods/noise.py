"""The choice of noise, which the methods that use pseudopatterns share."""

import torch

from wfcore import pseudopatterns
from wfcore.checks import choice, count
from wfcore.methods.base import Method, Stage, with_values


class PseudopatternMethod(Method):
    """Draws `patterns` pseudopatterns at a task's end, from the kind of noise named by `noise`."""

    noise: str = "uniform"
    patterns: int = 10_000

    def __post_init__(self) -> None:
        object.__setattr__(self, "noise", choice("noise", self.noise, pseudopatterns.KINDS))
        patterns = count("patterns", self.patterns, pseudopatterns.MAX_PATTERNS)
        object.__setattr__(self, "patterns", patterns)

    def _for_dry_run(self) -> Method:
        return with_values(self, {"patterns": min(self.patterns, 16)})

    def source(self, stage: Stage) -> pseudopatterns.Noise:
        """Noise for the task that has ended, from at most `patterns` of its inputs."""
        rows = torch.randperm(len(stage.examples), generator=stage.generator)[: self.patterns]
        return pseudopatterns.noise(self.noise, *stage.examples.take(rows))
