"""A study: problems x algorithms x settings x seeds.

It runs in three phases, each of which needs the one before: the optima that serve as targets, the minimal
populations, and the runs themselves.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd
import pydantic

from pgeda._core.checks import whole_number
from pgeda._core.errors import InputError
from pgeda._core.notebook import html_form
from pgeda.io.text import PathLike, naming, read_toml
from pgeda.models.convention import Convention
from pgeda.studies.cases import Case
from pgeda.studies.jobs import Job
from pgeda.studies.labels import joined, labelled
from pgeda.studies.named_code import names_in
from pgeda.studies.plan import Run, plan
from pgeda.studies.results import StudyResult
from pgeda.studies.runner import Runner, running
from pgeda.studies.workers import Outcome

_QUICK_RUNS = 3  # Enough for every table to have its intervals.
_LISTS_SHOWN = ("problems", "families", "sizes", "algorithms", "budgets", "record", "recorder_makers")
_VALUES_SHOWN = ("runs", "target", "max_evaluations", "max_seconds", "black_box", "accuracy")


class Study(Case):
    """Runs of every algorithm with every combination of its `settings` on every problem, one for each seed.

    Parameters
    ----------
    **keys
        The keys of a study file, as in the manual's page on studies. Problems, algorithms and settings may also be
        objects, and a dict gives problems and algorithms their labels. A wrong key is named before anything runs.

    Examples
    --------
    >>> from pgeda import Study
    >>> study = Study(problems="onemax:10", algorithms="umda", settings={"population": [50, 100]}, runs=3)
    >>> len(study.run(workers=1).runs)
    6
    """

    title: str = "Study"
    description: str = ""
    cases: list[Case] = []  # noqa: RUF012 - pydantic copies a default
    folder: str = "."

    def __init__(self, **keys: Any) -> None:
        try:
            super().__init__(**keys)
        except pydantic.ValidationError as error:
            first = error.errors()[0]
            place = " ".join(str(part + 1 if isinstance(part, int) else part) for part in first["loc"])
            if first["type"] == "extra_forbidden":
                raise InputError(f"{place}: unknown key; the keys are {', '.join(Study.model_fields)}") from None
            raise InputError(f"{place}: {first['msg'].lower()}, not {first['input']!r}") from None

    @classmethod
    def read(cls, path: PathLike) -> Study:
        """Read a study file and check it.

        Parameters
        ----------
        path : str or path
            A TOML file. The paths in it start from its folder.

        Returns
        -------
        Study
            Ready to `run`.

        Examples
        --------
        >>> import pathlib, pgeda
        >>> _ = pathlib.Path("small.toml").write_text('problems = "onemax:10"')
        >>> pgeda.Study.read("small.toml").title
        'small'
        """
        with naming(path):
            keys = {"title": Path(path).stem} | read_toml(path) | {"folder": str(Path(path).resolve().parent)}
            study = cls(**keys)
            study._plan(quick=False)
        return study

    def run(
        self,
        store: PathLike | None = None,
        *,
        workers: int | None = None,
        scheduler: str | None = None,
        progress: bool | None = None,
        quick: bool = False,
    ) -> StudyResult:
        """Make the runs that the store does not have yet.

        A run that raises or whose worker dies is recorded with its error. Ctrl-C raises KeyboardInterrupt, and the
        finished runs stay in the store.

        Parameters
        ----------
        store : str or path, optional
            An SQLite file that takes each run as it finishes. Its rows are reused while code and data are the same.
        workers : int, optional
            The number of processes; by default one for each core.
        scheduler : str, optional
            The address of a Dask scheduler, whose cluster then does the work.
        progress : bool, optional
            Whether to show a bar. By default a terminal or a notebook gets one.
        quick : bool
            Make three runs of each, of the cases marked quick if there are any. Every output then says so.

        Returns
        -------
        StudyResult
            With the tables `runs`, `summary`, `scaling`, `comparisons`, `fixed_budget`, `budget_comparisons` and
            `curves`, and the number of rows `reused`.

        Examples
        --------
        >>> from pgeda import Study
        >>> result = Study(problems="onemax:10", runs=2).run(workers=1)
        >>> result.runs["value"].tolist(), result.reused
        ([10.0, 10.0], 0)
        """
        runs = self._plan(quick)
        count = whole_number("workers", workers) if workers else None
        entries = [_Entry(run, run.instance.target) for run in runs]
        with running([run.job for run in runs], store, count, scheduler, progress) as runner:
            _find_targets(entries, runner)
            _find_populations(entries, runner)
            _make_runs(entries, runner)
        rows = [row for entry in entries for row in entry.rows()]
        labels = dict.fromkeys(key for run in runs for key in run.labels if key != "seed")
        budgets = {}
        for number, case in enumerate(self._cases(quick), 1):
            if case.budgets:
                budgets[number] = sorted(case.budgets)
            elif case.max_evaluations:
                budgets[number] = [case.max_evaluations]
        return StudyResult.of_rows(self.title, self.description, rows, list(labels), quick, budgets)

    def _files(self) -> list[Path]:
        """The files that the study may read."""
        names = []
        for case in self._cases(quick=False):
            for _, source in labelled(case.problems or []):
                names += source if isinstance(source, list) else [source]
            names += [spec.rpartition(":")[0] for spec in names_in(dict(case))]
        return [Path(self.folder, name) for name in names if isinstance(name, str)]

    def _repr_html_(self) -> str:
        rows = []
        for case in self._cases(quick=False):
            lists = {key: getattr(case, key) for key in _LISTS_SHOWN} | case.settings
            if case.kind != "optimize":
                del lists["algorithms"]
            row = {key: joined(label for label, _ in labelled(things)) for key, things in lists.items() if things}
            rows.append(row | {key: str(getattr(case, key)) for key in _VALUES_SHOWN if getattr(case, key)})
        facts = {"description": self.description.strip() or None, "kind": self.kind}
        return html_form(self.title, facts, {"Cases": pd.DataFrame(rows)})

    def _plan(self, quick: bool) -> list[Run]:
        return plan(self._cases(quick), str(Path(self.folder).resolve()))

    def _cases(self, quick: bool) -> list[Case]:
        cases = [self._completed(own) for own in self.cases or [Case()]]
        if quick:
            marked = [case for case in cases if case.quick]
            cases = [_shortened(case) for case in marked or cases]
        return cases

    def _completed(self, own: Case) -> Case:
        """A case with the study's values for the keys that it omits."""
        shared = Case(**{key: getattr(self, key) for key in Case.model_fields})
        given = {key: getattr(own, key) for key in own.model_fields_set}
        return shared.model_copy(update=given | {"settings": self.settings | own.settings})


def _shortened(case: Case) -> Case:
    changes: dict[str, object] = {
        "runs": min(case.runs, _QUICK_RUNS),
        "sizing_runs": min(case.sizing_runs, _QUICK_RUNS),
    }
    if case.quick_problems:
        changes |= {"problems": case.quick_problems, "families": None, "sizes": None, "targets": None}
    return case.model_copy(update=changes)


@dataclass
class _Entry:
    """A run, with what the phases have found for it. An error in any phase is its `outcome`, and ends it."""

    run: Run
    target: float | None
    optimum: str | None = None
    population: int | None = None
    outcome: Outcome | None = None

    def limits(self) -> dict[str, Any]:
        case = self.run.case
        return {"target": self.target, "max_evaluations": case.max_evaluations, "max_seconds": case.max_seconds}

    def set_population(self, unscaled: int) -> None:
        self.population = max(round(unscaled * self.run.configuration.population_factor), 1)

    def job(self) -> Job:
        if self.run.case.kind != "optimize":
            return self.run.job
        options = self.limits() | {"population": self.population}
        case = self.run.case
        return replace(self.run.job, options=options, needs_history=bool(case.budgets or case.record))

    def rows(self) -> list[dict[str, Any]]:
        """One row, or for an analysis one for each of its models."""
        configuration = self.run.configuration
        known = self.run.labels | {"family": self.run.family}
        if self.run.case.kind == "optimize":
            convention = Convention(self.run.instance.sense)
            known["sense"] = convention.sense
            known["target"] = None if self.target is None else convention.file_value(self.target)
        if self.optimum is not None:
            known["optimum"] = self.optimum
        known |= {f"paper_{name}": value for name, value in self.run.case.paper.items()}
        is_derived = configuration.population == "minimal" or configuration.population_factor != 1
        if self.population is not None and is_derived:
            known["population_used"] = self.population
        outcome = dict(self.outcome or {})
        parts = outcome.pop("rows", [{}])
        return [known | part | outcome for part in parts]


def _find_targets(entries: list[_Entry], runner: Runner) -> None:
    """Where the study gives no target, it is the optimum of the ADF."""
    unknown = []
    for entry in entries:
        instance = entry.run.instance
        if entry.run.case.kind != "optimize" or instance.is_target_given or not instance.is_adf:
            continue
        if entry.target is None:
            unknown.append(entry)
        else:
            entry.optimum = "proved"
    jobs = [Job("optimum", entry.run.job.problem) for entry in unknown]
    for entry, outcome in zip(unknown, runner.outcomes(jobs, "optima")):
        if "error" in outcome:
            entry.outcome = outcome
        else:
            entry.target = outcome["target"]
            entry.optimum = outcome["optimum"]


def _find_populations(entries: list[_Entry], runner: Runner) -> None:
    unknown = []
    jobs = []
    for entry in entries:
        case = entry.run.case
        population = entry.run.configuration.population
        if population == "minimal" and entry.outcome is None:
            options = entry.limits() | {"failure_rate": case.failure_rate, "runs": case.sizing_runs}
            unknown.append(entry)
            jobs.append(replace(entry.run.job, kind="sizing", seed=case.seed, options=options, record={}))
        elif population not in (None, "minimal"):
            entry.set_population(int(population))
    for entry, outcome in zip(unknown, runner.outcomes(jobs, "populations")):
        if "error" in outcome:
            entry.outcome = outcome
        else:
            entry.set_population(outcome["population"])


def _make_runs(entries: list[_Entry], runner: Runner) -> None:
    ready = [entry for entry in entries if entry.outcome is None]
    for entry, outcome in zip(ready, runner.outcomes([entry.job() for entry in ready], "runs")):
        entry.outcome = outcome
