"""Log-linear models as sums of interactions, and each variable's regression on its blanket.

A variable with r states has r - 1 contrasts. The interaction of a scope has one parameter for each product of one
contrast from each of its variables, so for uniform bits it is a Walsh coefficient.
"""

import math
from collections.abc import Sequence
from functools import reduce

import numpy as np

from pgeda._core.deadline import check_deadline
from pgeda.learning.counts.sample import Sample

Scope = tuple[int, ...]
_NEWTON_STEPS = 30


def helmert(states: int) -> np.ndarray:
    """Contrasts that are orthonormal under the uniform distribution."""
    rank = np.arange(1, states)
    signs = np.diag(rank, -1)[:, :-1] - np.triu(np.ones((states, states - 1)))
    return signs * np.sqrt(states / (rank * (rank + 1.0)))


class Basis:
    """The distinct rows of a sample with their effective counts, and each variable's contrasts."""

    def __init__(self, sample: Sample, ridge: float) -> None:
        self.variables, self.sizes, self.ridge = (sample.variables, sample.variables.cardinalities.tolist(), ridge)
        first, row_of = self.groups(sample.points, range(len(self.sizes)))
        self.points = np.ascontiguousarray(sample.points[:, first])
        self.counts = np.bincount(row_of, sample.weights) * sample.effective_share
        self.total = float(self.counts.sum())
        self.contrasts: list[np.ndarray] = []
        self.tightened: dict[Scope, float] = {}
        self.is_skewed: list[bool] = []
        for row, states in zip(self.points, self.sizes):
            check_deadline()
            shares, contrasts = np.bincount(row, self.counts, states) / self.total, helmert(states)
            # Centring keeps a skewed variable's interactions apart from its own term. On a uniform one it adds noise.
            is_skewed = self.total * ((shares @ contrasts) ** 2).sum() > (states - 1) * math.log(self.total + 1) + 20
            self.contrasts.append(contrasts - is_skewed * (shares @ contrasts))
            self.is_skewed.append(is_skewed)

    def groups(self, points: np.ndarray, members: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
        """One point for each assignment of `members` that occurs, and the number of each point's assignment."""
        keys, span = np.zeros(points.shape[1], np.int64), 1
        for variable in members:
            check_deadline()
            if span * self.sizes[variable] > 2**62:
                keys, span = np.unique(keys, return_inverse=True)[1], len(keys)
            keys *= self.sizes[variable]
            keys += points[variable]
            span *= self.sizes[variable]
        if span > 8 * len(keys):
            return np.unique(keys, return_index=True, return_inverse=True)[1:]
        example = np.full(span, -1)
        example[keys] = np.arange(len(keys))
        return example[example >= 0], (np.cumsum(example >= 0) - 1)[keys]

    def parameters(self, scope: Scope) -> int:
        return math.prod([self.sizes[variable] - 1 for variable in scope])

    def precision(self, scope: Scope) -> float:
        """Of the Gaussian prior on each parameter, which keeps it finite where a cell has no count."""
        return self.ridge * (0.25 if len(scope) == 1 else 1.0) + self.tightened.get(scope, 0.0)


def products(columns: Sequence[np.ndarray], rows: int) -> np.ndarray:
    """Each product of one contrast from each variable, the last varying fastest, from (contrasts, rows) arrays."""
    check_deadline()
    if not columns:
        return np.ones((1, rows))
    return reduce(lambda left, right: (left[:, None] * right).reshape(-1, rows), columns)


class Regression:
    """P(variable | blanket) under the interactions that contain the variable.

    `theta` has a row for each product of the other variables' contrasts and a column for each of its own.
    """

    def __init__(self, basis: Basis, variable: int, scopes: Sequence[Scope], start: "Regression | None" = None) -> None:
        self.basis, self.variable, self.scopes, self.own = (basis, variable, list(scopes), basis.contrasts[variable])
        blanket = sorted({other for scope in scopes for other in scope} - {variable})
        examples, self.group_of = basis.groups(basis.points, blanket)
        states, rows = len(self.own), len(examples)
        cells = self.group_of + rows * basis.points[variable].astype(np.int64)
        self.counts = np.bincount(cells, basis.counts, states * rows).reshape(states, rows)
        self.sizes = self.counts.sum(axis=0)
        columns = {other: basis.contrasts[other].T.take(basis.points[other, examples], axis=1) for other in blanket}
        blocks = [products([columns[other] for other in scope if other != variable], rows) for scope in scopes]
        self.contexts = np.concatenate([np.zeros((0, rows)), *blocks])
        self.theta, self.precisions = (
            np.zeros((len(self.contexts), states - 1)),
            np.empty(len(self.contexts) * (states - 1)),
        )
        self.spans: dict[Scope, slice] = {}
        stop = 0
        for scope, block in zip(scopes, blocks):
            self.spans[scope] = span = slice(stop, stop := stop + len(block) * (states - 1))
            self.precisions[span] = basis.precision(scope)
            if start is not None and scope in start.spans:
                self.theta.flat[span] = start.theta.flat[start.spans[scope]]

    def evaluate(self, theta: np.ndarray) -> tuple[float, np.ndarray]:
        """The log-likelihood, and each group's probabilities, state-major."""
        check_deadline()
        logits = (self.own @ theta.T) @ self.contexts
        logits -= logits.max(axis=0)
        weights = np.exp(logits)
        totals = weights.sum(axis=0)
        return float(np.vdot(self.counts, logits) - self.sizes @ np.log(totals)), weights / totals

    def gradient(self, probabilities: np.ndarray) -> np.ndarray:
        return (self.contexts @ (self.own.T @ (self.counts - self.sizes * probabilities)).T).ravel()

    def information(self, probabilities: np.ndarray) -> np.ndarray:
        """Minus the Hessian of the log-likelihood."""
        check_deadline()
        contexts, (width, own) = self.contexts, self.theta.shape
        if own == 1:
            spread = self.sizes * probabilities[0] * probabilities[1] * (self.own[1, 0] - self.own[0, 0]) ** 2
            return (contexts * spread) @ contexts.T
        by_state = np.array([(contexts * (self.sizes * row)) @ contexts.T for row in probabilities])
        squares = np.tensordot(by_state[..., None] * self.own[:, None, None], self.own, (0, 0)).transpose(0, 2, 1, 3)
        means = products([contexts, self.own.T @ probabilities], contexts.shape[1])
        return squares.reshape(width * own, width * own) - (means * self.sizes) @ means.T

    def fit(self) -> None:
        """Newton's method on the penalized likelihood. Leaves `probabilities`, and the `covariance` of theta."""

        def penalized(theta: np.ndarray) -> tuple[float, np.ndarray]:
            likelihood, probabilities = self.evaluate(theta)
            return likelihood - self.precisions @ theta.ravel() ** 2 / 2, probabilities

        score, self.probabilities = penalized(self.theta)
        for _ in range(_NEWTON_STEPS):
            check_deadline()
            gradient = self.gradient(self.probabilities) - self.precisions * self.theta.ravel()
            curvature = self.information(self.probabilities) + np.diag(self.precisions)
            check_deadline()
            self.covariance = np.linalg.inv(curvature)
            step = (self.covariance @ gradient).reshape(self.theta.shape)
            promised = gradient @ step.ravel() / 2
            while (trial := penalized(self.theta + step))[0] < score and np.abs(step).max() > 1e-9:
                step /= 2
            self.theta += step
            score, self.probabilities = trial
            if promised < 0.1:
                return

    def wald(self, scope: Scope) -> float:
        """About twice the log-likelihood that dropping an interaction would cost."""
        span = self.spans[scope]
        theta = self.theta.flat[span]
        if len(theta) == 1:
            return float(theta[0] ** 2 / self.covariance[span.start, span.start])
        return float(theta @ np.linalg.solve(self.covariance[span, span], theta))

    def drop(self, scope: Scope) -> None:
        """Set an interaction to zero, and move the others to make up for it, to second order."""
        span = self.spans.pop(scope)
        cross = self.covariance[span]
        leverage = cross / cross[0, span.start] if len(cross) == 1 else np.linalg.solve(cross[:, span], cross)
        self.theta -= (self.theta.flat[span] @ leverage).reshape(self.theta.shape)
        self.covariance = self.covariance - cross.T @ leverage

    def places(self, scope: Scope) -> np.ndarray:
        """Where each entry of this regression's theta for a scope stands among the interaction's own parameters."""
        places = np.arange(self.basis.parameters(scope))
        if len(places) == 1:
            return places
        shape = [self.basis.sizes[variable] - 1 for variable in scope]
        return np.moveaxis(places.reshape(shape), scope.index(self.variable), -1).ravel()
