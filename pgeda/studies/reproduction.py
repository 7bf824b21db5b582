"""The papers' experiments. Each is an ordinary study file in the folder `papers`."""

from pathlib import Path
from typing import Any

from pgeda.models.limits import one_of


def paper_studies() -> dict[str, Path]:
    return {path.stem: path for path in sorted(Path(__file__).with_name("papers").glob("*.toml"))}


def study_file(name: str) -> Path:
    one_of("the experiment", name.lower(), paper_studies())
    return paper_studies()[name.lower()]


def reproduce(name: str, **options: Any) -> Any:
    """Run one of the papers' experiments, such as "table3", with the options of `Study.run`."""
    from pgeda.studies.study import Study

    return Study.read(study_file(name)).run(**options)
