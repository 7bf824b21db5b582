"""The papers' experiments. Each is an ordinary study file in the folder `papers`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

from pgeda._core.checks import one_of

if TYPE_CHECKING:
    from pgeda.studies.results import StudyResult


def paper_studies() -> dict[str, Path]:
    """The study files, by the names of their experiments."""
    files = Path(__file__).with_name("papers").glob("*.toml")
    return {path.stem: path for path in sorted(files)}


def study_file(name: str) -> Path:
    """The study file of one experiment."""
    files = paper_studies()
    one_of("the experiment", name.lower(), files)
    return files[name.lower()]


def reproduce(name: str, **options: Any) -> StudyResult:
    """Run one of the papers' experiments.

    Parameters
    ----------
    name : str
        Such as "table3". `pgeda reproduce` lists them.
    **options
        For `Study.run`.

    Returns
    -------
    StudyResult
        Its tables and figures, as from `Study.run`.

    Examples
    --------
    >>> from pgeda import reproduce
    >>> int(reproduce("sds", quick=True, workers=1).summary["runs"][0])
    3
    """
    from pgeda.studies.study import Study

    return Study.read(study_file(name)).run(**options)
