"""A hash of what an object would compute, by which stored results are found.

A pickle will not do. It knows a function by its name alone, and it changes when a
density fills a cache or when anybody draws from numpy's global generator.
"""

import dis
import sys
import sysconfig
from functools import cached_property
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

import joblib
import numpy as np
from sklearn.utils import check_random_state

_PLAIN = (type(None), bool, int, float, complex, str, bytes, np.generic, np.dtype)
_INSTALLED = tuple(sysconfig.get_path(key) for key in ("stdlib", "purelib", "platlib"))


def fingerprint(thing: Any) -> str:
    """A hash of an object's contents, and of the user's own code that it holds."""
    return str(joblib.hash(_describe(thing, {})))


def _describe(thing: Any, seen: dict[int, Any]) -> Any:
    """Nested lists of plain values. ``seen`` holds the objects that are being described."""
    if isinstance(thing, _PLAIN):
        return repr(thing)
    if isinstance(thing, np.ndarray) and thing.dtype != object:
        return joblib.hash(thing)
    if id(thing) in seen or thing is check_random_state(None):
        return "..."
    seen[id(thing)] = thing
    parts = [_describe(part, seen) for part in _parts(thing)]
    del seen[id(thing)]
    unordered = isinstance(thing, set | frozenset)
    return [type(thing).__name__, *(sorted(map(repr, parts)) if unordered else parts)]


def _parts(thing: Any) -> list[Any]:
    if type(thing) in {list, tuple, set, frozenset}:
        return list(thing)
    if type(thing) is dict:
        return list(thing.items())
    if isinstance(thing, ModuleType):
        return [thing.__name__]
    if isinstance(thing, CellType):
        return [] if thing == CellType() else [thing.cell_contents]
    if isinstance(thing, CodeType):
        return [thing.co_code, thing.co_consts, thing.co_names]
    if isinstance(thing, type | FunctionType):
        return _definition(thing)
    if isinstance(thing, property):
        return [thing.fget]
    if isinstance(thing, cached_property):
        return [thing.func]
    if isinstance(thing, staticmethod | classmethod):
        return [thing.__func__]
    return _contents(thing)


def _definition(thing: Any) -> list[Any]:
    """The name and version of an installed class or function, and the code of any other."""
    name = str(thing.__module__).partition(".")[0]
    package = sys.modules.get(name)
    installed = name in {"skdensity", *sys.stdlib_module_names} or (
        name != "__main__"
        and str(getattr(package, "__file__", "")).startswith(_INSTALLED)
    )
    parts = [name, thing.__qualname__]
    if installed:
        parts.append(getattr(package, "__version__", None))
    if isinstance(thing, type):
        if installed:
            return parts
        # Python and its libraries keep their own bookkeeping under private names.
        members = vars(thing).items()
        own = [(k, v) for k, v in members if isinstance(v, FunctionType) or k[0] != "_"]
        return [*parts, thing.__bases__, own]
    parts.append(thing.__closure__)
    if installed:
        return parts
    used = [(n, thing.__globals__.get(n)) for n in _names(thing.__code__)]
    return [*parts, thing.__code__, thing.__defaults__, thing.__kwdefaults__, used]


def _names(code: CodeType) -> list[str]:
    """The globals that some code reads."""
    own = [op.argval for op in dis.get_instructions(code) if op.opname == "LOAD_GLOBAL"]
    inner = [const for const in code.co_consts if isinstance(const, CodeType)]
    return sorted({*own, *(name for part in inner for name in _names(part))})


def _contents(thing: Any) -> list[Any]:
    """What a pickle would hold, less the cached properties."""
    try:
        recipe = thing.__reduce_ex__(4)
    except TypeError:  # an open file or a lock, which has no bearing on a result
        return []
    if isinstance(recipe, str):
        return [recipe]
    build, arguments, state, items, pairs = [*recipe, None, None, None][:5]
    if isinstance(state, dict):
        state = [
            (name, value)
            for name, value in sorted(state.items())
            if not isinstance(getattr(type(thing), name, None), cached_property)
        ]
    return [build, arguments, state, list(items or ()), list(pairs or ())]
