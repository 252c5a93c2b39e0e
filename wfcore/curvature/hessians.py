"""The Hessian of the pseudopattern error (French and Chater 2002), in four forms.

The error is E(w) = (1 / 2M) sum over M inputs of |y(x; w) - y(x; w0)|^2. Every residual is zero at
w0, so its Hessian there is exactly the mean of J^T J, where J is one input's Jacobian dy / dw.
"""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.func import vjp

from wfcore.checks import InputError, choice
from wfcore.curvature import moments, squares
from wfcore.curvature.activations import Tensors, activations, each_output, names_in
from wfcore.models import call, copied, require_shared
from wfcore.modes import evaluating

MAX_FULL = 10_000


@dataclass(frozen=True)
class Hessian:
    centre: Tensors
    """w0: the trainable weights, by name, at which it was taken."""
    values: Any
    """The tensors that this form keeps."""

    def times(self, vector: Tensors) -> Tensors:
        """H v, for a v shaped like the weights."""
        raise NotImplementedError

    def penalty(self, weights: nn.Module | Tensors) -> Tensor:
        """(1 / 2) (w - w0)^T H (w - w0), which can be added to a loss and differentiated."""
        named = dict(weights.named_parameters()) if isinstance(weights, nn.Module) else weights
        away = {name: named[name] - w for name, w in self.centre.items()}
        return torch.stack([(away[k] * v).sum() for k, v in self.times(away).items()]).sum() / 2


class Full(Hessian):
    """`values` is the matrix, over the flattened weights in the order of `centre`."""

    def times(self, vector: Tensors) -> Tensors:
        product = torch.cat([vector[name].flatten() for name in self.centre]) @ self.values
        parts = product.split([w.numel() for w in self.centre.values()])
        return {k: part.view_as(w) for (k, w), part in zip(self.centre.items(), parts, strict=True)}


@dataclass(frozen=True)
class HessianVectorProducts(Hessian):
    """`values` is the inputs. Each product passes them through a copy of the model."""

    model: nn.Module
    keywords: dict[str, Any]

    def times(self, vector: Tensors) -> Tensors:
        def outputs(weights: Tensors) -> Any:
            with evaluating(self.model):
                return call(self.model, weights, self.values, self.keywords)

        y, transposed = vjp(outputs, self.centre)[:2]
        # Transposing J^T gives J, also for the layers that have no forward-mode derivative.
        (change,) = vjp(transposed, torch.zeros_like(y))[1](({k: vector[k] for k in self.centre},))
        product: Tensors = transposed(change / len(self.values))[0]
        return product


class Diagonal(Hessian):
    """`values` is the diagonal, shaped like the weights."""

    def times(self, vector: Tensors) -> Tensors:
        return {name: diagonal * vector[name] for name, diagonal in self.values.items()}


class Kronecker(Hessian):
    """A block for each linear layer, as in K-FAC (Martens and Grosse 2015); elsewhere the diagonal.

    `values` holds "inputs" and "outputs", the two factors by layer, and "diagonal".
    """

    def times(self, vector: Tensors) -> Tensors:
        product = Diagonal(self.centre, self.values["diagonal"]).times(vector)
        for layer, inputs in self.values["inputs"].items():
            weight, bias = names_in(layer)
            columns = (
                [vector[weight], vector[bias][:, None]] if bias in self.centre else [vector[weight]]
            )
            block = self.values["outputs"][layer] @ torch.cat(columns, 1) @ inputs
            product[weight] = block[:, : vector[weight].shape[1]]
            if bias in self.centre:
                product[bias] = block[:, -1]
        return product


def hessian(model: nn.Module, inputs: Tensor, form: str = "full", **keywords: Any) -> Hessian:
    """The Hessian at the model's present weights, in evaluation mode. The model is not changed.

    Args:
        inputs: pseudopatterns' inputs, as `wfcore.pseudopatterns` draws them.
        form: "full" or "products", which are exact, or "diagonal" or "kronecker".
        **keywords: passed to the model.

    >>> import torch, wfcore as wf
    >>> line = torch.nn.Linear(1, 1)
    >>> wf.curvature.hessian(line, torch.tensor([[1.0], [3.0]])).values
    tensor([[5., 2.],
            [2., 1.]])
    """
    form = choice("form", form, ("full", "products", "diagonal", "kronecker"))
    centre = {k: w.detach().clone() for k, w in model.named_parameters() if w.requires_grad}
    if not centre or not len(inputs):
        raise InputError("A Hessian needs one input or more, and a trainable weight.")
    if form == "products":
        twin = copied(model).eval().requires_grad_(False)
        return HessianVectorProducts(centre, inputs.detach().clone(), twin, keywords)
    require_shared(keywords, inputs)
    with evaluating(model):
        if form == "full":
            return Full(centre, _matrix(model, centre, inputs, keywords))
        if form == "diagonal":
            return Diagonal(centre, _diagonal(model, list(centre), inputs, keywords))
        return Kronecker(centre, _factors(model, list(centre), inputs, keywords))


def _matrix(model: nn.Module, centre: Tensors, inputs: Tensor, keywords: dict[str, Any]) -> Tensor:
    if (size := sum(w.numel() for w in centre.values())) > MAX_FULL:
        raise InputError(
            f"A full Hessian takes at most {MAX_FULL:,} weights, and this model has {size:,}. "
            'Use the form "products", which is also exact, or "kronecker" or "diagonal".'
        )
    matrix = next(iter(centre.values())).new_zeros(size, size)
    for part in squares.example_gradients(model, list(centre), inputs, each_output, keywords):
        jacobian = torch.cat([g.reshape(len(g), -1) for g in part.values()], 1)
        matrix.addmm_(jacobian.T, jacobian)
    return matrix.div_(len(inputs))


def _diagonal(
    model: nn.Module, names: list[str], inputs: Tensor, keywords: dict[str, Any]
) -> Tensors:
    parts = [(part, each_output) for part in inputs.split(squares.BATCH)]
    return squares.mean_squares(model, parts, keywords, names)


def _factors(
    model: nn.Module, names: list[str], inputs: Tensor, keywords: dict[str, Any]
) -> dict[str, Tensors]:
    simple = squares.outer_products(model, inputs, keywords)
    seen = moments.measure(model, [(inputs, {})], keywords)
    factors: dict[str, Tensors] = {"inputs": {}, "outputs": {}}
    covered = set()
    for part in inputs.split(squares.BATCH):
        for layer, (taken, grad_outputs) in activations(model, part, each_output, keywords).items():
            weight, bias = names_in(layer)
            if weight in simple and weight in seen.totals and (bias in simple or bias not in names):
                covered |= {weight, bias}
                rows, size = grad_outputs.flatten(0, 1), taken.shape[1] + (bias in names)
                factors["inputs"][layer] = seen.totals[weight][:size, :size].to(rows) / len(inputs)
                factors["outputs"][layer] = factors["outputs"].get(layer, 0) + rows.T @ rows / len(
                    inputs
                )
    rest = [name for name in names if name not in covered]
    return factors | {"diagonal": _diagonal(model, rest, inputs, keywords)}
