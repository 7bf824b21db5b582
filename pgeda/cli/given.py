"""What the commands that ask a saved model share: its file, and the option --given."""

from collections.abc import Hashable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NamedTuple

from typer import Option

from pgeda._core.errors import InputError

if TYPE_CHECKING:
    from pgeda.models.adf import ADF
    from pgeda.models.network import Network
    from pgeda.models.variables import Variables

Given = Annotated[
    list[str] | None,
    Option(metavar="COLUMN=VALUE", help="A known value; may be repeated. A number stands for the bin that holds it."),
]


class GivenCell(NamedTuple):
    text: str
    state: Hashable


def model_argument(path: Path, format: str | None) -> "ADF | Network":
    from pgeda.io.files import has_table_suffix, read_model

    try:
        return read_model(path, format)
    except InputError:
        if has_table_suffix(path):
            raise InputError(
                f"{path} is a table, but the model comes first: give the file that `pgeda learn -o` saved"
            ) from None
        raise


def variable_named(text: str, variables: "Variables") -> int:
    """A name that is a number is text on the command line."""
    from pgeda.models.frames import matching_labels

    return variables.index(matching_labels([text], variables.names).get(text, text))


def given_states(choices: list[str] | None, variables: "Variables") -> dict[Hashable, GivenCell]:
    observed = {}
    for choice in choices or []:
        column, equals, text = (part.strip() for part in choice.partition("="))
        if not equals:
            raise InputError(f"--given takes COLUMN=VALUE, not {choice!r}")
        variable = variable_named(column, variables)
        name = variables.names[variable]
        if name in observed:
            raise InputError(f"--given names {name!r} twice")
        observed[name] = GivenCell(text, variables.states[variable][variables.state_index(variable, text)])
    return observed


def given_lines(observed: dict[Hashable, GivenCell]) -> list[str]:
    """Each given value, with the bin that a number fell in."""
    from pgeda.models.bins import is_bin

    return [
        f"given {name} in {state}, the bin that holds {text}"
        if is_bin(state) and not is_bin(text)
        else f"given {name} = {state}"
        for name, (text, state) in observed.items()
    ]
