"""One step of a fingerprint's walk: for each kind of object, what it is by itself and what it leads to."""

import copyreg
import importlib
import importlib.metadata
import importlib.util
import pickle
import random
import re
import sys
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Mapping, MutableSequence
from contextlib import suppress
from functools import cache, cached_property, partial
from types import FunctionType, MappingProxyType, MemberDescriptorType, MethodType, ModuleType

import numpy as np
import pandas as pd

from pgeda.io.user_code import is_library_file, is_library_module, top_level
from pgeda.studies.bytecode import Import, code_digest, digest, global_references, imports

# Short lists and dicts of settings get a part for each entry, since a counter may stand beside a parameter.
_MOST_SPLIT_ITEMS = 8
_MOST_SPLIT_KEYS = 64
_PICKLE_PROTOCOL = 4
_HEAP_TYPE = 1 << 9  # The flag of a class that was made at run time, unlike those built into the interpreter.

_SCALARS = {type(None), bool, int, float, complex, str, bytes, range}
_BUILTIN_BASES: tuple[type, ...] = (dict, list, tuple, set, frozenset, deque, float, int, str)
GENERATORS = (random.Random, np.random.Generator, np.random.RandomState, np.random.BitGenerator)
# The objects of these packages are handles on the outside world, and differ in every process.
_HANDLE_PACKAGES = {
    *("_io", "_thread", "asyncio", "concurrent", "ctypes", "distributed", "logging", "multiprocessing"),
    *("os", "queue", "socket", "subprocess", "tempfile", "threading", "tqdm", "weakref"),
}

Children = dict[str, object]
Description = tuple[str, Children]


def describe(thing: object) -> Description:
    """A text for the thing itself, and by name the things that it leads to."""
    try:
        if type(thing) in _SCALARS:
            return repr(thing), {}
        for kinds, describer in _DESCRIBERS:
            if issubclass(type(thing), kinds):
                return describer(thing)
        return _instance(thing)
    except Exception:  # Any object may turn up here. One that cannot be looked into is left to the check points.
        return _opaque(thing), {}


def _opaque(thing: object) -> str:
    text = type(thing).__qualname__
    with suppress(Exception):
        text += re.sub(r"0x[0-9a-fA-F]+", "", repr(thing))
    return text


def plain_text(thing: object) -> str | None:
    """A text that stands for numbers, strings and containers of them, or None for anything else."""
    if type(thing) in _SCALARS or isinstance(thing, np.number | np.bool_ | np.str_):
        return repr(thing)
    if type(thing) not in (list, tuple, set, frozenset, dict):
        return None
    assert isinstance(thing, Iterable)
    texts = []
    for item in thing.items() if isinstance(thing, dict) else thing:
        try:
            text = plain_text(item)
        except RecursionError:  # It contains itself.
            return None
        if text is None:
            return None
        texts.append(text)
    if isinstance(thing, set | frozenset):
        texts.sort()
    return f"{type(thing).__name__}({','.join(texts)})"


def _sequence(items: list | tuple) -> Description:
    if type(items) not in (list, tuple):
        return _instance(items)
    text = plain_text(items) if len(items) > _MOST_SPLIT_ITEMS else None
    if text is not None:
        return text, {}
    return f"{type(items).__name__} of {len(items)}", {str(index): item for index, item in enumerate(items)}


def _set(items: set | frozenset) -> Description:
    text = plain_text(items)
    if text is not None:
        return text, {}
    # An order that depends on neither addresses nor PYTHONHASHSEED.
    return "set", {"items": sorted(items, key=lambda item: plain_text(item) or _opaque(item))}


def _dict(entries: dict) -> Description:
    if type(entries) is not dict:
        return _instance(entries)
    if len(entries) <= _MOST_SPLIT_KEYS and all(type(key) is str for key in entries):
        return repr(list(entries)), {repr(key): value for key, value in entries.items()}
    text = plain_text(entries)
    if text is not None:
        return text, {}
    return f"dict of {len(entries)}", {"keys": list(entries), "values": list(entries.values())}


def _array(array: np.ndarray) -> Description:
    text = f"array {array.dtype} {array.shape}"
    if array.dtype.hasobject:
        return text, {"items": array.tolist()}
    content = digest(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
    if isinstance(array, np.ma.MaskedArray):
        return text + content, {"mask": np.ma.getmaskarray(array)}
    return text + content, {}


def _table(table: pd.DataFrame | pd.Series) -> Description:
    """By its content, since pandas rearranges its blocks as it sees fit."""
    frame = pd.DataFrame(table)
    columns = [column.to_numpy() for _, column in frame.items()]
    return type(table).__name__, {"index": frame.index.to_numpy(), "names": list(frame.columns), "columns": columns}


def _generator(generator: object) -> Description:
    return digest(pickle.dumps(generator, _PICKLE_PROTOCOL)), {}


@cache
def _library_version(package: str) -> str:
    if package in sys.stdlib_module_names:
        return ""
    try:
        return importlib.metadata.version(package)
    except (importlib.metadata.PackageNotFoundError, ValueError):
        return str(getattr(sys.modules.get(package), "__version__", ""))


def _library_name(module: str, name: str = "") -> str:
    return f"{module}:{name} {_library_version(top_level(module))}"


def _is_special(name: str) -> bool:
    return name.startswith("__") and name.endswith("__")


def _ordinary_names(namespace: Mapping[str, object]) -> Children:
    return {name: namespace[name] for name in sorted(namespace) if not _is_special(name)}


def _module(module: ModuleType) -> Description:
    if is_library_module(module):
        return _library_name(module.__name__), {}
    return "module", _ordinary_names(vars(module))


def _is_library_function(function: FunctionType) -> bool:
    file = function.__code__.co_filename
    # Generated code has no file, and cloudpickle may drop that of a function which it sends by value.
    if file.startswith("<") and function.__globals__.get("__name__") != "__main__":
        module = sys.modules.get(function.__globals__.get("__name__", ""))
        return module is not None and module.__name__ != "builtins" and is_library_module(module)
    return is_library_file(file)


def _function(function: FunctionType) -> Description:
    code = function.__code__
    children = _ordinary_names(vars(function))
    for name, cell in zip(code.co_freevars, function.__closure__ or ()):
        with suppress(ValueError):  # The cell is empty.
            children[f"closure {name}"] = cell.cell_contents
    if _is_library_function(function):
        # The closure of a library's decorator leads back to the user's code.
        return _library_name(str(function.__globals__.get("__name__")), code.co_qualname), children
    children["defaults"] = function.__defaults__
    children["keyword defaults"] = function.__kwdefaults__
    children |= _globals_read(function)
    for statement in imports(code):
        with suppress(Exception, SystemExit):  # Then it fails in the function too, if that gets there.
            children |= _imported(statement, function.__globals__.get("__package__"))
    return code_digest(code), children


def _globals_read(function: FunctionType) -> Children:
    namespace = function.__globals__
    children: Children = {}
    for name, *attributes in global_references(function.__code__):
        if name in ("globals", "eval"):  # These can read any.
            children |= {f"global {key}": value for key, value in _ordinary_names(namespace).items()}
        if name not in namespace or _is_special(name):
            continue
        value = namespace[name]
        # Of a user's module, only what is used counts.
        for attribute in attributes:
            if type(value) is not ModuleType or is_library_module(value) or attribute not in vars(value):
                break
            name = f"{name}.{attribute}"
            value = vars(value)[attribute]
        children[f"global {name}"] = value
    return children


def _imported(statement: Import, package: str | None) -> Children:
    """What an import within a function gives. The user's modules are imported now, and libraries are not."""
    name = importlib.util.resolve_name(statement.module, package)
    top = top_level(name)
    if top in sys.modules:
        is_library = is_library_module(sys.modules[top])
    else:
        spec = importlib.util.find_spec(top)
        if spec is None:
            return {}
        places = spec.submodule_search_locations or [str(spec.origin)]
        is_library = top in sys.stdlib_module_names or all(map(is_library_file, places))
    if is_library:
        return {}
    module = importlib.__import__(name, fromlist=statement.names or ["__name__"])
    if statement.names:
        return {f"import {name}.{member}": getattr(module, member) for member in statement.names}
    return {f"import {name}": module}


def _is_library_class(kind: type) -> bool:
    if not kind.__flags__ & _HEAP_TYPE:
        return True
    module = sys.modules.get(kind.__module__)
    if module is None or not is_library_module(module):
        return False
    # A class made by `exec` or by `make_dataclass` claims a module of Python's own, which does not have it.
    return kind.__module__ not in ("builtins", "types", "abc") or kind.__name__ in vars(module)


def _class(kind: type) -> Description:
    if _is_library_class(kind):
        return _library_name(kind.__module__, kind.__qualname__), {}
    children = _ordinary_names(vars(kind))
    children.pop("_abc_impl", None)
    for name, member in sorted(vars(kind).items()):
        if _is_special(name) and (callable(member) or isinstance(member, classmethod)):
            children[name] = member
    return f"class {kind.__name__}", children | {"base classes": kind.__bases__}


def _instance(thing: object) -> Description:
    kind = type(thing)
    if not _is_library_class(kind):
        return "instance", {"its class": kind} | _attributes(thing) | _builtin_content(thing)
    name = _library_name(kind.__module__, kind.__qualname__)
    package = top_level(kind.__module__)
    if package in _HANDLE_PACKAGES:
        return name, {}
    if package == "numba":
        return name, _numba_content(thing)
    if "__wrapped__" in getattr(thing, "__dict__", {}) and package == "functools":  # A cache, which pickles by name.
        return name, {"wrapped": vars(thing)["__wrapped__"]}
    return name, _pickled_content(thing)


def _attributes(thing: object) -> Children:
    """The dict and the slots, whatever the class's own `__getstate__` would leave out."""
    attributes = dict(getattr(thing, "__dict__", {}))
    for kind in type(thing).__mro__:
        for name, member in vars(kind).items():
            if isinstance(member, MemberDescriptorType) and "__slots__" in vars(kind) and hasattr(thing, name):
                attributes[name] = getattr(thing, name)
    return {name: attributes[name] for name in sorted(attributes)}


def _builtin_content(thing: object) -> Children:
    """What an instance holds because its class derives from a built-in one."""
    if isinstance(thing, partial):
        return {"the call": (thing.func, thing.args, thing.keywords)}
    for kind in _BUILTIN_BASES:
        if isinstance(thing, kind):
            return {"the content": kind(thing)}
    return {}


def _numba_content(thing: object) -> Children:
    """Compiled functions pickle with an id that differs in every process."""
    if isinstance(thing, Mapping):
        return {"entries": dict(thing)}
    if isinstance(thing, MutableSequence):
        return {"items": list(thing)}
    dispatcher = getattr(thing, "_dispatcher", thing)  # That of a ufunc.
    for name in ("py_func", "__wrapped__"):
        if hasattr(dispatcher, name):
            return {"function": getattr(dispatcher, name), "options": getattr(dispatcher, "targetoptions", None)}
    return {}


def _pickled_content(thing: object) -> Children:
    """What pickle would save of a library's object."""
    reduce = copyreg.dispatch_table.get(type(thing))  # type: ignore[attr-defined]
    with warnings.catch_warnings(action="ignore"):
        reduced = reduce(thing) if reduce else thing.__reduce_ex__(_PICKLE_PROTOCOL)
    if isinstance(reduced, str):
        return {"name": reduced}
    children: Children = dict(zip(("arguments", "state", "items", "entries"), reduced[1:]))
    for name in ("items", "entries"):
        content = children.get(name)
        if isinstance(content, Iterable):
            children[name] = list(content)
    state = children.pop("state", None)
    if type(state) is not dict:
        return children | {"state": state}
    for name in sorted(state):
        if not isinstance(getattr(type(thing), name, None), cached_property):
            children[f"attribute {name}"] = state[name]
    return children


_DESCRIBERS: list[tuple[type | tuple[type, ...], Callable[..., Description]]] = [
    (GENERATORS, _generator),
    (type, _class),
    (ModuleType, _module),
    (FunctionType, _function),
    (MethodType, lambda method: ("method", {"function": method.__func__, "self": method.__self__})),
    ((staticmethod, classmethod), lambda method: (type(method).__name__, {"function": method.__func__})),
    (property, lambda member: ("property", {"get": member.fget, "set": member.fset})),
    (cached_property, lambda member: ("cached property", {"get": member.func})),
    (MappingProxyType, lambda entries: _dict(dict(entries))),
    (np.ndarray, _array),
    ((pd.DataFrame, pd.Series), _table),
    ((list, tuple), _sequence),
    ((set, frozenset), _set),
    (dict, _dict),
]
