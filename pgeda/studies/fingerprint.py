"""A fingerprint of the code and data that an object reaches, as they are in this process.

The walk follows closures, defaults, the globals that the bytecode reads, attributes and classes. At a library it
stops with the name and version. Each thing that it meets is a part with a path and a digest of its own, so that
the few parts which change when a function is called, such as counters and caches, can be told from the rest.
"""

from collections import deque
from dataclasses import dataclass, field
from types import FunctionType, ModuleType

from pgeda.io.user_code import is_library_file
from pgeda.studies.bytecode import digest
from pgeda.studies.descriptions import GENERATORS, describe

SEPARATOR = "\n"  # Between the steps of a path. No name or repr holds it.
_LONGEST_PATH = 400  # Or the paths of a linked list would take quadratic space.


@dataclass
class Fingerprint:
    """The parts of an object.

    Attributes
    ----------
    parts : dict
        The digest of each part, by its path.
    generators : set
        The paths of the random generators, whose state differs from call to call.
    sources : set
        The files of the user's functions and modules.
    """

    parts: dict[str, str] = field(default_factory=dict)
    generators: set[str] = field(default_factory=set)
    sources: set[str] = field(default_factory=set)


def fingerprint(root: object) -> Fingerprint:
    """Walk all that an object reaches.

    Parameters
    ----------
    root : object
        Such as an objective, a learner or an algorithm.

    Returns
    -------
    Fingerprint

    Examples
    --------
    >>> from functools import partial
    >>> fingerprint(partial(pow, 2)) == fingerprint(partial(pow, 2))
    True
    >>> fingerprint(partial(pow, 2)) == fingerprint(partial(pow, 3))
    False
    """
    found = Fingerprint()
    # The objects are kept beside their paths, so that no other takes the id of a temporary one.
    seen: dict[int, tuple[str, object]] = {}
    waiting: deque[tuple[str, object]] = deque([("", root)])
    while waiting:
        path, thing = waiting.popleft()
        if id(thing) in seen:
            found.parts[path] = digest("the same as " + seen[id(thing)][0])
            continue
        text, children = describe(thing)
        found.parts[path] = digest(text)
        if children and not isinstance(thing, tuple):  # Equal tuples are one object or two by chance.
            seen[id(thing)] = (path, thing)
        if issubclass(type(thing), GENERATORS):
            found.generators.add(path)
        found.sources.update(_source_files(thing))
        if len(path) > _LONGEST_PATH:
            path = path[: _LONGEST_PATH // 2] + digest(path)
        waiting.extend((path + SEPARATOR + name, child) for name, child in children.items())
    return found


def _source_files(thing: object) -> list[str]:
    file = None
    if type(thing) is FunctionType:
        file = thing.__code__.co_filename
    elif type(thing) is ModuleType:
        file = vars(thing).get("__file__")
    return [] if file is None or is_library_file(file) else [file]
