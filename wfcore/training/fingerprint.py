"""A digest of values and of all the code that they can reach, as it is in memory now.

Classes and functions count by their bytecode, and by every global, default and closure that they
use. That covers notebook cells, reloaded modules and wfcore itself. Installed libraries count by
name and version, and other objects by what pickle would keep of them.
"""

import contextvars
import copyreg
import dis
import functools
import hashlib
import importlib.util
import site
import sys
import sysconfig
import types
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch

from wfcore.methods import Method

LIBRARY_FOLDERS = (
    sysconfig.get_path("stdlib"),
    *site.getsitepackages(),
    site.getusersitepackages(),
)
_PLAIN = (type(None), type(...), bool, int, float, complex, str, bytes, range, slice)
# Members that Python or dataclasses write, and that say nothing new.
_GENERATED = {"__repr__", "__eq__", "__hash__", "__replace__", "__setattr__", "__delattr__"}
_GENERATED |= {"__annotate__", "__annotate_func__", "_abc_impl"}
# Through these, code can depend on what no value shows.
_HIDDEN = {"argv", "environ", "getenv", "exec", "globals"}


class NoFingerprintError(Exception):
    """A value or piece of code whose changes could go unnoticed."""


def fingerprint(value: object) -> str:
    digest, waiting = hashlib.sha256(), [value]
    seen: dict[int, tuple[int, object]] = {}

    def add(piece: str | bytes) -> None:
        data = piece.encode() if isinstance(piece, str) else piece
        digest.update(len(data).to_bytes(8))
        digest.update(data)

    while waiting:
        value = waiting.pop()
        if isinstance(value, (*_PLAIN, np.generic, torch.dtype, torch.device)):
            add(repr(value))
        elif isinstance(value, torch.Tensor) and not torch.nn.parameter.is_lazy(value):
            add(f"{value.dtype} {value.shape} {value.requires_grad}")
            tensor = value.detach().cpu().to_dense().contiguous()
            add(tensor.flatten().view(torch.uint8).numpy().tobytes())
        elif id(value) in seen:
            add(f"again {seen[id(value)][0]}")
        else:
            # Python may or may not share equal values that cannot change.
            if not isinstance(value, tuple | frozenset | types.CodeType | types.MethodType):
                seen[id(value)] = len(seen), value
            parts = _parts(value)
            add(f"{type(value).__name__} {len(parts)}")
            waiting += reversed(parts)
    return digest.hexdigest()


def _parts(value: Any) -> list[Any]:
    """The values that decide how `value` behaves."""
    match value:
        case list() | tuple():
            return [*value] if type(value) in (list, tuple) else [type(value), *value]
        case dict() if type(value) is dict:
            return [*value.items()]
        case set() | frozenset():
            return sorted(map(fingerprint, value))
        case property():
            return [value.fget]
        case functools.cached_property():
            return [value.func]
        case staticmethod() | classmethod():
            return [value.__func__]
        case types.MethodType():
            return [value.__func__, value.__self__]
        case types.CodeType():
            names = value.co_names, value.co_varnames, value.co_freevars
            return [value.co_code, value.co_exceptiontable, value.co_consts, names]
        case types.ModuleType():
            version = _library_version(value.__name__)
            return [value.__name__, version or _members(value)]
        case type():
            # A library's method is read too: it may be the user's own, installed again.
            if (version := _library_version(value.__module__)) and not issubclass(value, Method):
                return [value.__module__, value.__qualname__, version]
            return [value.__name__, value.__bases__, _members(value)]
        case types.FunctionType():
            return _function_parts(value)
        case torch.nn.Module() if not isinstance(value, torch.jit.ScriptModule):
            # Hooks are kept under a running number.
            state = value.__getstate__().items()
            return [type(value), *((k, [*v.values()] if _are_hooks(k, v) else v) for k, v in state)]
        case torch.jit.ScriptModule():
            return [str(value), getattr(value, "code", None), dict(value.state_dict())]
        case np.ndarray() if value.dtype != object:
            return [str(value.dtype), value.shape, value.tobytes()]
        case contextvars.ContextVar() | torch.Tensor():
            return []
        case _ if hasattr(value, "cache_info") and hasattr(value, "__wrapped__"):
            return [value.__wrapped__]
    try:
        reduce = copyreg.dispatch_table.get(type(value))
        reduced = reduce(value) if reduce else value.__reduce_ex__(4)
    except Exception as error:
        raise NoFingerprintError(f"it uses a {type(value).__name__}") from error
    if isinstance(reduced, str):
        return [getattr(value, "__module__", None), reduced]
    return [[*part] if isinstance(part, Iterator) else part for part in reduced]


def _are_hooks(name: str, value: object) -> bool:
    return "_hooks" in name and isinstance(value, dict)


def _members(owner: Any) -> list[tuple[str, Any]]:
    return [
        (name, member)
        for name, member in sorted(vars(owner).items())
        if name not in _GENERATED and (callable(member) or not name.startswith("__"))
    ]


def _function_parts(function: types.FunctionType) -> list[Any]:
    home, code = function.__globals__.get("__name__") or "", function.__code__
    closure = [cell.cell_contents for cell in function.__closure__ or ()]
    if version := _library_version(home):  # such as a decorator's wrapper of a user's function
        return [home, code.co_qualname, version, closure]
    used, attributes, imports = _names_in(code)
    if not home.startswith("wfcore.") and (hidden := _HIDDEN & {*used, *attributes}):
        raise NoFingerprintError(f"it uses {min(hidden)}")
    values = [function.__globals__.get(name) for name in used] + closure
    values += [_imported(name, function.__globals__.get("__package__")) for name in imports]
    reached = [_narrowed(value, attributes, ()) for value in values]
    return [code, function.__defaults__, function.__kwdefaults__, reached, vars(function)]


def _narrowed(value: Any, attributes: tuple[str, ...], outer: tuple[object, ...]) -> Any:
    """Of a module that is not a library's, only what a function could take from it."""
    if not isinstance(value, types.ModuleType) or _library_version(value.__name__):
        return value
    names = [] if value in outer else [name for name in attributes if hasattr(value, name)]
    return [_narrowed(getattr(value, name), attributes, (*outer, value)) for name in names]


def _imported(name: str, package: str | None) -> Any:
    """What an import inside a function gives. A library is not loaded just for this."""
    spec = None if name.startswith(".") else importlib.util.find_spec(name.partition(".")[0])
    if name.startswith(".") or (spec and not _is_installed(spec.name, spec.origin)):
        return importlib.import_module(name, package)
    return name


@functools.cache
def _names_in(code: types.CodeType) -> tuple[tuple[str, ...], ...]:
    """The globals, attributes and imports of a function and of those inside it."""
    used, attributes, imports = set(), set(), set()
    instructions = list(dis.get_instructions(code))
    for place, instruction in enumerate(instructions):
        if instruction.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
            used.add(instruction.argval)
        elif instruction.opname in ("LOAD_ATTR", "LOAD_METHOD", "IMPORT_FROM"):
            attributes.add(instruction.argval)
        elif instruction.opname == "IMPORT_NAME":
            before = [i for i in instructions[:place] if i.opname != "EXTENDED_ARG"]
            imports.add("." * before[-2].argval + instruction.argval)
    inner = [_names_in(each) for each in code.co_consts if isinstance(each, types.CodeType)]
    kinds = zip((used, attributes, imports), *inner, strict=True)
    return tuple(tuple(sorted(set().union(*names))) for names in kinds)


def _is_installed(package: str, file: str | None) -> bool:
    inside = any(map(Path(file or "").is_relative_to, LIBRARY_FOLDERS))
    return package not in ("__main__", "wfcore") and (inside or package in sys.stdlib_module_names)


@functools.cache
def _library_version(module: str) -> str | None:
    """None for the user's modules and wfcore's, and for a library that states no version."""
    package = module.partition(".")[0]
    if package in sys.stdlib_module_names:
        return sys.version
    found = sys.modules.get(package)
    version = getattr(found, "__version__", None)
    return str(version) if version and _is_installed(package, found.__file__) else None  # type: ignore[union-attr]
