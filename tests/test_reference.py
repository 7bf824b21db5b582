"""The reference has every public name, each fully described, and every type that those lead to."""

import ast
import builtins
import dataclasses
import doctest
import functools
import importlib
import inspect
import re
import typing
from pathlib import Path

from numpydoc.docscrape import NumpyDocString

import pgeda

REFERENCE = Path(__file__).parents[1] / "docs" / "reference"
DIRECTIVE = re.compile(r"^\.\. ([\w:]+):: ([\w.]+)(.*)\n((?:   :.*\n)*)", re.MULTILINE)


class Entry(typing.NamedTuple):
    """`shows_call` is false for a class that users receive and never build: its entry overrides the signature."""

    shows_call: bool
    options: str


def read_entries():
    entries = {}
    for page in sorted(REFERENCE.glob("*.rst")):
        module = None
        for directive, name, signature, options in DIRECTIVE.findall(page.read_text("utf-8")):
            if directive == "currentmodule":
                module = name
            elif module:
                entries[f"{module}.{name}"] = Entry(not signature, options)
    return entries


def public_names(module, prefix):
    """A module's `__all__`, or without one the functions that it defines, and so on for the modules among those."""
    functions = inspect.getmembers(module, inspect.isfunction)
    own = [name for name, function in functions if function.__module__.startswith(module.__name__) and name[0] != "_"]
    names = {}
    for name in getattr(module, "__all__", own):
        thing = getattr(module, name)
        if inspect.ismodule(thing):
            names |= public_names(thing, f"{prefix}.{name}")
        else:
            names[f"{prefix}.{name}"] = thing
    return names


ENTRIES = read_entries()
PUBLIC = public_names(pgeda, "pgeda")


def code_of(member):
    """The function behind a method or a property."""
    for attribute in ("fget", "func", "__func__"):
        member = getattr(member, attribute, member)
    return member


def shown_members(name):
    """As autodoc chooses them: the class's own, with a docstring, and not excluded."""
    options = ENTRIES[name].options if name in ENTRIES else ""
    if ":members:" not in options:
        return {}
    excluded = re.findall(r"\w+", options.partition(":exclude-members:")[2])
    members = {key: member for key, member in vars(PUBLIC[name]).items() if key[0] != "_" and key not in excluded}
    return {key: member for key, member in members.items() if inspect.isfunction(code_of(member)) and member.__doc__}


def is_called(name):
    return callable(PUBLIC[name]) and name in ENTRIES and ENTRIES[name].shows_call


def described(thing, section):
    """The items of a docstring's section by name. One item may have several."""
    items = NumpyDocString(inspect.getdoc(thing) or "")[section]
    return {name.strip(" *\\"): item for item in items for name in item.name.split(",")}


@functools.cache
def imports_of(module):
    """For each name that a module takes from pgeda, also only for type checkers: its module and its name there."""
    nodes = [node for node in ast.walk(ast.parse(inspect.getsource(module))) if isinstance(node, ast.ImportFrom)]
    own = [node for node in nodes if node.module.startswith("pgeda")]
    return {alias.asname or alias.name: (node.module, alias.name) for node in own for alias in node.names}


def types_in(annotation, module):
    """The classes of pgeda in an annotation, through aliases, strings and generic types."""
    if isinstance(annotation, typing.ForwardRef):
        annotation = annotation.__forward_arg__
    if isinstance(annotation, str):
        return {kind for name in names_in(annotation) for kind in types_named(name, module)}
    if typing.get_origin(annotation) is typing.Literal:
        return set()
    if inspect.isclass(annotation) and annotation.__module__.startswith("pgeda."):
        return {annotation}
    parts = annotation if isinstance(annotation, list) else typing.get_args(annotation)
    return {kind for part in parts for kind in types_in(part, module)}


def names_in(text):
    return {node.id for node in ast.walk(ast.parse(text)) if isinstance(node, ast.Name)}


def types_named(name, module):
    """An alias that is a string means what its names mean in the module that defines it."""
    if name in imports_of(module):
        source, name = imports_of(module)[name]
        return types_named(name, importlib.import_module(source))
    return types_in(getattr(module, name, None), module)


def types_reached(name):
    """Those in an entry's signature, its attributes, and the signatures of its members."""
    thing = PUBLIC[name]
    annotated = [code_of(member) for member in shown_members(name).values()]
    if inspect.isfunction(thing):
        annotated.append(thing)
    annotations = [(annotation, each) for each in annotated for annotation in each.__annotations__.values()]
    if inspect.isclass(thing):
        shown = set(described(thing, "Attributes"))
        if is_called(name):
            shown |= set(inspect.signature(thing).parameters)
        for base in thing.__mro__:
            fields = inspect.get_annotations(base)
            if is_called(name) and "__init__" in vars(base) and not dataclasses.is_dataclass(base):
                fields |= getattr(base.__init__, "__annotations__", {})
            annotations += [(annotation, base) for field, annotation in fields.items() if field in shown]
    return {kind for annotation, owner in annotations for kind in types_in(annotation, inspect.getmodule(owner))}


def callables():
    """All that a user calls: functions, the classes that users build, and methods."""
    found = {name: thing for name, thing in PUBLIC.items() if is_called(name)}
    for name in PUBLIC:
        for key, member in shown_members(name).items():
            if not isinstance(member, property | functools.cached_property):
                found[f"{name}.{key}"] = code_of(member)
    return found


def test_the_entries_are_the_public_names():
    assert set(ENTRIES) == set(PUBLIC)


def test_every_type_that_reaches_a_user_is_exported():
    # The forms of a flat model are handed on and never looked into, so their union stands for them.
    exported = {*PUBLIC.values(), *typing.get_args(pgeda.FlatModel)}
    hidden = {name: types_reached(name) - exported for name in PUBLIC}
    assert {name: kinds for name, kinds in hidden.items() if kinds} == {}


def test_the_walk_follows_aliases_strings_and_attributes():
    assert {pgeda.Linear, pgeda.Generation, pgeda.ADF, pgeda.Result} <= types_reached("pgeda.maximize")
    assert {pgeda.Sample, pgeda.Population, pgeda.Surrogate} <= types_reached("pgeda.EDA")
    assert {pgeda.Cumulants, pgeda.ADF} <= types_reached("pgeda.Exact")
    assert pgeda.ADF in types_reached("pgeda.Discovery")


def test_every_documented_error_and_warning_is_exported():
    for name, thing in callables().items():
        docstring = NumpyDocString(inspect.getdoc(thing))
        for item in docstring["Raises"] + docstring["Warns"]:
            for error in re.findall(r"\w+", item.type):
                assert error in pgeda.__all__ or hasattr(builtins, error), name


def test_every_parameter_is_described():
    wrong = {}
    for name, thing in callables().items():
        parameters = set(inspect.signature(thing).parameters) - {"self", "cls"}
        explained = {key for key, item in described(thing, "Parameters").items() if item.desc}
        if parameters != explained:
            wrong[name] = parameters ^ explained
    assert wrong == {}


def test_what_each_function_returns_is_described():
    silent = []
    for name, thing in callables().items():
        if inspect.isfunction(thing) and thing.__annotations__["return"] not in (None, "None"):
            returns = NumpyDocString(inspect.getdoc(thing))["Returns"]
            if not returns or not all(item.desc for item in returns):
                silent.append(name)
    assert silent == []


def test_the_fields_of_each_named_tuple_are_described():
    for name, thing in PUBLIC.items():
        fields = set(getattr(thing, "_fields", ()))
        assert fields <= {*described(thing, "Attributes"), *described(thing, "Parameters")}, name


def test_each_core_name_has_an_example():
    """pytest runs every example as a doctest."""
    core = re.findall(r"^   (\w+)$", (REFERENCE / "index.rst").read_text("utf-8"), re.MULTILINE)
    assert core[0] == "maximize"
    assert [name for name in core if not doctest.DocTestParser().get_examples(getattr(pgeda, name).__doc__)] == []


def test_each_example_imports_what_it_uses_from_pgeda_itself():
    """A doctest sees its module's names, and a reader who copies it does not."""
    for name, thing in (PUBLIC | callables()).items():
        code = "".join(example.source for example in doctest.DocTestParser().get_examples(thing.__doc__ or ""))
        assert "from pgeda." not in code, name
        assert not code or re.search(r"import .*pgeda|from pgeda import", code), name
