"""An ordinary PyTorch loop, which every path of the real one must agree with.

It shares only the seeds with wfcore. The friction curve is the formula as the paper prints it.
"""

import inspect

import torch
from torch.nn.functional import cross_entropy
from torch.optim import lr_scheduler

SCHEDULERS = {
    "constant": lambda optimizer, steps: lr_scheduler.ConstantLR(optimizer, 1),
    "cosine": lr_scheduler.CosineAnnealingLR,
    "linear": lambda optimizer, steps: lr_scheduler.LinearLR(optimizer, 1, 0, steps),
}


def printed_curve(w, mu):
    e = torch.exp(mu * w.double())
    return (4 * e / (1 + e) ** 2).to(w.dtype)


def naive_tasks(run):
    """Each task's index, training examples, and the rows of each of its batches."""
    tasks = run.protocol.tasks.load(run.seed)
    for index, (task, epochs) in enumerate(zip(tasks, run.protocol.epochs, strict=False)):
        split, order = (
            torch.Generator().manual_seed(run.seed_for(use, index)) for use in ("split", "order")
        )
        x, y = task.train
        kept = torch.randperm(len(y), generator=split)[: len(y) * 4 // 5]
        shuffles = [torch.randperm(len(kept), generator=order) for _ in range(epochs)]
        batches = [rows for each in shuffles for rows in each.split(run.protocol.batch_size)]
        yield index, (x[kept], y[kept]), batches


def naive_train(run, mu=0.0):
    torch.manual_seed(run.seed_for("weights"))
    model = run.protocol.model()
    for index, (x, y), batches in naive_tasks(run):
        name, rate, momentum, decay, schedule = run.optimizer if index else run.first_optimizer
        kind = {"sgd": torch.optim.SGD, "adam": torch.optim.Adam, "adamw": torch.optim.AdamW}[name]
        options = {"momentum": momentum} if momentum else {}
        optimizer = kind(model.parameters(), lr=rate, weight_decay=decay, **options)
        scheduler = SCHEDULERS[schedule](optimizer, len(batches))
        keywords = {"task": index} if "task" in inspect.signature(model.forward).parameters else {}
        torch.manual_seed(run.seed_for("dropout", index))
        for rows in batches:
            optimizer.zero_grad()
            cross_entropy(model(x[rows], **keywords), y[rows]).backward()
            before = [w.detach().clone() for w in model.parameters()]
            optimizer.step()
            scheduler.step()
            if index:
                for w, old in zip(model.parameters(), before, strict=True):
                    w.data = old + printed_curve(old, mu) * (w.data - old)
    return model.eval()
