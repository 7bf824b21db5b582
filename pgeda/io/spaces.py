"""A named space as a TOML file (docs/formats.md)."""

from collections.abc import Hashable
from typing import Any, NamedTuple

from pgeda._core.checks import one_of, whole_number
from pgeda._core.errors import InputError
from pgeda.io.text import PathLike, naming, read_toml
from pgeda.models.options import Ordered, Real
from pgeda.models.space import NamedSpace

_KEYS = {"ordered": set(), "integers": {"step"}, "real": {"log", "steps"}}
_FORMS = (
    'a list such as ["a", "b"], { ordered = [...] }, { integers = [LOW, HIGH] }, { real = [LOW, HIGH] } '
    "or { real = [LOW, HIGH], log = true }"
)


class SpaceFile(NamedTuple):
    variables: dict[Hashable, object]
    sense: str


def read_space(path: PathLike) -> dict[Hashable, object]:
    """Read a space from a TOML file.

    Parameters
    ----------
    path : path
        Each key is a variable: a list of categories, or a table with `ordered`, `integers` or `real`.
        A line `sense = "min"` is for the command line, and is not part of the space.

    Returns
    -------
    dict
        The argument `space` of `maximize` and `Optimizer`.

    Examples
    --------
    >>> import pathlib, pgeda
    >>> _ = pathlib.Path("space.toml").write_text('buffer = ["tris", "hepes"]\\nhours = { integers = [1, 8] }')
    >>> pgeda.read_space("space.toml")
    {'buffer': ['tris', 'hepes'], 'hours': range(1, 9)}
    """
    return read_space_file(path).variables


def read_space_file(path: PathLike, sense: str | None = None) -> SpaceFile:
    """`sense` is that of the command line, which must not contradict the file's."""
    with naming(path):
        entries = read_toml(path)
        sense = sense and sense.lower()
        if isinstance(entries.get("sense"), str):  # No variable is a bare word, so one may still have this name.
            stated = entries.pop("sense").lower()
            one_of("sense", stated, ["max", "min"])
            if sense not in (None, stated):
                raise InputError(f'the file has sense = "{stated}", and the command has --sense {sense}')
            sense = stated
        variables: dict[Hashable, object] = {}
        for name, entry in entries.items():
            if name.lower() in ("constraint", "constraints"):
                raise InputError(
                    f"{name}: a space file holds no constraints. Write a function that says whether a point is "
                    "allowed, and pass --constraint file.py:function. If this is a variable, rename it"
                )
            try:
                variables[name] = _kind(entry)
            except InputError as error:
                raise InputError(f"{name}: {error}") from None
        NamedSpace(variables)  # Its errors should name the file.
    return SpaceFile(variables, sense or "max")


def _kind(entry: object) -> object:
    if isinstance(entry, list):
        return entry
    if not isinstance(entry, dict):
        raise InputError(f"expected {_FORMS}, not {entry!r}")
    options: dict[str, Any] = {key.lower(): value for key, value in entry.items()}
    forms = [form for form in _KEYS if form in options]
    if len(forms) != 1:
        raise InputError(f"expected {_FORMS}, not a table with the keys {list(entry)}")
    (form,) = forms
    values = options.pop(form)
    for key in options.keys() - _KEYS[form]:
        raise InputError(f"{key!r} does not go with {form!r}, which takes {sorted(_KEYS[form]) or 'no other key'}")
    if not isinstance(values, list):
        raise InputError(f"{form} must be a list, not {values!r}")
    if form == "ordered":
        return Ordered(values)
    if len(values) != 2:
        raise InputError(f"{form} must be [LOW, HIGH], not {values}")
    low, high = values
    if form == "real":
        return Real(low, high, **options)
    if type(low) is not int or type(high) is not int or low > high:
        raise InputError(f"integers must be two whole numbers, the lower first, not {values}")
    return range(low, high + 1, whole_number("step", options.get("step", 1)))
