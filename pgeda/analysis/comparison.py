"""Bayesian-network learning against factor-graph learning, on one problem or one table."""

import math
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from pgeda._core.arrays import take
from pgeda._core.checks import real_number, whole_number
from pgeda._core.errors import InputError, TooLargeError
from pgeda.analysis.accuracy import model_edges
from pgeda.inference.distributions import kl, log_partition
from pgeda.inference.exact.boltzmann import Exact
from pgeda.inference.exact.elimination import TooWideError
from pgeda.inference.sampling.importance import estimate_log_partition
from pgeda.interop.coerce import as_adf
from pgeda.learning.counts.sample import Sample
from pgeda.learning.factor_graphs.default import learn_factors
from pgeda.learning.factor_graphs.learn_fg import LearnFG
from pgeda.learning.networks.bayesian import learn_network
from pgeda.learning.networks.parameters import fit_network
from pgeda.models.adf import ADF, Convention
from pgeda.models.frames import is_frame
from pgeda.models.network import Network
from pgeda.models.terms import evaluate
from pgeda.theory.factorization import fitting_population

Learners = dict[str, Callable[[Sample], ADF | Network]]
_LEARN_FG_SECONDS, _LEARN_FG_SCOPES = 1.0, 5000
_ESTIMATION_POINTS = 20_000


def _learners(k: int, b: int, epsilon: float) -> Learners:
    def learn_fg(sample: Sample) -> ADF:
        """With the largest k, and then the largest b, that take about a second."""
        for order, size in product(range(k, 0, -1), range(b, -1, -1)):
            with suppress(TooLargeError):
                cost = (learner := LearnFG(sample, order, size, epsilon)).cost
                if cost.seconds <= _LEARN_FG_SECONDS and cost.scopes <= _LEARN_FG_SCOPES:
                    learner.adf.convention = Convention(description=f"k={order}, b={size}")
                    return learner.adf
        raise TooLargeError("LEARN-FG is out of reach")

    return {"Bayesian network": learn_network, "LEARN-FG": learn_fg, "factor graph": learn_factors}


def _parameters(model: ADF | Network) -> int:
    if isinstance(model, Network):
        return int((model.row_spans()[1] - 1).sum())
    return model.parameters or 0


def _log_partition(model: ADF | Network, rng: np.random.Generator) -> tuple[float, str]:
    try:
        return log_partition(model), ""
    except TooWideError:
        estimate = estimate_log_partition(model, 64, 300, int(rng.integers(2**32)))
        return max(estimate.value, estimate.reverse), "ln Z estimated"


def _measured(
    learners: Learners, sample: Sample, measure: Callable[[ADF | Network], dict[str, Any]]
) -> list[dict[str, Any]]:
    rows = []
    for name, learn in learners.items():
        started = time.perf_counter()
        try:
            model = learn(sample)
        except TooLargeError as error:
            rows.append({"model": name, "size": len(sample), "note": str(error)})
            continue
        seconds, row = time.perf_counter() - started, measure(model)
        notes = [model.convention.description if name == "LEARN-FG" else "", row.pop("note")]  # type: ignore[union-attr]
        row |= {"parameters": _parameters(model), "seconds": seconds, "note": "; ".join(filter(None, notes))}
        rows.append({"model": name, "size": len(sample)} | row)
    return rows


def _on_problem(
    function: ADF, beta: float, sizes: Sequence[int], repeats: int, learners: Learners, rng: np.random.Generator
) -> list[Any]:
    exact, truth, true_edges, rows = Exact(function, beta), function.scaled(beta), function.edges(), []

    def measure(model: ADF | Network) -> dict[str, Any]:
        try:
            divergence, note = kl(truth, model), ""
        except TooWideError:
            log_z, note = _log_partition(model, rng)[0], "KL estimated"
            points = exact.draw(_ESTIMATION_POINTS, rng)
            divergence = (
                float(np.mean(evaluate(truth.terms, points) - evaluate(as_adf(model).terms, points)))
                + log_z
                - exact.log_partition
            )
        edges = model_edges(model, function.variables)
        counts = {
            "correct_edges": edges & true_edges,
            "spurious_edges": edges - true_edges,
            "missed_edges": true_edges - edges,
        }
        return {"kl": divergence, "note": note} | {key: len(pairs) for key, pairs in counts.items()}

    for size in sizes:
        families = fitting_population(function, whole_number("a size", size)).families
        with_fda: Learners = {"FDA factorization": lambda sample, families=families: fit_network(sample, families, 0.5)}  # type: ignore[misc]
        for _ in range(repeats):
            rows += _measured(with_fda | learners, Sample(function.variables, exact.draw(size, rng)), measure)
    return rows


def _on_table(frame: pd.DataFrame, folds: int, learners: Learners, rng: np.random.Generator) -> list[Any]:
    whole, rows = Sample.of_frame(frame), []
    if len(whole) < 2 * (parts := max(folds, 5)):
        raise InputError(f"a comparison needs at least {2 * parts} rows, and the table has {len(whole)}")
    order, held = rng.permutation(len(whole)), len(whole) // parts
    for fold in range(folds):
        held_out, kept = (take(whole.points, part) for part in np.split(np.roll(order, -fold * held), [held]))

        def measure(model: ADF | Network, held_out: np.ndarray = held_out) -> dict[str, Any]:
            log_z, note = _log_partition(model, rng)
            likelihood = float(evaluate(as_adf(model).terms, held_out).mean()) - log_z
            return {"log_likelihood": likelihood, "edges": len(model_edges(model, whole.variables)), "note": note}

        rows += _measured(learners, Sample(whole.variables, kept), measure)
    return rows


def compare(
    f_or_frame: Any,
    sizes: Sequence[int] = (300, 3000, 30_000),
    *,
    beta: float = 1.0,
    repeats: int = 3,
    k: int | None = None,
    b: int | None = None,
    epsilon: float = 0.1,
    seed: int | None = 0,
) -> pd.DataFrame:
    """A row for each learner and sample size: means over `repeats`, with a 95% t interval for the main figure.

    For a function, samples of each size come from its exact Boltzmann distribution, and the figure is `kl`. For a
    table it is the held-out `log_likelihood` of a row, each repeat holding out another fifth. LEARN-FG gets
    `epsilon`, `k` (the function's largest scope, or 2) and `b` (6), both lowered until it takes about a second.
    `note` says to what, and where a model was too wide for an exact figure.
    """
    rng, repeats, b = (
        np.random.default_rng(seed),
        whole_number("repeats", repeats),
        whole_number("b", 6 if b is None else b, 0),
    )
    if is_frame(f_or_frame):
        figure, rows = "log_likelihood", _on_table(f_or_frame, repeats, _learners(k or 2, b, epsilon), rng)
    else:
        function = as_adf(f_or_frame)
        learners = _learners(k or max(map(len, function.scopes), default=1) or 1, b, epsilon)
        figure, rows = "kl", _on_problem(function, real_number("beta", beta), sizes, repeats, learners, rng)
    runs = pd.DataFrame(rows).groupby(["size", "model"], sort=False)
    table = runs.mean(numeric_only=True)
    margin = runs[figure].sem() * (stdtrit(repeats - 1, 0.975) if repeats > 1 else math.nan)
    table.insert(1, f"{figure}_low", (table[figure] - margin).clip(lower=0 if figure == "kl" else None))
    table.insert(2, f"{figure}_high", table[figure] + margin)
    return table.assign(note=runs["note"].max()).reset_index()
