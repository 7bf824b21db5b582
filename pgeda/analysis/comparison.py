"""Bayesian-network learning against factor-graph learning, on one problem or one table."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Sequence
from functools import partial
from itertools import product
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from pgeda._core.arrays import take
from pgeda._core.checks import random_generator, real_number, whole_number
from pgeda._core.errors import InputError, TooLargeError
from pgeda.analysis.accuracy import model_edges
from pgeda.inference.distributions import kl, log_partition
from pgeda.inference.exact.boltzmann import Exact
from pgeda.inference.exact.elimination import TooWideError
from pgeda.inference.sampling.importance import estimate_log_partition
from pgeda.interop.coerce import Model, as_adf
from pgeda.learning.counts.sample import Sample
from pgeda.learning.factor_graphs.default import learn_factors
from pgeda.learning.factor_graphs.learn_fg import LearnFG
from pgeda.learning.networks.bayesian import learn_network
from pgeda.learning.networks.parameters import fit_network
from pgeda.models.adf import ADF
from pgeda.models.frames import is_frame
from pgeda.models.network import Families, Network
from pgeda.models.terms import evaluate
from pgeda.theory.factorization import fitting_population

# LEARN-FG's defaults fit a grid, on which an edge has six neighbours. They are lowered until it stays within these.
_TABLE_K = 2
_DEFAULT_B = 6
_LEARN_FG_SECONDS = 1.0
_LEARN_FG_SCOPES = 5000

# For a model that is too wide for an exact figure. More of each trades time for a smaller error.
_ESTIMATION_POINTS = 20_000
_ESTIMATION_CHAINS = 64
_ESTIMATION_STEPS = 300

_FDA_PRIOR = 0.5  # As the learned network has.
_FEWEST_FOLDS = 5  # With fewer repeats, each still holds out only a fifth.
_T_QUANTILE = 0.975  # For a two-sided 95% interval.


class _Learned(NamedTuple):
    model: ADF | Network
    note: str = ""


Row: TypeAlias = dict[str, object]
Learners: TypeAlias = dict[str, Callable[[Sample], _Learned]]
Measure: TypeAlias = Callable[[ADF | Network], tuple[Row, str]]  # The figures, and a note on them.


def _affordable_learn_fg(k: int, b: int, epsilon: float, sample: Sample) -> _Learned:
    """With the largest k, and then the largest b, that take about a second."""
    for lower_k, lower_b in product(range(k, 0, -1), range(b, -1, -1)):
        try:
            steps = LearnFG(sample, lower_k, lower_b, epsilon)
            if steps.cost.seconds <= _LEARN_FG_SECONDS and steps.cost.scopes <= _LEARN_FG_SCOPES:
                return _Learned(steps.adf, f"k={lower_k}, b={lower_b}")
        except TooLargeError:
            continue
    raise TooLargeError("LEARN-FG is out of reach")


def _fitted_factorization(families: Families, sample: Sample) -> _Learned:
    return _Learned(fit_network(sample, families, _FDA_PRIOR))


def _learners(k: int, b: int, epsilon: float) -> Learners:
    return {
        "Bayesian network": lambda sample: _Learned(learn_network(sample)),
        "LEARN-FG": partial(_affordable_learn_fg, k, b, epsilon),
        "factor graph": lambda sample: _Learned(learn_factors(sample)),
    }


def _parameters(model: ADF | Network) -> int:
    if isinstance(model, Network):
        _, row_lengths = model.row_spans()
        return int((row_lengths - 1).sum())
    return model.parameters or 0


def _log_partition(model: ADF | Network, rng: np.random.Generator) -> tuple[float, str]:
    try:
        return log_partition(model), ""
    except TooWideError:
        seed = int(rng.integers(2**32))
        estimate = estimate_log_partition(model, _ESTIMATION_CHAINS, _ESTIMATION_STEPS, seed)
        return max(estimate.value, estimate.reverse), "ln Z estimated"


def _measured(learners: Learners, sample: Sample, measure: Measure) -> list[Row]:
    rows = []
    for name, learn in learners.items():
        row: Row = {"model": name, "size": len(sample)}
        rows.append(row)
        started = time.perf_counter()
        try:
            model, learning_note = learn(sample)
        except TooLargeError as error:
            row["note"] = str(error)
            continue
        seconds = time.perf_counter() - started
        figures, measuring_note = measure(model)
        row.update(figures)
        row["parameters"] = _parameters(model)
        row["seconds"] = seconds
        row["note"] = "; ".join(note for note in (learning_note, measuring_note) if note)
    return rows


def _on_problem(
    function: ADF, beta: float, sizes: Sequence[int], repeats: int, learners: Learners, rng: np.random.Generator
) -> list[Row]:
    exact = Exact(function, beta)
    truth = function.scaled(beta)
    true_edges = function.edges()

    def divergence(model: ADF | Network) -> tuple[float, str]:
        try:
            return kl(truth, model), ""
        except TooWideError:
            log_z, _ = _log_partition(model, rng)
            points = exact.draw(_ESTIMATION_POINTS, rng)
            log_ratios = evaluate(truth.terms, points) - evaluate(as_adf(model).terms, points)
            return float(np.mean(log_ratios)) + log_z - exact.log_partition, "KL estimated"

    def measure(model: ADF | Network) -> tuple[Row, str]:
        nats, note = divergence(model)
        edges = model_edges(model, function.variables)
        figures: Row = {
            "kl": nats,
            "correct_edges": len(edges & true_edges),
            "spurious_edges": len(edges - true_edges),
            "missed_edges": len(true_edges - edges),
        }
        return figures, note

    rows = []
    for size in sizes:
        families = fitting_population(function, whole_number("a size", size)).families
        with_fda: Learners = {"FDA factorization": partial(_fitted_factorization, families), **learners}
        for _ in range(repeats):
            sample = Sample(function.variables, exact.draw(size, rng))
            rows += _measured(with_fda, sample, measure)
    return rows


def _held_out_figures(held_out: Sample, rng: np.random.Generator, model: ADF | Network) -> tuple[Row, str]:
    log_z, note = _log_partition(model, rng)
    likelihood = float(evaluate(as_adf(model).terms, held_out.points).mean()) - log_z
    return {"log_likelihood": likelihood, "edges": len(model_edges(model, held_out.variables))}, note


def _on_table(frame: pd.DataFrame, repeats: int, learners: Learners, rng: np.random.Generator) -> list[Row]:
    whole = Sample.of_frame(frame)
    folds = max(repeats, _FEWEST_FOLDS)
    if len(whole) < 2 * folds:
        raise InputError(f"a comparison needs at least {2 * folds} rows, and the table has {len(whole)}")
    order = rng.permutation(len(whole))
    fold_size = len(whole) // folds
    rows = []
    for fold in range(repeats):
        rotated = np.roll(order, -fold * fold_size)
        held_out = Sample(whole.variables, take(whole.points, rotated[:fold_size]))
        training = Sample(whole.variables, take(whole.points, rotated[fold_size:]))
        rows += _measured(learners, training, partial(_held_out_figures, held_out, rng))
    return rows


def _summary(rows: list[Row], figure: str, repeats: int) -> pd.DataFrame:
    runs = pd.DataFrame(rows).groupby(["size", "model"], sort=False)
    table = runs.mean(numeric_only=True)
    t_value = stdtrit(repeats - 1, _T_QUANTILE) if repeats > 1 else math.nan
    margin = runs[figure].sem() * t_value
    low = table[figure] - margin
    if figure == "kl":
        low = low.clip(lower=0)
    table.insert(1, f"{figure}_low", low)
    table.insert(2, f"{figure}_high", table[figure] + margin)
    return table.assign(note=runs["note"].max()).reset_index()


def compare(
    f_or_frame: Model | pd.DataFrame,
    sizes: Sequence[int] = (300, 3000, 30_000),
    *,
    beta: float = 1.0,
    repeats: int = 3,
    k: int | None = None,
    b: int | None = None,
    epsilon: float = 0.1,
    seed: int | None = 0,
) -> pd.DataFrame:
    """Compare the learners of Bayesian networks and of factor graphs, on a function or on a table.

    Parameters
    ----------
    f_or_frame : ADF, pgmpy model or DataFrame
        For a function, samples come from its exact Boltzmann distribution, and the main figure is `kl`. For a table
        it is the held-out `log_likelihood` of a row.
    sizes : list of int
        The sizes of a function's samples.
    beta : float
        The inverse temperature of a function's distribution.
    repeats : int
        The samples of each size. For a table, each repeat holds out another fifth, or less if there are over five.
    k, b : int, optional
        For LEARN-FG, and lowered until it takes about a second. By default `k` is the function's largest scope, or 2
        for a table, and `b` is 6.
    epsilon : float
        For LEARN-FG.
    seed : int or None
        For the samples and the folds.

    Returns
    -------
    DataFrame
        A row for each `size` and `model`: means over the repeats, with a 95% t interval for the main figure. `note`
        says which k and b were used, and where a model was too wide for an exact figure.

    Examples
    --------
    >>> import pgeda
    >>> table = pgeda.compare(pgeda.problems.ising(3), [2000], beta=0.5, repeats=2).set_index("model")
    >>> bool(table.loc["factor graph", "kl"] < table.loc["LEARN-FG", "kl"])
    True
    """
    rng = random_generator(seed)
    repeats = whole_number("repeats", repeats)
    b = whole_number("b", _DEFAULT_B if b is None else b, 0)
    if is_frame(f_or_frame):
        rows = _on_table(f_or_frame, repeats, _learners(k or _TABLE_K, b, epsilon), rng)
        return _summary(rows, "log_likelihood", repeats)

    function = as_adf(f_or_frame)
    largest_scope = max([1, *map(len, function.scopes)])
    learners = _learners(k or largest_scope, b, epsilon)
    rows = _on_problem(function, real_number("beta", beta), sizes, repeats, learners, rng)
    return _summary(rows, "kl", repeats)
