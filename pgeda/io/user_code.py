"""Loading the function that "file.py:function" or "module:function" names.

Python keeps one module for each name, and keeps it for good. A study may name two files `obj.py`, each with its own
`helper.py`, and may be run again after an edit. So each load has modules of its own, compiled from the present text
of their files, and they are in `sys.modules` only while that load is active.
"""

import atexit
import hashlib
import importlib
import importlib.util
import os
import pkgutil
import sys
import sysconfig
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache, reduce
from importlib.machinery import EXTENSION_SUFFIXES, ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType

from pgeda._core.errors import InputError

_LIBRARY_FOLDERS = (
    Path(sysconfig.get_path("stdlib")).resolve(),
    Path(sysconfig.get_path("platstdlib")).resolve(),
    Path(__file__).resolve().parents[1],
)
_NEVER_SHADOWED = sys.stdlib_module_names | {"__main__", "pgeda"}

LATEST_LOADS: dict[str, dict[str, ModuleType]] = {}  # The modules of each function that was loaded, by its place.


@atexit.register
def _hand_back_modules() -> None:
    """Let Python close them as it ends. Left to the garbage collector, their open files would lose what is buffered."""
    for place, modules in LATEST_LOADS.items():
        sys.modules.update({f"{place}:{name}": module for name, module in modules.items()})


@cache
def is_library_file(file: str) -> bool:
    """Whether a file belongs to Python, to pgeda or to an installed package, and so not to the user."""
    if file.startswith("<"):
        return file.startswith("<frozen")
    path = Path(os.path.realpath(file))
    if "site-packages" in path.parts or "dist-packages" in path.parts:
        return True
    return any(path.is_relative_to(folder) for folder in _LIBRARY_FOLDERS)


def is_library_module(module: ModuleType) -> bool:
    """Whether a module belongs to Python, to pgeda or to an installed package, and so not to the user."""
    attributes = getattr(module, "__dict__", {})
    name = attributes.get("__name__", "")
    if name == "__main__":
        return False
    if attributes.get("__file__"):
        return is_library_file(attributes["__file__"])
    if attributes.get("__path__"):
        return all(is_library_file(folder) for folder in attributes["__path__"])
    if "." in name and top_level(name) in sys.modules:  # Extensions make submodules that have no file.
        return is_library_module(sys.modules[top_level(name)])
    return name in sys.stdlib_module_names


def top_level(module_name: str) -> str:
    """The package that a dotted name starts with."""
    return module_name.partition(".")[0]


def _is_library_name(name: str) -> bool:
    if name in _NEVER_SHADOWED:
        return True
    spec = PathFinder.find_spec(name)
    return spec is not None and spec.origin is not None and is_library_file(spec.origin)


class _SourceLoader(SourceFileLoader):
    """Ignores cached bytecode, which passes for current after an edit that keeps the file's size and second."""

    def __init__(self, name: str, path: str, digests: dict[str, str]) -> None:
        super().__init__(name, path)
        self._digests = digests

    def get_code(self, fullname: str) -> CodeType:
        source = self.get_data(self.path)
        self._digests[self.path] = hashlib.sha256(source).hexdigest()
        return compile(source, self.path, "exec", dont_inherit=True)


class UserCode:
    """One load of a user's function, with the modules that it imports.

    Parameters
    ----------
    spec : str
        "file.py:function" or "module:function".
    folder : str
        Where a relative file starts from, and where a module is searched first.

    Attributes
    ----------
    function : callable
        Call it within `active`, since it may import more when it runs.
    sources : dict
        The SHA-256 of the text that was compiled, by file.

    Examples
    --------
    >>> code = UserCode("math:fsum")
    >>> with code.active():
    ...     code.function([1, 2])
    3.0
    """

    def __init__(self, spec: str, folder: str = ".") -> None:
        module_name, _, attribute = spec.rpartition(":")
        file = Path(folder, module_name).absolute() if module_name.endswith(".py") else None
        if file is not None and not file.is_file():
            raise InputError(f"cannot load {spec}: there is no file {file}")
        importlib.invalidate_caches()
        self.sources: dict[str, str] = {}
        self._home = str(Path(folder if file is None else file.parent).resolve())
        self._place = f"{self._home}:{spec}"
        self._neighbours = {found.name for found in pkgutil.iter_modules([self._home])} - _NEVER_SHADOWED
        self._modules: dict[str, ModuleType] = {}
        # `find_spec` puts the neighbours first. The folder is on the path for the processes that the function starts.
        self._search_path = [*sys.path, self._home]
        try:
            with self.active():
                module = self._import(module_name) if file is None else self._execute(file.stem, str(file))
                function = reduce(getattr, attribute.split("."), module)
        except (Exception, SystemExit) as error:
            raise InputError(f"cannot load {spec}: {type(error).__name__}: {error}") from error
        if not callable(function):
            raise InputError(f"{spec} is not a function")
        self.function: Callable[..., object] = function

    def _import(self, name: str) -> ModuleType:
        package = top_level(name)
        spec = PathFinder.find_spec(package, [self._home])
        if spec is not None and spec.origin is not None and spec.origin.endswith(".py"):
            name = self._execute(package, spec.origin).__name__ + name.removeprefix(package)
        return importlib.import_module(name)

    def _execute(self, name: str, file: str) -> ModuleType:
        # A module keeps its name where it can, since pickles and numba's cache refer to it by that.
        if "." in name or _is_library_name(name):
            self._neighbours.discard(name)
            name = "_user_" + name.replace(".", "_")
        loader = _SourceLoader(name, file, self.sources)
        spec = importlib.util.spec_from_file_location(name, file, loader=loader)
        assert spec is not None
        module = importlib.util.module_from_spec(spec)
        sys.modules[name] = module
        loader.exec_module(module)
        return module

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        """The hook of `sys.meta_path`: neighbours come first, and the user's modules are compiled afresh."""
        spec = PathFinder.find_spec(name, [self._home] if name in self._neighbours else path)
        if spec is not None and type(spec.loader) is SourceFileLoader and not is_library_file(spec.loader.path):
            spec.loader = _SourceLoader(name, spec.loader.path, self.sources)
        return spec

    @contextmanager
    def active(self) -> Iterator[None]:
        """Let imports see this load's modules, and no others of their names."""
        taken = self._neighbours | {top_level(name) for name in self._modules}
        hidden = _remove_users_packages(taken)
        outer_names = set(sys.modules)
        outer_path = sys.path[:]
        sys.modules.update(self._modules)
        sys.path[:] = self._search_path
        sys.meta_path.insert(sys.meta_path.index(PathFinder), self)
        try:
            yield
        finally:
            sys.meta_path.remove(self)
            self._modules = _remove_users_packages(sys.modules.keys() - outer_names)
            LATEST_LOADS[self._place] = self._modules
            self._search_path = sys.path[:]
            sys.path[:] = outer_path
            sys.modules.update(hidden)


def _remove_users_packages(names: set[str]) -> dict[str, ModuleType]:
    """Take out of `sys.modules` the user's top-level modules among `names`, with their submodules."""
    removed: dict[str, ModuleType] = {}
    for package in names & sys.modules.keys():
        module = sys.modules.get(package)
        if "." in package or module is None or is_library_module(module):
            continue
        members = {package: module}
        if hasattr(module, "__path__"):
            members |= {name: member for name, member in sys.modules.copy().items() if name.startswith(package + ".")}
        elif not hasattr(module, "__file__"):
            continue
        files = [str(getattr(member, "__file__", "")) for member in members.values()]
        if any(file.endswith(tuple(EXTENSION_SUFFIXES)) for file in files):
            continue  # An extension cannot be loaded twice.
        removed |= members
    for name in removed:
        del sys.modules[name]
    return removed


class NamedFunction:
    """A user's function that goes to other processes by its name, and whose exceptions are bad input.

    It has the attributes of the function itself. Get one from `named_function`.
    """

    def __init__(self, spec: str, folder: str) -> None:
        self._name = (spec, folder)
        self.code = UserCode(spec, folder)

    def __call__(self, x: object) -> object:
        try:
            return self.code.function(x)
        except (Exception, SystemExit) as error:
            raise InputError(f"{type(error).__name__}: {error}") from error

    def __getattr__(self, name: str) -> object:
        return getattr(self.code.function, name)

    def __reduce__(self) -> tuple[Callable[[str, str], "NamedFunction"], tuple[str, str]]:
        return _in_worker, self._name


_IN_USE: dict[tuple[str, str], NamedFunction] = {}
_WORKER_LIFETIME = ExitStack()


@contextmanager
def named_function(spec: str, folder: str = ".") -> Iterator[NamedFunction]:
    """Load a function and keep it active, for this process and for workers under any start method.

    Parameters
    ----------
    spec, folder : str
        As for `UserCode`.

    Yields
    ------
    NamedFunction

    Examples
    --------
    >>> with named_function("math:fsum") as function:
    ...     function([1, 2])
    3.0
    """
    name = (spec, os.path.abspath(folder))
    function = NamedFunction(*name)
    _IN_USE[name] = function
    try:
        with function.code.active():
            yield function
    finally:
        del _IN_USE[name]


def _in_worker(spec: str, folder: str) -> NamedFunction:
    """A forked worker has the function already. Any other loads it once."""
    if (spec, folder) not in _IN_USE:
        _WORKER_LIFETIME.enter_context(named_function(spec, folder))
    return _IN_USE[spec, folder]
