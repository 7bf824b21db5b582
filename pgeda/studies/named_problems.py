"""Problems as the command line and study files name them: a file, or a built-in such as trap:n=50,k=5."""

import re
from collections.abc import Callable
from pathlib import Path

from pgeda import problems
from pgeda._core.calls import call, parse_call
from pgeda._core.errors import InputError
from pgeda.io.files import Evidence, read_problem, with_evidence, with_sense
from pgeda.models.adf import ADF

BUILT_IN: dict[str, Callable[..., ADF]] = {
    name: getattr(problems, name) for name in problems.__all__ if name != "shuffled"
}


def is_built_in(spec: str, folder: str = ".") -> bool:
    return re.split(r"[:(]", spec)[0].strip().lower() in BUILT_IN and not Path(folder, spec).is_file()


def is_function_name(spec: str, folder: str = ".") -> bool:
    return (
        bool(re.fullmatch(r"(.+\.py|[\w.]+):[^\W\d][\w.]*", spec))
        and not is_built_in(spec, folder)
        and not Path(folder, spec).exists()
    )


def named_problem(
    spec: str,
    format: str | None = None,
    sense: str | None = None,
    instance: int | None = None,
    evidence: Evidence = None,
    folder: str = ".",
) -> ADF:
    if is_built_in(spec, folder):
        if format is not None or instance is not None:
            raise InputError(f"a format or an instance applies to a file, and {spec} is a built-in problem")
        name, arguments, settings = parse_call(spec)
        return with_evidence(with_sense(call(name, BUILT_IN[name], arguments, settings), sense), evidence)
    if not Path(folder, spec).exists():
        raise InputError(f"{spec} is neither a file nor a built-in problem ({', '.join(BUILT_IN)})")
    return read_problem(Path(folder, spec), format, sense, instance, evidence)
