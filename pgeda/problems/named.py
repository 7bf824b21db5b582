"""Problems as the command line and study files name them: a file, or a built-in such as trap:n=50,k=5."""

import inspect
import pkgutil
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pgeda import problems
from pgeda.models.adf import ADF
from pgeda.models.errors import InputError
from pgeda.problems.files import read_problem, with_evidence, with_sense

BUILT_IN: dict[str, Callable[..., ADF]] = {
    name: getattr(problems, name) for name in problems.__all__ if name != "shuffled"
}


def _literal(text: str) -> Any:
    for number in (int, float):
        try:
            return number(text)
        except ValueError:
            pass
    return {"true": True, "false": False, "none": None}.get(text.lower(), text)


def parse_call(spec: str) -> tuple[str, list[Any], dict[str, Any]]:
    """Split "name:value,key=value" or "name(value,key=value)". A value may itself have the second form."""
    parts = re.fullmatch(r"\s*([\w-]*)\s*(?::(.*)|\((.*)\))?\s*", spec)
    if not parts:
        raise InputError(f"cannot read {spec!r}: expected name:key=value,key=value")
    arguments, settings = [], {}
    for setting in filter(str.strip, re.split(r",(?![^(]*\))", parts[2] or parts[3] or "")):
        if not (keyed := re.fullmatch(r"\s*(\w+)\s*=(.*)", setting)):
            arguments.append(_literal(setting.strip()))
        elif keyed[1].lower() in settings:
            raise InputError(f"{spec!r} gives {keyed[1]} twice")
        else:
            settings[keyed[1].lower()] = _literal(keyed[2].strip())
    return parts[1].lower(), arguments, settings


def call(name: str, factory: Callable[..., Any], arguments: list[Any], settings: dict[str, Any]) -> Any:
    """Call with a user's settings, naming a key that is wrong or missing."""
    signature = inspect.signature(factory)
    known = f"its settings are {', '.join(signature.parameters) or 'none'}"
    for key, value in settings.items():
        if key not in signature.parameters:
            raise InputError(f"{name} has no setting {key!r}; {known}")
        if "bool" in str(signature.parameters[key].annotation) and value not in (True, False, None):
            raise InputError(f"{name}: {key} must be true or false, not {value!r}")
    try:
        return factory(*arguments, **settings)
    except TypeError as error:
        raise InputError(f"{name}: {error}; {known}") from None


def is_built_in(spec: str, folder: str = ".") -> bool:
    return re.split(r"[:(]", spec)[0].strip().lower() in BUILT_IN and not Path(folder, spec).is_file()


def is_function_name(spec: str, folder: str = ".") -> bool:
    return (
        bool(re.fullmatch(r"(.+\.py|[\w.]+):[^\W\d][\w.]*", spec))
        and not is_built_in(spec, folder)
        and not Path(folder, spec).exists()
    )


def imported_function(spec: str, folder: str = ".") -> Callable[..., Any]:
    """What "module:function" or "file.py:function" names. The folder is searched first."""
    module, _, name = spec.rpartition(":")
    if module.endswith(".py"):
        folder, module = str(Path(folder, module).parent), Path(module).stem
    if (home := str(Path(folder).resolve())) not in sys.path:
        sys.path.insert(0, home)
    try:
        function = pkgutil.resolve_name(f"{module}:{name}")
    except Exception as error:
        raise InputError(f"cannot load {spec}: {type(error).__name__}: {error}") from None
    if not callable(function):
        raise InputError(f"{spec} is not a function")
    return function


def named_problem(
    spec: str,
    format: str | None = None,
    sense: str | None = None,
    instance: int | None = None,
    evidence: Any = None,
    folder: str = ".",
) -> ADF:
    if is_built_in(spec, folder):
        if format is not None or instance is not None:
            raise InputError(f"a format or an instance applies to a file, and {spec} is a built-in problem")
        name, arguments, settings = parse_call(spec)
        return with_evidence(with_sense(call(name, BUILT_IN[name], arguments, settings), sense), evidence)
    if not Path(folder, spec).exists():
        raise InputError(f"{spec} is neither a file nor a built-in problem ({', '.join(BUILT_IN)})")
    return read_problem(Path(folder, spec), format, sense, instance, evidence)
