"""A named space as a TOML file (docs/formats.md)."""

from collections.abc import Hashable
from typing import Any

from pgeda._core.checks import whole_number
from pgeda._core.errors import InputError
from pgeda.io.text import PathLike, naming, read_toml
from pgeda.models.options import Ordered, Real
from pgeda.models.space import NamedSpace

_KEYS = {"ordered": set(), "integers": {"step"}, "real": {"log", "steps"}}
_FORMS = 'a list such as ["a", "b"], { ordered = [...] }, { integers = [LOW, HIGH] } or { real = [LOW, HIGH] }'


def read_space(path: PathLike) -> dict[Hashable, object]:
    """Read a space from a TOML file.

    Parameters
    ----------
    path : path
        Each key is a variable: a list of categories, or a table with `ordered`, `integers` or `real`.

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
    with naming(path):
        space: dict[Hashable, object] = {}
        for name, entry in read_toml(path).items():
            try:
                space[name] = _kind(entry)
            except InputError as error:
                raise InputError(f"{name}: {error}") from None
        NamedSpace(space)  # Its errors should name the file.
    return space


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
