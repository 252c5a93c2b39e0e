"""One run while it trains: its model, data, state and record."""

import copy
import math
from typing import Any

import torch
from torch import Tensor

from wfcore import modes
from wfcore.checks import InputError
from wfcore.internals import tree_map
from wfcore.methods import Method, Plain, Stage, Tensors
from wfcore.methods.base import hyperparameters
from wfcore.models import copied, task_keywords, ties
from wfcore.tasks import Examples
from wfcore.training import measure, optimizers
from wfcore.training.isolation import seed_python
from wfcore.training.run import Outcome, Run
from wfcore.training.step import AUGMENTED, SCHEDULED, Carry, Recipe

Splits = list[dict[str, Examples]]


def split_tasks(run: Run, moved: dict[int, Tensor] | None = None) -> Splits:
    """Each task's train, validation and test examples, on the run's device.

    Runs that are given the same dict `moved` share one copy of the data there.
    """
    splits, moved = [], {} if moved is None else moved
    tasks = run.protocol.tasks.load(run.seed)[: len(run.protocol.epochs)]
    for index, task in enumerate(tasks):
        size = run.protocol.training_size(len(task.train))
        train, validation = task.train.hold_out(size, _generator(run, "split", index))
        parts = {"train": train, "validation": validation}
        if run.tested:
            parts["test"] = task.test
        splits.append({name: part.to(run.execution.device, moved) for name, part in parts.items()})
    return splits


def _generator(run: Run, purpose: str, task: int) -> torch.Generator:
    return torch.Generator().manual_seed(run.seed_for(purpose, task))


class Learner:
    """Calls a method's hooks at the boundaries of tasks, and measures its model."""

    stage: Stage

    def __init__(self, run: Run, splits: Splits, start: Outcome | None) -> None:
        self.run, self.splits = run, splits
        self.seed_globally("weights", 0)
        self.model = run.protocol.new_model().to(run.execution.device).eval()
        if any(map(torch.nn.parameter.is_lazy, self.model.parameters())):
            with torch.no_grad():
                inputs = splits[0]["train"].take(torch.arange(1)).inputs
                self.model(inputs, **task_keywords(self.model, 0))
        self.state: Any = {}
        self.outcome = Outcome()
        if start is not None:
            self.outcome = copy.deepcopy(start)
            self.model.load_state_dict(self.outcome.weights)
            self.outcome.weights = {}

    def seed_globally(self, purpose: str, task: int) -> None:
        """Layers initialise themselves, and draw dropout masks, from torch's global generators."""
        seed = self.run.seed_for(purpose, task)
        torch.default_generator.manual_seed(seed)
        seed_python(seed)
        if self.run.execution.device != "cpu":
            torch.cuda.manual_seed(seed)

    def method_in(self, task: int) -> Method:
        return self.run.method if task > 0 or self.run.method.acts_on_first_task else Plain()

    def _stage(self, task: int, purpose: str) -> Stage:
        self.seed_globally(f"global {purpose}", task)
        *earlier, examples = (split["train"] for split in self.splits[: task + 1])
        return Stage(
            task=task,
            model=self.model,
            examples=examples,
            earlier=tuple(earlier),
            state=self.state,
            generator=_generator(self.run, purpose, task),
            batch_size=self.run.protocol.batch_size,
            new_model=self.run.protocol.new_model,
            optimizer=self.run.optimizer_in(task).name,
            epochs=self.run.protocol.epochs[task],
            method=self.run.method,
            weight_decay=self.run.optimizer_in(task).weight_decay,
        )

    def end_task(self, task: int) -> Any:
        """What the method carries out of this task."""
        with modes.lent(self.model):
            return self.run.method.end_task(self._stage(task, "end"))

    def begin_task(self, task: int) -> tuple[Recipe, Carry]:
        """Let the method consolidate the last task and set up this one."""
        if task > 0:
            self.state = self.end_task(task - 1)
        method, device = self.method_in(task), self.run.execution.device
        with modes.lent(self.model):
            self.stage = method.begin_task(self._stage(task, "begin"))
        if not isinstance(self.stage.examples, Examples):
            self.stage = self.stage._replace(examples=Examples(*self.stage.examples).to(device))
        self.model = modes.remember(self.stage.model).to(device)
        self.order = _generator(self.run, "order", task)
        optimizer = self.run.optimizer_in(task)
        parameters = dict(self.model.named_parameters())
        weights = {name: w.detach() for name, w in parameters.items() if w.requires_grad}
        floats = {k: v for k, v in hyperparameters(method).items() if isinstance(v, float)}
        options = {k: v for k, v in optimizer.chosen().items() if k in ("momentum", "weight_decay")}
        state = {} if self.stage.state is None else self.stage.state
        carry = Carry(
            weights=weights,
            frozen={name: w.detach() for name, w in parameters.items() if not w.requires_grad},
            buffers=dict(self.model.named_buffers()),
            previous={name: w.clone() for name, w in weights.items()},
            previous_buffers={name: b.clone() for name, b in self.model.named_buffers()},
            # Copied, so that state which aliases the model's weights does not move with them.
            state=tree_map(
                lambda leaf: torch.as_tensor(leaf).detach().to(device, copy=True), state
            ),
            rate=torch.tensor(optimizer.rate, device=device),
            hyperparameters={k: torch.tensor(v, device=device) for k, v in floats.items()},
            options={k: torch.tensor(v, device=device) for k, v in options.items()},
        )
        self.adopt(carry)
        bfloat16 = self.run.execution.precision == "bfloat16"
        wants_task = bool(task_keywords(self.model, task))
        evaluator, tied = copied(self.model, sharing=True).eval(), ties(self.model)
        fixed = optimizer.name, task, wants_task, bfloat16, tied, self.run.protocol.augmentation
        return Recipe(self.model, evaluator, method, *fixed), carry

    def adopt(self, carry: Carry) -> None:
        """Make the model and state views of `carry`, so that they follow each step."""
        tensors = {**carry.weights, **carry.frozen, **carry.buffers}
        for name, tensor in (*self.model.named_parameters(), *self.model.named_buffers()):
            tensor.data = tensors[name]
        self.carry, self.state = carry, carry.state
        self.stage = self.stage._replace(model=self.model, state=carry.state)

    def plan_epoch(self) -> tuple[Tensor, Tensors]:
        """The rows to visit and the method's draws. A method's extra examples add no steps."""
        task = self.stage.task
        rows = torch.randperm(len(self.stage.examples.labels), generator=self.order)
        rows = rows[: len(self.splits[task]["train"].labels)]
        size, layers = self.run.protocol.batch_size, modes.normalisation_layers(self.model).values()
        if len(rows) > size and len(rows) % size == 1 and any(map(modes.trains, layers)):
            rows = rows[:-1]  # batch norm cannot train on a batch of one
        steps = math.ceil(len(rows) / size)
        seed_python(self.run.seed_for(f"epoch {self.stage.epoch}", task))
        with modes.lent(self.model):
            draws = self.method_in(task).draw(self.stage, steps)
        for name, rows_drawn in draws.items():
            if not isinstance(rows_drawn, Tensor) or not rows_drawn.ndim or len(rows_drawn) < steps:
                raise InputError(f"draw must give {name!r} as one tensor with {steps:,} rows.")
        draws = draws | self._own_draws(steps)
        self.stage = self.stage._replace(epoch=self.stage.epoch + 1)
        if not self.outcome.diverged:
            self.outcome.steps += steps
        return rows, draws

    def _own_draws(self, steps: int) -> Tensors:
        stage, draws = self.stage, {}
        if (schedule := self.run.optimizer_in(stage.task).schedule) != "constant":
            span = stage.epoch * steps, steps, stage.epochs * steps
            draws[SCHEDULED] = optimizers.multiples(schedule, *span)
        if (augmentation := self.run.protocol.augmentation) is not None:
            generator = _generator(self.run, f"augmentation {stage.epoch}", stage.task)
            draws[AUGMENTED] = augmentation.draw(steps, stage.batch_size, generator)
        return draws

    def evaluate(self, epoch: int) -> None:
        """Record the accuracy on every task so far, unless the run has diverged."""
        self.adopt(self.carry)  # cuDNN moves a recurrent layer's weights whenever it is called
        self.model.eval()
        current, bfloat16 = self.stage.task, self.run.execution.precision == "bfloat16"
        finite = all(w.isfinite().all() for w in self.carry.weights.values())
        last = (current + 1, epoch) == (len(self.splits), self.run.protocol.epochs[-1])
        rows = []
        for task, split in enumerate(self.splits[: current + 1] if self.run.tested or last else ()):
            scores = {
                name: measure.accuracy(
                    self.model, part, task_keywords(self.model, task), bfloat16=bfloat16
                )
                for name, part in split.items()
                if name != "train"
            }
            finite = finite and not any(map(math.isnan, scores.values()))
            rows.append({"after_task": current + 1, "epoch": epoch, "task": task + 1, **scores})
        self.outcome.diverged |= not finite
        if not self.outcome.diverged:
            self.outcome.accuracy += rows

    def finish_task(self, path: str, seconds: float) -> None:
        self.outcome.paths.append(path)
        self.outcome.seconds += seconds
        if self.stage.task > 0 and not self.outcome.diverged:
            rows = measure.movement(self.carry.previous, self.carry.weights)
            self.outcome.movement += [{"task": self.stage.task + 1, **row} for row in rows]
