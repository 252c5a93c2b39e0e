"""A pytest plugin that runs the GPU tests, with real numbers, on a machine that has no GPU.

    pytest -p pretend_gpu -m gpu

`.to("cuda")` gives a tensor on a pretend device, whose values lie in CPU memory. A dispatch mode
enforces CUDA's rules: no mixing of devices, no CPU generator for a CUDA tensor, and during capture
no synchronisation, no copy to or from the host and no CPU operand. A graph records the operators,
leaves memory as it was, and replays them on the same addresses. Two rules of cuDNN's LSTM are
imitated. Kernels, autocast, TF32, streams and the allocator are not.

It takes over torch's spare backend, so it needs a process of its own.
"""

import contextlib
from unittest import mock

import pytest
import torch
import torch._dynamo  # before torch.cuda is patched
from torch.utils._mode_utils import no_dispatch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map

# To C++ the device is torch's spare backend, since autograd on "cuda" asks the driver for streams.
torch.utils.backend_registration._setup_privateuseone_for_python_backend("gpu")
aten, CPU, GPU = torch.ops.aten, torch.device("cpu"), torch.device("gpu", 0)
INDEXING = {aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_}
SYNCING = {
    aten._local_scalar_dense,
    aten.equal,
    aten.nonzero,
    aten.masked_select,
    aten.bincount,
    aten._unique2,
    aten._linalg_check_errors,
    aten._linalg_eigh,
    aten.is_nonzero,
}


class OnGPU(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl
    is_cuda = True

    @staticmethod
    def __new__(cls, real):
        self = torch.Tensor._make_wrapper_subclass(
            cls, real.shape, real.stride(), real.storage_offset(), dtype=real.dtype, device=GPU
        )
        self.untyped_storage().real = real.untyped_storage()  # so that `a.data = b` carries it
        return self

    def __init__(self, real):
        pass

    @classmethod
    def __torch_dispatch__(cls, func, types, args=(), kwargs=None):
        return Device().__torch_dispatch__(func, types, args, kwargs)

    def tolist(self):
        return self.cpu().tolist()

    def __repr__(self):
        return f"OnGPU({self.shape}, {self.dtype})"


def real(t):
    if not isinstance(t, OnGPU):
        return t
    with no_dispatch():
        empty = torch.empty(0, dtype=t.dtype)
        return empty.set_(t.untyped_storage().real, t.storage_offset(), t.shape, t.stride())


def written(func, args, kwargs):
    for place, argument in enumerate(func._schema.arguments):
        if argument.alias_info and argument.alias_info.is_write:
            yield from tree_leaves(args[place] if place < len(args) else kwargs.get(argument.name))


class Graph:
    capturing = None
    sync_mode = 0

    def __init__(self):
        self.calls, self.saved = [], {}

    def replay(self):
        with no_dispatch(), torch.no_grad():
            for func, args, kwargs, outputs in self.calls:
                results = func(*args, **kwargs)
                for old, new in zip(tree_leaves(outputs), tree_leaves(results), strict=True):
                    if isinstance(old, torch.Tensor) and old.data_ptr() != new.data_ptr():
                        old.copy_(new)


@contextlib.contextmanager
def capture(graph, **_):
    Graph.capturing = graph
    try:
        yield
    finally:
        Graph.capturing = None
        with no_dispatch():
            for storage, before in graph.saved.values():  # capture computes nothing
                storage.copy_(before)


class Device(TorchDispatchMode):
    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        kwargs, op = dict(kwargs or {}), func.overloadpacket
        tensors = [t for t in tree_leaves((args, kwargs)) if isinstance(t, torch.Tensor)]
        on_gpu, target = any(isinstance(t, OnGPU) for t in tensors), kwargs.get("device")
        to_gpu = on_gpu if target is None else torch.device(target).type in ("cuda", "gpu")
        if not (on_gpu or to_gpu):
            return func(*args, **kwargs)
        host = [t for t in tensors if not isinstance(t, OnGPU)]
        copies = op in (aten._to_copy, aten.copy_)
        indexed = op in INDEXING and isinstance(args[0], OnGPU)
        if host and not copies and not indexed and (any(t.ndim for t in host) or op is aten.stack):
            raise RuntimeError(f"Expected all tensors to be on the same device, in {func}")
        if not copies and any(not isinstance(t, OnGPU) for t in written(func, args, kwargs)):
            raise RuntimeError(f"Expected all tensors to be on the same device, in {func}")
        if to_gpu and kwargs.get("generator") is not None:
            raise RuntimeError(f"Expected a 'cuda' device type for generator, in {func}")
        if (graph := Graph.capturing) or Graph.sync_mode == "error":
            masked = op in INDEXING and any(t.dtype == torch.bool for t in tensors[1:])
            crossing = not to_gpu or (host and (copies or indexed))
            if op in SYNCING or masked or crossing:
                when = "when stream is capturing" if graph else "in this sync debug mode"
                raise RuntimeError(f"operation not permitted {when}: {func}")
        if target is not None:
            kwargs["device"] = CPU
        plain, named = tree_map(real, (args, kwargs))
        if graph:
            with no_dispatch():
                # A CPU scalar is a kernel's argument, so its value is frozen at capture.
                frozen = {id(t): t.clone() for t in host}
                plain, named = tree_map(lambda t: frozen.get(id(t), t), (plain, named))
                changed = [*written(func, plain, named)]
                changed += [*plain[3:5]] * (op is aten.native_batch_norm)
                for storage in (t.untyped_storage() for t in changed if t is not None):
                    if storage.data_ptr() not in graph.saved:
                        graph.saved[storage.data_ptr()] = storage, storage.clone()
        with no_dispatch():
            results = func(*plain, **named)
        if graph and not func.is_view:
            graph.calls.append((func, plain, named, results))
        if torch.Tag.inplace_view in func.tags:
            with no_dispatch(), torch._C._IncludeDispatchKeyGuard(torch._C.DispatchKey.Meta):
                return func(*args, **kwargs)
        same = {
            id(p): a
            for p, a in zip(tree_leaves((plain, named)), tree_leaves((args, kwargs)), strict=False)
        }

        def wrapped(t):
            if not isinstance(t, torch.Tensor):
                return t
            return same[id(t)] if id(t) in same else OnGPU(t) if to_gpu else t

        return tree_map(wrapped, results)


def lstm(inputs, state, weights, *options, on_cpu=torch._VF.lstm):
    """On the host, under cuDNN's rules unless it is switched off."""
    if inputs.is_cpu:
        return on_cpu(inputs, state, weights, *options)
    cudnn, training = torch.backends.cudnn.enabled, options[3]
    for w in weights if cudnn else ():
        w.data_ptr()  # as RNNBase.flatten_parameters does; torch.func's wrappers have none
    results = on_cpu(*tree_map(lambda t: t.cpu(), (inputs, state, weights)), *options)
    results = [t.to(GPU) for t in results]

    def refuse(_):
        raise RuntimeError("cudnn RNN backward can only be called in training mode")

    if cudnn and not training and results[0].requires_grad:
        results[0].register_hook(refuse)
    return results


@contextlib.contextmanager
def pretend_gpu():
    def nothing(*_, **__):
        return None

    def no_context(*_, **__):
        return contextlib.nullcontext()

    def on_this_thread(*args, backward=torch.autograd._engine_run_backward, **kwargs):
        with torch.autograd.set_multithreading_enabled(False):
            return backward(*args, **kwargs)

    cuda = {
        "_lazy_init": nothing,
        "is_available": lambda: True,
        "device_count": lambda: 1,
        "current_device": lambda: 0,
        "get_device_name": lambda *_: "pretend",
        "device": no_context,
        "stream": no_context,
        "Stream": mock.Mock,
        "current_stream": lambda *_: mock.Mock(),
        "synchronize": nothing,
        "manual_seed": nothing,
        "manual_seed_all": nothing,
        "get_rng_state": nothing,
        "set_rng_state": nothing,
        "is_bf16_supported": lambda *_, **__: True,
        "CUDAGraph": Graph,
        "get_sync_debug_mode": lambda: Graph.sync_mode,
        "set_sync_debug_mode": lambda mode: setattr(Graph, "sync_mode", mode),
        "graph": capture,
        "is_current_stream_capturing": lambda: bool(Graph.capturing),
    }
    torch._C._ensureCUDADeviceGuardSet()  # a no-op guard, as FakeTensorMode installs
    torch._C._set_only_lift_cpu_tensors(True)  # so that torch.tensor(device=) reaches the mode
    torch.__future__.set_swap_module_params_on_conversion(True)
    with (
        mock.patch.multiple(torch.cuda, **cuda),
        mock.patch.object(torch.accelerator, "current_accelerator", lambda *_, **__: None),
        mock.patch.object(torch.gpu, "get_amp_supported_dtype", list, create=True),
        mock.patch.object(torch._VF, "lstm", lstm),
        mock.patch.object(torch.autograd, "_engine_run_backward", on_this_thread),
        Device(),
    ):
        yield


def pytest_configure(config):
    stack = contextlib.ExitStack()
    stack.enter_context(pretend_gpu())
    config.add_cleanup(stack.close)


def pytest_runtest_setup(item):
    if "bfloat16" in item.name:
        pytest.skip("the pretend device has no autocast")
