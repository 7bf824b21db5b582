"""Bayesian-network learning against factor-graph learning, on one problem or one table."""

from __future__ import annotations

import contextlib
import math
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from pgeda._core.checks import random_generator, real_number, whole_number
from pgeda._core.compiled import compile_seconds
from pgeda._core.errors import InputError, TooLargeError
from pgeda._core.limits import check_limit
from pgeda._core.notebook import progress_bar
from pgeda.analysis.learners import Learner, LearnerChoice, chosen_learners
from pgeda.analysis.truth import Truth, model_edges
from pgeda.inference.likelihood import estimate_likelihood
from pgeda.inference.sampling.gibbs import MixingError
from pgeda.inference.sampling.importance import Estimate, estimate_kl
from pgeda.inference.sampling.independent import draw
from pgeda.interop.coerce import Model, as_adf
from pgeda.learning.incomplete.any_learner import filling_network, learned_from
from pgeda.models.adf import ADF
from pgeda.models.cells import Markers
from pgeda.models.frames import decode_rows, is_frame, observed_as
from pgeda.models.network import Network
from pgeda.models.observations import Observations, Weights
from pgeda.models.reading import Bins, read_frame

Row: TypeAlias = dict[str, object]

_SIZES = (300, 3000, 30_000)
# LEARN-FG's defaults fit a grid, on which an edge has six neighbours.
_TABLE_K = 2
_DEFAULT_B = 6
_FEWEST_FOLDS = 5  # With fewer repeats, each still holds out only a fifth.
_T_QUANTILE = 0.975  # For a two-sided 95% interval.
_WARM_UP_ROWS = 64
_MOST_COUNTED_CELLS = 2**27  # What the factor-graph learner takes, for bits.


class _Trial(NamedTuple):
    """Rows to learn from, and how to judge a model: by its main figure, given a seed, and by its edges."""

    repeat: int
    rows: Observations
    figure: Callable[[ADF | Network, int], Estimate]
    edges: Callable[[ADF | Network], Row]


def _problem_trials(
    function: ADF, structure: Truth, beta: float, sizes: list[int], repeats: int, rng: np.random.Generator
) -> Iterator[_Trial]:
    truth = function.scaled(beta)

    def divergence(model: ADF | Network, seed: int) -> Estimate:
        return estimate_kl(truth, model, seed=seed)

    def edge_counts(model: ADF | Network) -> Row:
        edges = model_edges(model, function.variables)
        true_edges = structure.edges_for(model)
        return {
            "correct_edges": len(edges & true_edges),
            "spurious_edges": len(edges - true_edges),
            "missed_edges": len(true_edges - edges),
        }

    for size in sizes:
        for repeat in range(repeats):
            yield _Trial(repeat, Observations(function.variables, draw(truth, size, rng)), divergence, edge_counts)


def _held_out_likelihood(held_out: Observations, model: ADF | Network, seed: int) -> Estimate:
    """A user's model may have the variables or their states in another order."""
    if model.variables is not held_out.variables:
        held_out = observed_as(decode_rows(held_out), model.variables, held_out.weights)
    return estimate_likelihood(model, held_out, random_generator(seed))


def _table_trials(
    whole: Observations, sizes: list[int] | None, repeats: int, rng: np.random.Generator
) -> Iterator[_Trial]:
    """Every size is judged on the same held-out rows, and learns from the first of the others."""
    point_of_row = _shuffled_rows(whole, rng)
    folds = max(repeats, _FEWEST_FOLDS)
    if len(point_of_row) < 2 * folds:
        raise InputError(f"a comparison needs at least {2 * folds} rows, and the table has {len(point_of_row)}")
    fold_size = len(point_of_row) // folds
    available = len(point_of_row) - fold_size
    if sizes and max(sizes) > available:
        raise InputError(f"a size of {max(sizes)} is more than the {available} rows that are not held out")

    def edge_count(model: ADF | Network) -> Row:
        return {"edges": len(model_edges(model, whole.variables))}

    single_rows = whole._replace(weights=None) if whole.has_counts else whole
    for size in sizes or [available]:
        for repeat in range(repeats):
            rotated = np.roll(point_of_row, -repeat * fold_size)
            held_out = single_rows.chosen(rotated[:fold_size])
            training = single_rows.chosen(rotated[fold_size : fold_size + size])
            yield _Trial(repeat, training, partial(_held_out_likelihood, held_out), edge_count)


def _shuffled_rows(whole: Observations, rng: np.random.Generator) -> np.ndarray:
    """The point of each row. Counts are written out, so that the folds divide the rows that a point stands for."""
    points = np.arange(whole.size)
    if whole.weights is not None and whole.has_counts:
        check_limit("counted rows x variables to compare on", whole.total * len(whole.variables), _MOST_COUNTED_CELLS)
        points = points.repeat(whole.weights.astype(np.int64))
    return rng.permutation(points)


def _warm_up(learner: Learner, rows: Observations, network: Network | None) -> None:
    """Load a built-in learner's modules and kernels before its clock starts."""
    if learner.is_built_in:
        with contextlib.suppress(TooLargeError):
            first_rows = rows.chosen(np.arange(min(rows.size, _WARM_UP_ROWS)))
            learned_from(first_rows, learner.learn, random_generator(0), network)


def _measured(learner: Learner, trial: _Trial, network: Network | None, figure: str, seed: int) -> Row:
    started = time.perf_counter() - compile_seconds()
    try:
        model, learning_note = learned_from(trial.rows, learner.learn, random_generator(seed), network)
    except TooLargeError as error:
        return {figure: math.nan, "note": str(error)}
    seconds = time.perf_counter() - compile_seconds() - started
    try:
        value, error_of_value, _ = trial.figure(model, seed)
        figure_note = "estimated" if error_of_value else ""
    except MixingError:
        value = error_of_value = math.nan
        figure_note = "no trustworthy ln Z"
    return {
        figure: value,
        "estimate_error": error_of_value or math.nan,
        **trial.edges(model),
        "parameters": math.nan if model.parameters is None else model.parameters,
        "seconds": seconds,
        "note": "; ".join(note for note in (learning_note, figure_note) if note),
    }


def _joined_notes(notes: pd.Series) -> str:
    """Each remark once, with its count unless all repeats have it."""
    counts = notes.str.split("; ").explode().value_counts(sort=False)
    remarks = {str(remark): count for remark, count in counts.items() if remark}
    return "; ".join(
        remark if count == len(notes) else f"{remark} ({count} of {len(notes)})" for remark, count in remarks.items()
    )


def summarized(runs: pd.DataFrame) -> pd.DataFrame:
    """The means of the rows that `compare` gives with `each`, with a t interval for the main figure."""
    figure = "kl" if "kl" in runs else "log_likelihood"
    groups = runs.drop(columns="repeat").groupby(["size", "model"], sort=False)
    table = groups.mean(numeric_only=True)
    with np.errstate(invalid="ignore"):  # An infinite figure has no interval.
        margin = groups[figure].sem() * stdtrit(groups[figure].count() - 1, _T_QUANTILE)
    low = table[figure] - margin
    table.insert(1, f"{figure}_low", low.clip(lower=0) if figure == "kl" else low)
    table.insert(2, f"{figure}_high", table[figure] + margin)
    return table.assign(note=groups["note"].agg(_joined_notes)).reset_index()


def compare(
    f_or_frame: Model | pd.DataFrame,
    sizes: Sequence[int] | None = None,
    *,
    beta: float = 1.0,
    repeats: int = 3,
    k: int | None = None,
    b: int | None = None,
    epsilon: float = 0.1,
    seed: int | None = 0,
    learners: LearnerChoice | None = None,
    each: bool = False,
    progress: bool | None = None,
    weights: Weights = None,
    bins: Bins = None,
    missing: Markers = None,
) -> pd.DataFrame:
    """Compare the learners of Bayesian networks and of factor graphs, on a function or on a table.

    Parameters
    ----------
    f_or_frame : ADF, pgmpy model or DataFrame
        For a function, samples come from its Boltzmann distribution, and the main figure is `kl`. For a table it is
        the held-out `log_likelihood` of a row.
    sizes : list of int, optional
        The rows to learn from. By default they are 300, 3000 and 30,000, or all of a table that are not held out.
    beta : float
        The inverse temperature of a function's distribution.
    repeats : int
        The samples of each size. For a table, each repeat holds out another fifth, or less if there are over five.
    k, b : int, optional
        For both forms of LEARN-FG. By default `k` is the function's largest scope, or 2 for a table, and `b` is 6.
    epsilon : float
        For LEARN-FG as printed, whose `k` and `b` are lowered until it takes about a second.
    seed : int or None
        For the samples, the folds and the estimates. All learners get the same samples.
    learners : list or dict, optional
        Names, or functions from a DataFrame to a model; a dict gives their labels. The names are "independent",
        "chow_liu", "fda" (which is told a function's structure), "network", "printed", "learn_fg" and
        "factor_graph", and may have settings, as in "network(score=k2, max_parents=2)". By default all are run, the
        network without a cap on parents, and the factor graph also with `use_network=false`.
    each : bool
        Whether to return a row for each repeat, and not their means.
    progress : bool, optional
        Whether to show a bar. By default a terminal or a notebook gets one.
    weights, bins, missing : optional
        For a table, as for `learn_bayesian_network`. All learners get the same bins, and whole rows: each is the
        M step of structural EM, so it is called up to three times. One network, which no learner's `seconds` include,
        fills the missing cells first.

    Returns
    -------
    DataFrame
        A row for each `size` and `model`: means over the repeats, with a 95% t interval for the main figure. Where
        that is too wide to be exact, `estimate_error` is its standard error. `seconds` is the time to learn, without
        compiling. `note` says what was cut down, estimated or refused, and where a factor graph came from.

    Raises
    ------
    MixingError
        If the function's distribution cannot be sampled.

    Examples
    --------
    >>> import pgeda
    >>> learners = {"tree": "chow_liu", "K2": "network(score=k2)", "own": pgeda.learn_factor_graph}
    >>> table = pgeda.compare(pgeda.problems.ising(3), [2000], beta=0.5, learners=learners).set_index("model")
    >>> bool(table.loc["own", "kl"] < table.loc["tree", "kl"])
    True
    """
    rng = random_generator(seed)
    repeats = whole_number("repeats", repeats)
    chosen_sizes = None if sizes is None else [whole_number("a size", size) for size in np.atleast_1d(sizes).tolist()]
    if chosen_sizes == []:
        raise InputError("`sizes` is empty")
    if is_frame(f_or_frame):
        function = None
        figure = "log_likelihood"
        usual_k = _TABLE_K
        whole = read_frame(f_or_frame, None, weights, bins, missing).announced()
        trials = _table_trials(whole, chosen_sizes, repeats, rng)
    else:
        if any(option is not None for option in (weights, bins, missing)):
            raise InputError("`weights`, `bins` and `missing` are for a table, and this is a function")
        function = as_adf(f_or_frame)
        figure = "kl"
        usual_k = max([1, *map(len, function.scopes)])
        chosen_sizes = chosen_sizes or list(_SIZES)
        trials = _problem_trials(function, Truth(f_or_frame), real_number("beta", beta), chosen_sizes, repeats, rng)
    k = whole_number("k", usual_k if k is None else k)
    b = whole_number("b", _DEFAULT_B if b is None else b, 0)
    chosen = chosen_learners(learners, function, k, b, epsilon)

    rows: list[Row] = []
    total = len(chosen) * repeats * len(chosen_sizes or [None])
    with progress_bar(progress, total, "models") as bar:
        for position, trial in enumerate(trials):
            estimate_seed = int(rng.integers(2**63))
            is_whole = trial.rows.is_missing is None
            network = None if is_whole else filling_network(trial.rows, random_generator(estimate_seed))
            for label, learner in chosen.items():
                if position == 0:
                    _warm_up(learner, trial.rows, network)
                names = {"size": trial.rows.size, "model": label, "repeat": trial.repeat}
                rows.append(names | _measured(learner, trial, network, figure, estimate_seed))
                bar.update()
    runs = pd.DataFrame(rows)
    return runs if each else summarized(runs)
