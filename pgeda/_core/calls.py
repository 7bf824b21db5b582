"""Calls as the command line and study files write them, such as trap:n=50,k=5."""

import inspect
import re
from collections.abc import Callable
from numbers import Integral, Real
from typing import Any, TypeVar

from pgeda._core.errors import InputError

_SIMPLE_TYPES: dict[str, tuple[type, str]] = {
    "bool": (bool, "true or false"),
    "int": (Integral, "a whole number"),
    "float": (Real, "a number"),
    "str": (str, "a word"),
}


Built = TypeVar("Built")


def _literal(text: str) -> int | float | str | None:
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
    arguments = []
    settings = {}
    for setting in filter(str.strip, re.split(r",(?![^(]*\))", parts[2] or parts[3] or "")):
        keyed = re.fullmatch(r"\s*(\w+)\s*=(.*)", setting)
        if not keyed:
            arguments.append(_literal(setting.strip()))
        elif keyed[1].lower() in settings:
            raise InputError(f"{spec!r} gives {keyed[1]} twice")
        else:
            settings[keyed[1].lower()] = _literal(keyed[2].strip())
    return parts[1].lower(), arguments, settings


def _check_type(name: str, parameter: inspect.Parameter, value: object) -> None:
    """Refuse a value that a simple annotation or the default rules out. The factory itself checks any other."""
    if parameter.default is not parameter.empty and callable(parameter.default) and not callable(value):
        raise InputError(f"{name}: {parameter.name} must be a part such as {parameter.default}, not {value!r}")
    annotation = parameter.annotation
    text = annotation if isinstance(annotation, str) else inspect.formatannotation(annotation)
    kinds = [kind.strip() for kind in text.split("|")]
    if value is None and "None" in kinds:
        return
    kinds = [kind for kind in kinds if kind != "None"]
    if len(kinds) != 1 or kinds[0] not in _SIMPLE_TYPES:
        return
    allowed, description = _SIMPLE_TYPES[kinds[0]]
    is_switch = kinds == ["bool"] and value in (True, False, None)
    if not is_switch and not isinstance(value, allowed):
        raise InputError(f"{name}: {parameter.name} must be {description}, not {value!r}")


def check_settings(name: str, factory: Callable[..., object], arguments: list[Any], settings: dict[str, Any]) -> None:
    """Name a setting that `factory` does not have, or whose value has the wrong type."""
    signature = inspect.signature(factory)
    for key in settings:
        if key not in signature.parameters:
            raise InputError(f"{name} has no setting {key!r}; {_known_settings(signature)}")
    try:
        bound = signature.bind_partial(*arguments, **settings)
    except TypeError as error:
        raise InputError(f"{name}: {error}; {_known_settings(signature)}") from None
    for key, value in bound.arguments.items():
        _check_type(name, signature.parameters[key], value)


def _known_settings(signature: inspect.Signature) -> str:
    return f"its settings are {', '.join(signature.parameters) or 'none'}"


def call(name: str, factory: Callable[..., Built], arguments: list[Any], settings: dict[str, Any]) -> Built:
    """Call with a user's settings, naming one that is unknown, missing or of the wrong type.

    All that is checked beforehand, so a TypeError from within the factory stays what it is: a bug.
    """
    check_settings(name, factory, arguments, settings)
    signature = inspect.signature(factory)
    try:
        signature.bind(*arguments, **settings)
    except TypeError as error:
        raise InputError(f"{name}: {error}; {_known_settings(signature)}") from None
    return factory(*arguments, **settings)
