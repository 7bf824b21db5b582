"""Paths of annealed importance sampling (Neal 2001) from product distributions.

A chain starts at a draw from q, and beta rises from 0 to 1 in q(x) exp(beta * (f(x) - ln q(x))). Its log weight is the
sum of (the rise of beta) * (f - ln q) over the steps. The mean weight is Z.

The broad path has one q, with the marginals of all the scouts. The anchored path has a q for each scout, with the
marginals of that scout's own mode, so it reaches modes that no gradual path leads into.
"""

from typing import NamedTuple

import numpy as np

from pgeda._core import pacing
from pgeda.inference.sampling.estimation.anchors import Anchors
from pgeda.inference.sampling.estimation.moves import Chains, Moves

_PILOT_CHAINS = 32
_PILOT_STEPS = 48
_EVEN_SHARE = 0.1  # Of the steps are spread evenly, in case the pilot has missed where f varies.


class Weighted(NamedTuple):
    points: np.ndarray
    log_weights: np.ndarray


def _draw_products(log_q: np.ndarray, moves: Moves, dtype: type, rng: np.random.Generator) -> np.ndarray:
    """A point for each column of log probabilities."""
    starts = moves.state_start[:-1]
    sizes = moves.terms.cardinalities
    points: np.ndarray = np.empty((len(sizes), log_q.shape[1]), dtype)
    for size in pacing.interruptible(np.unique(sizes)):
        variables = np.flatnonzero(sizes == size)
        logs = log_q[starts[variables, None] + np.arange(size)]
        points[variables] = (logs + rng.gumbel(size=logs.shape)).argmax(axis=1)
    return points


class AnnealedPath:
    """From the product distribution `log_q`, or from several in turn, which are its columns."""

    def __init__(self, moves: Moves, log_q: np.ndarray, steps: int, dtype: type, rng: np.random.Generator) -> None:
        self._moves = moves
        self._log_q = log_q
        self._dtype = dtype
        self._rng = rng
        self._betas = self._schedule(steps)

    def _start(self, count: int) -> Chains:
        log_q = self._log_q[:, np.arange(count) % self._log_q.shape[1]]
        return Chains(self._moves, _draw_products(log_q, self._moves, self._dtype, self._rng), self._rng, log_q)

    def _schedule(self, steps: int) -> np.ndarray:
        """Steps of equal thermodynamic length: short where a step changes the excess much, as a pilot run finds."""
        geometric = np.geomspace(0.1 / self._moves.unit, 1.0, _PILOT_STEPS // 2)
        betas = np.union1d(geometric, np.linspace(0.0, 1.0, _PILOT_STEPS // 2))
        chains = self._start(_PILOT_CHAINS)
        speeds = []
        for step, beta in enumerate(betas[:-1]):
            before = chains.excess.copy()
            chains.step(step, beta)
            speeds.append(np.std(chains.excess - before))
        lengths = np.diff(betas) * speeds
        lengths += np.diff(betas) * (_EVEN_SHARE * lengths.sum() or 1.0)
        distance = np.concatenate([[0.0], lengths.cumsum()])
        return np.interp(np.linspace(0.0, distance[-1], steps + 1), distance, betas)

    def forward(self, count: int) -> Weighted:
        chains = self._start(count)
        log_weights = np.zeros(count)
        for step, rise in enumerate(np.diff(self._betas)):
            log_weights += rise * chains.excess
            chains.step(step, self._betas[step + 1])
        return Weighted(chains.points, log_weights)

    def backward(self, points: np.ndarray) -> np.ndarray:
        return self._back_to(self._log_q, points)

    def _back_to(self, log_q: np.ndarray, points: np.ndarray) -> np.ndarray:
        chains = Chains(self._moves, points.copy(), self._rng, log_q)
        log_weights = np.zeros(points.shape[1])
        for step, rise in reversed(list(enumerate(np.diff(self._betas)))):
            chains.step(step, self._betas[step + 1], is_backwards=True)
            log_weights += rise * chains.excess
        return log_weights


class AnchoredPath(AnnealedPath):
    """One chain from each anchor. Each anchor answers for its share of a point, so that modes add up."""

    def __init__(self, moves: Moves, anchors: Anchors, steps: int, dtype: type, rng: np.random.Generator) -> None:
        super().__init__(moves, anchors.log_q, steps, dtype, rng)
        self._anchors = anchors

    def forward(self, count: int) -> Weighted:
        assert count == self._log_q.shape[1]
        points, log_weights = super().forward(count)
        with np.errstate(divide="ignore"):
            return Weighted(points, log_weights + np.log(count * self._anchors.shares(points).diagonal()))

    def backward(self, points: np.ndarray) -> np.ndarray:
        shares = self._anchors.shares(points)
        chosen = (self._rng.random(shares.shape) + (shares > 0)).argmax(axis=0)
        return self._back_to(self._log_q[:, chosen], points) + np.log(len(shares) * shares.max(axis=0))
