"""A study's problem, and its loading in the process that runs a job."""

import uuid
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any

import joblib

from pgeda.io.user_code import UserCode
from pgeda.models.adf import ADF
from pgeda.studies.data_files import logging_files
from pgeda.studies.named_problems import is_function_name, named_problem

_PROBLEMS_IN_MEMORY = 16  # A study with an instance for each seed may have thousands.


@dataclass(eq=False)
class Loaded:
    """A problem's function. One that was named has its `code`, and the digests of the `files` read on import."""

    function: Callable[..., Any]
    code: UserCode | None = None
    files: dict[str, str] = field(default_factory=dict)
    serial: str = field(default_factory=lambda: uuid.uuid4().hex)

    @cached_property
    def content(self) -> str | None:
        """The hash of an ADF, or None for a black box. The keys in existing stores depend on its formula."""
        if not isinstance(self.function, ADF):
            return None
        adf = self.function
        return joblib.hash([*adf.terms, adf.convention.sense, adf.optimum, adf.grid])


@lru_cache(_PROBLEMS_IN_MEMORY)
def _load(spec: str, format: str | None, folder: str, call: str) -> Loaded:
    if not is_function_name(spec, folder):
        return Loaded(named_problem(spec, format, folder=folder))
    with logging_files(folder) as log:
        code = UserCode(spec, folder)
    return Loaded(code.function, code, log.inputs)


@dataclass(frozen=True, eq=False)
class Problem:
    """A problem by name, or an ADF or a callable. A name is read where the job runs.

    `folder` is absolute. `call` differs for each call of `Study.run`, so that none uses what an earlier one read.
    """

    source: str | Callable[..., Any]
    format: str | None
    folder: str
    call: str
    n: int | None = None
    cardinalities: int | list[int] | None = None
    black_box: bool = False

    def load(self) -> Loaded:
        if isinstance(self.source, str):
            return _load(self.source, self.format, self.folder, self.call)
        return Loaded(self.source, serial=self.call)

    @property
    def function(self) -> Callable[..., Any]:
        return self.load().function

    @property
    def adf(self) -> ADF:
        function = self.function
        assert isinstance(function, ADF), "planning refuses a black box where the structure is needed"
        return function

    def active(self) -> AbstractContextManager[None]:
        """The context in which to call the function."""
        code = self.load().code
        return nullcontext() if code is None else code.active()

    def arguments(self) -> dict[str, Any]:
        """For `maximize`."""
        function = self.function
        if not isinstance(function, ADF):
            return {"function": function, "n": self.n, "cardinalities": self.cardinalities}
        if self.black_box:
            return {"function": lambda x: function(x), "cardinalities": function.cardinalities, "vectorized": True}
        return {"function": function}
