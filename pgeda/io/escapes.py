"""Names that a model file cannot hold. A character goes as _xHEX_, and the network's name says that this was done.

Without that mark a name such as pos_x1_y2 means itself. The markers of missing cells go in a comment on the last line.
"""

import re
from collections import Counter
from collections.abc import Callable

from pgeda.models.variables import Variables

_PLAIN_NETWORK = "pgeda"
_ESCAPED_NETWORK = "pgeda_escaped"  # Other tools keep a network's name when they save it again, and drop comments.
_ESCAPE = re.compile(r"_x([0-9A-F]{1,5}|10[0-9A-F]{4})_")
_LIKE_AN_ESCAPE = r"_(?=x[0-9A-F])"
_EMPTY_NAME = "\0"
_MARKER_NOTE = "pgeda: missing cells are"
_UNSAFE_IN_MARKER = r"[^A-Za-z0-9.-]|-(?=-|$)"  # An XML comment cannot have two hyphens in a row.
_UNSAFE_IN_RELEASE_0_1 = (
    r"[^A-Za-z0-9_]|_(?=x[0-9A-F]+(?![0-9A-Za-z]))|(?=variable|probability|network|table|default|property)."
)
_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]")  # But for tabs and line ends.


def for_writing(variables: Variables, unsafe_in_name: str, unsafe_in_state: str) -> tuple[str, Variables]:
    """The network's name, and the variables as text without the characters that match the patterns."""
    texts = _renamed(variables, str, str)
    if _labels(_escaped_variables(texts, unsafe_in_name, unsafe_in_state)) == _labels(texts):
        return _PLAIN_NETWORK, texts
    escaped = _escaped_variables(texts, f"{unsafe_in_name}|{_LIKE_AN_ESCAPE}", f"{unsafe_in_state}|{_LIKE_AN_ESCAPE}")
    return _ESCAPED_NETWORK, escaped


def marker_comments(variables: Variables, opening: str, closing: str = "") -> list[str]:
    """The last line of a file, if the variables have markers."""
    markers = [_escaped(marker, _UNSAFE_IN_MARKER, set()) for marker in variables.markers]
    return [f"{opening} {_MARKER_NOTE} {' '.join(markers)}{closing}"] if markers else []


def noted_markers(text: str) -> list[str]:
    last_line = text.rstrip().rpartition("\n")[2]
    listed = last_line.partition(_MARKER_NOTE)[2].removesuffix("-->")
    return [_unescaped(marker) for marker in listed.split()]


def restored(variables: Variables, network_name: str, has_old_layout: bool) -> Variables:
    """The variables of a file under their own names. `has_old_layout`: the file looks as pgeda 0.1.0 wrote them."""
    if network_name == _ESCAPED_NETWORK or (has_old_layout and _escaped_by_release_0_1(variables)):
        return _renamed(variables, _unescaped, _unescaped)
    return variables


def _escaped_by_release_0_1(variables: Variables) -> bool:
    """Those files have no mark. So every name must be just what that release made of some likely text."""
    twins = _case_twins([_unescaped(str(name)) for name in variables.names])
    for label in set(_labels(variables)):
        original = _unescaped(label)
        if _CONTROL_CHARACTER.search(original) or _escaped(original, _UNSAFE_IN_RELEASE_0_1, twins) != label:
            return False
    return True


def _escaped_variables(variables: Variables, unsafe_in_name: str, unsafe_in_state: str) -> Variables:
    twins = _case_twins([str(name) for name in variables.names])
    return _renamed(
        variables,
        lambda name: _escaped(name, unsafe_in_name, twins),
        lambda state: _escaped(state, unsafe_in_state, set()),
    )


def _case_twins(names: list[str]) -> set[str]:
    """In lower case, the names that differ only in case. pgmpy's BIF reader would take them for one."""
    return {name for name, count in Counter(name.lower() for name in names).items() if count > 1}


def _escaped(name: str, unsafe: str, twins: set[str]) -> str:
    if name.lower() in twins:
        unsafe += "|[A-Z]"
    return re.sub(unsafe, lambda character: f"_x{ord(character[0]):X}_", name or _EMPTY_NAME)


def _unescaped(name: str) -> str:
    original = _ESCAPE.sub(lambda code: chr(int(code[1], 16)), name)
    return "" if original == _EMPTY_NAME else original


def _labels(variables: Variables) -> list[str]:
    return [str(label) for labels in [variables.names, *variables.states] for label in labels]


def _renamed(variables: Variables, new_name: Callable[[str], str], new_state: Callable[[str], str]) -> Variables:
    names = [new_name(str(name)) for name in variables.names]
    states = [[new_state(str(state)) for state in labels] for labels in variables.states]
    return Variables(variables.cardinalities, names, states, variables.markers)
