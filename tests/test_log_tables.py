"""LG files: UAI with natural logs for entries."""

import lzma
import math

import pytest

import pgeda
from pgeda.io.files import read_model

TEXT = "MARKOV 2 2 2 2 1 0 2 0 1 2 0 2 4 3 0.5 0 2"


@pytest.mark.parametrize("name", ["a.LG", "a.lg", "a.LG.xz"])
def test_entries_are_logs_even_if_none_is_negative(tmp_path, name):
    (tmp_path / name).write_bytes(lzma.compress(TEXT.encode()) if name.endswith("xz") else TEXT.encode())
    result = pgeda.maximize(pgeda.read_problem(tmp_path / name))
    assert (result.value, result.x.tolist(), result.proved) == (4, [1, 1], True)
    assert read_model(tmp_path / name)([0, 1]) == 0.5


def test_the_format_overrides_the_name_and_evidence_applies(tmp_path):
    (tmp_path / "a.uai").write_text("BAYES 2 2 2 1 2 0 1 4 -1 -inf -900 2")
    (tmp_path / "a.uai.evid").write_text("1 1 0")
    function = pgeda.read_problem(tmp_path / "a.uai", "lg")
    assert function([[0, 0], [0, 1], [1, 0], [1, 1]]).tolist() == [-1, -math.inf, -900, -math.inf]
    with pytest.raises(pgeda.InputError, match="--format lg"):
        pgeda.read_problem(tmp_path / "a.uai")


@pytest.mark.parametrize("entry", ["inf", "nan", "1e999"])
def test_a_log_that_is_no_value_is_refused(tmp_path, entry):
    (tmp_path / "a.LG").write_text(f"MARKOV 1 2 1 1 0\n2 0 {entry}")
    with pytest.raises(pgeda.InputError, match="line 2"):
        pgeda.read_problem(tmp_path / "a.LG")
