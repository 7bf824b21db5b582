"""What a function's bytecode says: its digest, and the globals and imports that it refers to."""

import dis
import hashlib
from collections.abc import Iterator
from types import CodeType
from typing import NamedTuple

_GLOBAL_LOADS = ("LOAD_GLOBAL", "LOAD_NAME")
_ATTRIBUTE_LOADS = ("LOAD_ATTR", "LOAD_METHOD")


class Import(NamedTuple):
    """An import statement within a function. A relative one's `module` starts with dots."""

    module: str
    names: tuple[str, ...]


def digest(content: str | bytes | memoryview) -> str:
    """A short hash, the same in every process."""
    if isinstance(content, str):
        content = content.encode(errors="backslashreplace")
    return hashlib.blake2b(content, digest_size=12).hexdigest()


def code_digest(code: CodeType) -> str:
    """A hash of what the code does, without its file and its line numbers."""
    constants = [_constant_text(constant) for constant in code.co_consts]
    arguments = (code.co_argcount, code.co_posonlyargcount, code.co_kwonlyargcount)
    names = (code.co_names, code.co_varnames, code.co_freevars, code.co_cellvars)
    return digest(repr((code.co_code, code.co_exceptiontable, constants, arguments, names)))


def _constant_text(constant: object) -> str:
    if isinstance(constant, CodeType):
        return code_digest(constant)
    if isinstance(constant, frozenset):  # Its order depends on PYTHONHASHSEED.
        return repr(sorted(map(_constant_text, constant)))
    return repr(constant)


def _instruction_lists(code: CodeType) -> Iterator[list[dis.Instruction]]:
    """Of the code, and of the functions and comprehensions within it."""
    yield [instruction for instruction in dis.get_instructions(code) if instruction.opname != "EXTENDED_ARG"]
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instruction_lists(constant)


def global_references(code: CodeType) -> list[tuple[str, ...]]:
    """Each global that is read, with the attributes that follow it: ("helper", "score") for `helper.score(x)`."""
    references: list[list[str]] = []
    for instructions in _instruction_lists(code):
        follows_global = False
        for instruction in instructions:
            if instruction.opname in _GLOBAL_LOADS:
                references.append([instruction.argval])
                follows_global = True
            elif follows_global and instruction.opname in _ATTRIBUTE_LOADS:
                references[-1].append(instruction.argval)
            else:
                follows_global = False
    return sorted(set(map(tuple, references)))


def imports(code: CodeType) -> Iterator[Import]:
    """The import statements within the code."""
    for instructions in _instruction_lists(code):
        for level, names, instruction in zip(instructions, instructions[1:], instructions[2:]):
            if instruction.opname == "IMPORT_NAME":
                yield Import("." * level.argval + instruction.argval, names.argval or ())
