"""Writes api.md from the docstrings."""

import inspect
import re
from pathlib import Path
from typing import Any

import pgeda


def _signature(thing: Any) -> str:
    signature = inspect.signature(thing)
    bare = [part.replace(annotation=part.empty) for part in signature.parameters.values() if part.name != "self"]
    return str(signature.replace(parameters=bare, return_annotation=signature.empty))


def _text(thing: Any) -> str:
    return inspect.cleandoc(thing.__doc__ or "")


def _markdown(thing: Any) -> str:
    """The summary as text, and the numpydoc sections as they are."""
    summary, _, details = _text(thing).partition("\n\n")
    return f"{summary}\n\n```text\n{details}\n```" if details else summary


def _entry(name: str, thing: Any) -> str:
    is_built_by_users = not inspect.isclass(thing) or not (
        issubclass(thing, Exception) or name in ("Result", "Generation", "GibbsRun", "Study")
    )
    parts = [f"### {name}", *[f"`{name}{_signature(thing)}`" for _ in range(is_built_by_users)], _markdown(thing)]
    members = []
    for key, member in vars(thing).items() if inspect.isclass(thing) else ():
        member = getattr(member, "__func__", member)
        is_code = inspect.isfunction(member) or hasattr(member, "fget") or hasattr(member, "func")
        if is_code and not key.startswith("_") and member.__doc__:
            call = _signature(member).replace("(cls, ", "(") if inspect.isfunction(member) else ""
            summary = _text(member).partition("\n\n")[0]
            members.append(f"- `.{key}{call}`: " + re.sub(r"\s+", " ", summary))
    return "\n\n".join(filter(None, [*parts, "\n".join(members)]))


def reference() -> str:
    public = {name: getattr(pgeda, name) for name in sorted(pgeda.__all__, key=str.lower)}
    sections: dict[str, list[str]] = {}
    for name, thing in public.items():
        if inspect.ismodule(thing):
            own = {key: member for key, member in vars(thing).items() if inspect.isfunction(member) and key[0] != "_"}
            entries = [_entry(f"{name}.{key}", f) for key, f in own.items() if f.__module__.startswith(thing.__name__)]
            sections.setdefault(name, []).extend(entries)
        else:
            sections.setdefault(thing.__module__.split(".")[1], []).append(_entry(name, thing))
    body = [f"## {title.capitalize()}\n\n" + "\n\n".join(entries) for title, entries in sorted(sections.items())]
    return "\n\n".join(["# API reference", "Every name is an attribute of `pgeda`.", *body]) + "\n"


if __name__ == "__main__":
    Path(__file__).with_name("api.md").write_text(reference(), "utf-8")
