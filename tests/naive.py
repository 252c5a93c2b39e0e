"""An ordinary PyTorch loop, which every path of the real one must agree with.

It shares only the seeds with wfcore. The friction curve is the formula as the paper prints it.
"""

import torch
from torch.nn.functional import cross_entropy


def printed_curve(w, mu):
    e = torch.exp(mu * w.double())
    return (4 * e / (1 + e) ** 2).to(w.dtype)


def shuffled(run, purpose, task):
    return torch.Generator().manual_seed(run.seed_for(purpose, task))


def naive_train(run, mu=0.0, penalty=None, after_backward=None, after_task=None):
    """The trained model. `penalty(model, task)` and the other two callbacks stand for a method."""
    torch.manual_seed(run.seed_for("weights"))
    model = run.protocol.model()
    tasks = run.protocol.tasks.load(run.seed)
    for index, (task, epochs) in enumerate(zip(tasks, run.protocol.epochs, strict=False)):
        x, y = task.train
        x = x / 255 if x.dtype == torch.uint8 else x
        kept = torch.randperm(len(y), generator=shuffled(run, "split", index))[: len(y) * 4 // 5]
        x, y = x[kept], y[kept]
        name, rate = run.optimizer if index else run.first_optimizer
        optimizer = {"sgd": torch.optim.SGD, "adam": torch.optim.Adam}[name](
            model.parameters(), lr=rate
        )
        order = shuffled(run, "order", index)
        torch.manual_seed(run.seed_for("dropout", index))
        for _ in range(epochs):
            for rows in torch.randperm(len(y), generator=order).split(run.protocol.batch_size):
                optimizer.zero_grad()
                loss = cross_entropy(model(x[rows]), y[rows])
                (loss + (penalty(model, index) if penalty else 0)).backward()
                if after_backward:
                    after_backward(model, index)
                before = [w.detach().clone() for w in model.parameters()]
                optimizer.step()
                if index:
                    for w, old in zip(model.parameters(), before, strict=True):
                        w.data = old + printed_curve(old, mu) * (w.data - old)
        if after_task:
            after_task(model, x, y)
    return model.eval()
