"""Calls as the command line and study files write them, such as trap:n=50,k=5."""

import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from numbers import Integral, Real
from typing import TypeVar

from pgeda._core.errors import InputError

_SIMPLE_TYPES: dict[str, tuple[type, str]] = {
    "bool": (bool, "true or false"),
    "int": (Integral, "a whole number"),
    "float": (Real, "a number"),
    "str": (str, "a word"),
}
_KEYWORDS = {"true": True, "false": False, "none": None}

_CALL = re.compile(r"\s*(?P<name>[\w-]*)\s*(?::(?P<after_colon>.*)|\((?P<in_brackets>.*)\))?\s*")
_COMMA_OUTSIDE_BRACKETS = re.compile(r",(?![^(]*\))")
_SETTING = re.compile(r"\s*(?P<key>\w+)\s*=(?P<value>.*)")

Built = TypeVar("Built")


def _literal(text: str) -> int | float | str | None:
    for number in (int, float):
        try:
            return number(text)
        except ValueError:
            pass
    return _KEYWORDS.get(text.lower(), text)


def parse_call(spec: str) -> tuple[str, list[object], dict[str, object]]:
    """Split "name:value,key=value" or "name(value,key=value)". A value may itself have the second form.

    >>> parse_call("ising:10,torus=true")
    ('ising', [10], {'torus': True})
    """
    parts = _CALL.fullmatch(spec)
    if not parts:
        raise InputError(f"cannot read {spec!r}: expected name:key=value,key=value")
    listed = parts["after_colon"] or parts["in_brackets"] or ""
    arguments: list[object] = []
    settings: dict[str, object] = {}
    for item in _COMMA_OUTSIDE_BRACKETS.split(listed):
        setting = _SETTING.fullmatch(item)
        if setting:
            key = setting["key"].lower()
            if key in settings:
                raise InputError(f"{spec!r} gives {setting['key']} twice")
            settings[key] = _literal(setting["value"].strip())
        elif item.strip():
            arguments.append(_literal(item.strip()))
    return parts["name"].lower(), arguments, settings


def _annotated_types(parameter: inspect.Parameter) -> list[str]:
    """The names in an annotation such as `int | None`."""
    annotation = parameter.annotation
    text = annotation if isinstance(annotation, str) else inspect.formatannotation(annotation)
    return [kind.strip() for kind in text.split("|")]


def _check_type(name: str, parameter: inspect.Parameter, value: object) -> None:
    """Refuse a value that a simple annotation or the default rules out. The factory itself checks any other."""
    takes_a_part = parameter.default is not parameter.empty and callable(parameter.default)
    if takes_a_part and not callable(value):
        raise InputError(f"{name}: {parameter.name} must be a part such as {parameter.default}, not {value!r}")
    kinds = _annotated_types(parameter)
    if value is None and "None" in kinds:
        return
    kinds = [kind for kind in kinds if kind != "None"]
    if len(kinds) != 1 or kinds[0] not in _SIMPLE_TYPES:
        return
    allowed, description = _SIMPLE_TYPES[kinds[0]]
    is_switch = kinds == ["bool"] and value in (True, False, None)
    if not is_switch and not isinstance(value, allowed):
        raise InputError(f"{name}: {parameter.name} must be {description}, not {value!r}")


def check_settings(
    name: str, factory: Callable[..., object], arguments: Sequence[object], settings: Mapping[str, object]
) -> None:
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


def call(
    name: str, factory: Callable[..., Built], arguments: Sequence[object], settings: Mapping[str, object]
) -> Built:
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
