import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "quick", max_examples=40, deadline=None, derandomize=True, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


@pytest.fixture
def data():
    """The public problem files, which are not part of the project."""
    folder = Path(os.environ.get("PGEDA_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("the public data files are not here")
    return folder


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Runs a command in an empty folder, and gives (status, output, errors)."""
    from pgeda.cli.main import run

    monkeypatch.chdir(tmp_path)

    def command(*arguments):
        capsys.readouterr()
        status = run([str(argument) for argument in arguments])
        output, errors = capsys.readouterr()
        return status, output, "".join(line for line in errors.splitlines(True) if "compiling" not in line)

    return command
