"""Probing within the default search: whether to start it, and solving the sum that it finds."""

import math
from itertools import count

import numpy as np

from pgeda.models.adf import ADF, Boltzmann
from pgeda.models.cache import key_of
from pgeda.search.black_box.interactions import InteractionTest
from pgeda.search.black_box.noise import Noise
from pgeda.search.black_box.prober import Prober
from pgeda.search.black_box.probing import looked_up
from pgeda.search.black_box.pyramid import Pyramid
from pgeda.search.protocol import Batch, Context, Report, Steps
from pgeda.search.rows import Origin
from pgeda.solvers.choice import LEAST_WORK, MOST_WORK, solve

# The cheapest sums with any interactions, such as traps, cost about so many evaluations for each single change.
_LEAST_COST_PER_CHANGE = 15
_LEAST_BUDGET = 300  # Below it, even the test is too large a part of the budget.
_SHARE_OF_BUDGET = 0.8  # The rest is kept for the other searches, in case probing fails.
_COST_PER_NEIGHBOUR = 0.6  # Measured, for each pair of changes that interacts, in bisections of log2(n) evaluations.
_MOST_NEIGHBOURS = 20  # Of a variable, in a sum that is worth probing.
_SPARE_ALLOWANCE = 2000
_LARGEST_ALLOWANCE = 300_000  # For variables of many states, where one pair alone has thousands of values.
_MOST_TESTS = 3  # To tell whether the function is a sum.
_MOST_TESTS_OF_COST = 8  # To tell how sparse it is, when the budget is tight.
_ADDITIVE_PAIRS = 3  # So many that add up exactly are no accident.
_INTERACTING_PAIRS = 5  # So many without one that adds up: a sparse sum gives that less than once in a hundred.

_SILENT_SHARE_OF_A_PLATEAU = 1 / 3  # Of the single changes. Hardly any is silent in a sum of random tables.

_FIRST_CHECKS = 12  # Fresh points predicted in a row, before the sum is worth solving...
_LAST_CHECKS = 400  # ...and before it is believed. A term that shows at 1 in 100 points is then missed once in 50.
_SAFELY_SEEN_PAIR = 40  # A pair of variables with more states than this together could be missed by those checks.
_LARGEST_COVERING = 5000  # Points that show every pair of states of any two variables: enough for 67 states.
_FIRST_WORK = 3e7  # Of the solver, in table look-ups. It is about what a thousand cheap evaluations cost.
_WORK_GROWTH = 4


def covering_points(sizes: np.ndarray, rng: np.random.Generator) -> np.ndarray | None:
    """Rows among which any two variables take every pair of states, or None if that needs too many.

    For a prime p, the lines a * slope + b modulo p of two different slopes go through every pair. Variable i takes
    as its slope in block k the k-th digit of i in base p, so any two differ in some block.
    """
    prime = next(
        p for p in count(max(int(sizes.max()), 2)) if all(p % divisor for divisor in range(2, math.isqrt(p) + 1))
    )
    blocks = next(k for k in count(1) if prime**k >= len(sizes))
    if blocks * prime**2 > _LARGEST_COVERING:
        return None
    a, b = np.divmod(rng.permutation(prime**2)[:, None], prime)
    slopes = [np.arange(len(sizes)) // prime**block % prime for block in range(blocks)]
    return np.concatenate([(a * own + b + rng.integers(prime, size=len(sizes))) % prime % sizes for own in slopes])


class Discovery:
    """It writes to the report whether probing is used and why, and the ADF for as long as that holds."""

    def __init__(self, context: Context, report: Report, noise: Noise, pyramid: Pyramid) -> None:
        self.prober: Prober | None = None
        self._context = context
        self._archive = context.archive
        self._report = report
        self._noise = noise
        self._pyramid = pyramid
        self._sizes = context.variables.cardinalities
        self._changes = int((self._sizes - 1).sum())
        self._work = _FIRST_WORK
        self._solved_terms = -1
        self._is_proved = False
        self._model: Boltzmann | None = None
        self._solution = np.zeros(0)
        self._solution_value = -math.inf

    @property
    def holds(self) -> bool:
        return self._report.discovered is not None

    @property
    def is_settled(self) -> bool:
        """Whether more work on the ADF would not find a better point."""
        return self.holds and (self._is_proved or self._work == MOST_WORK)

    def start(self) -> Steps[None]:
        """Probe the function, if it looks like an exact sparse sum and the budget can finish that."""
        room = (self._context.max_evaluations or math.inf) - self._archive.evaluations
        needed = max(_LEAST_COST_PER_CHANGE * self._changes, _LEAST_BUDGET)
        if room < needed:
            self._report.probing = f"not used: it needs a budget of {needed:,} evaluations or more"
            return
        test = InteractionTest(self._context, self._archive.best_point)
        is_sum = yield from self._looks_like_a_sum(test)
        if is_sum and not self._noise.checks:
            yield from self._noise.check()
        if self._noise.is_present:
            self._report.probing = "not used: the function is noisy"
            return
        if not is_sum:
            pairs = test.additive + test.interacting + test.silent
            self._report.probing = f"not used: {test.interacting} of {pairs} pairs of changes interact"
            return

        self._report.method = "discovery"
        self._report.probing = "under way: pairs of changes add up exactly"
        self.prober = prober = Prober(self._context, test.base, test.error)
        usual = _SPARE_ALLOWANCE + self._cost(_MOST_NEIGHBOURS)
        has_many_states = self._sizes.max() ** 2 > _SAFELY_SEEN_PAIR
        prober.allowance = min(usual, _LARGEST_ALLOWANCE) if has_many_states else usual
        prober.budget = self._archive.evaluations + _SHARE_OF_BUDGET * room
        yield from prober.scan(combine=True)
        yield from self._try_combinations(prober)
        if min(prober.allowance, prober.budget) < usual:
            yield from self._weigh_cost(prober, test)
        yield from self._refine(prober, _LAST_CHECKS)
        if has_many_states and self.holds:
            yield from self._cover_pairs(prober)

    def _cost(self, neighbours: float) -> float:
        """The evaluations that probing takes if a variable interacts with so many others."""
        interactions = self._changes * neighbours * float(self._sizes.max() - 1)
        return self._changes + _COST_PER_NEIGHBOUR * interactions * math.log2(len(self._sizes) + 1)

    def _looks_like_a_sum(self, test: InteractionTest) -> Steps[bool]:
        for _ in range(_MOST_TESTS):
            yield from test.run()
            if test.additive >= _ADDITIVE_PAIRS:
                return True
            if not test.additive and test.interacting >= _INTERACTING_PAIRS:
                return False
        return test.share < 0.5

    def _weigh_cost(self, prober: Prober, test: InteractionTest) -> Steps[None]:
        for _ in range(min(_MOST_TESTS_OF_COST, len(self._sizes) // 4)):
            if not prober.failure:
                yield from test.run()
        cost = self._cost(test.share * (len(self._sizes) - 1))
        if cost > min(prober.allowance, prober.budget):
            prober.failure = prober.failure or f"it would take about {cost:,.0f} evaluations"

    def _try_combinations(self, prober: Prober) -> Steps[None]:
        """More and more of the best single changes together, so that a run stopped early has a good point."""
        helpful = sum(effect > 0 for effect in prober.effects.values())
        points = [prober.combined(), prober.combined(least_effect=0.0)]
        points += [prober.combined(2**power) for power in range(2, helpful.bit_length())]
        for point in points:
            yield from looked_up(self._archive, Origin.LOCAL, [point])
        # Single changes say little on a plateau, and a walk across it is far cheaper than a discovery.
        if list(prober.effects.values()).count(0) > _SILENT_SHARE_OF_A_PLATEAU * len(prober.effects):
            yield from self._pyramid.climb(self._archive.best_point)

    def _cover_pairs(self, prober: Prober) -> Steps[None]:
        rows = covering_points(self._sizes, self._context.rng)
        if rows is None or self._archive.evaluations + len(rows) > (self._context.max_evaluations or math.inf):
            return
        prober.allowance += len(rows)
        for part in np.array_split(rows.astype(self._context.variables.dtype), len(rows) // _FIRST_CHECKS):
            if not prober.failure:
                yield from prober.check(list(part))
            if not prober.streak:
                yield from self._refine(prober, _FIRST_CHECKS)
        yield from self._refine(prober, _LAST_CHECKS)

    def _refine(self, prober: Prober, last_checks: int) -> Steps[None]:
        """Solve the polynomial whenever it has changed and looks right, until it passes `last_checks` in a row."""
        checks = _FIRST_CHECKS
        while not prober.failure:
            yield from prober.refine(checks)
            if not prober.failure and self._solved_terms != len(prober.polynomial.coefficients):
                yield from self._solve(prober, self._work)
            if prober.streak >= _FIRST_CHECKS:  # It looks finished, and the remaining checks may take all there is.
                prober.budget = math.inf
                self._report.probing = f"used: the sum found predicts {prober.streak:,} random points in a row"
            if prober.streak >= last_checks and not prober.failure:
                return
            checks = min(prober.streak + max(_FIRST_CHECKS, prober.streak // 4), last_checks)
        if max(map(len, prober.polynomial.coefficients), default=0) > 1:
            # What is known so far still points to a good start.
            yield from self._solve(prober, self._work)
            yield from self._pyramid.raise_point(self._solution)
        self._report.discovered = None
        self._report.probing = f"given up: {prober.failure}"

    def _solve(self, prober: Prober, work: float) -> Steps[None]:
        """Evaluate the best point that so much work finds on the polynomial."""
        polynomial = prober.polynomial
        if self._solved_terms != len(polynomial.coefficients):
            self._report.discovered = polynomial.to_adf()
            self._solved_terms = len(polynomial.coefficients)
            self._is_proved = False
        function: ADF | None = self._report.discovered
        if function is None or self._is_proved:
            return
        self._report.method = "discovery"
        solution = solve(function, work, self._context.rng)
        assert solution.x is not None
        self._solution = solution.x
        self._is_proved = solution.proved
        self._model = Boltzmann(function, solution.beta)
        key = key_of(solution.x)
        unknown = [] if key in self._archive.cache else [0]
        yield Batch(solution.x[:, None][:, unknown], Origin.PROBE, self._model)
        self._solution_value = self._archive.cache.get(key, -math.inf)
        if self._solution_value == -math.inf:
            prober.failure = prober.failure or "the best point of the sum fails or is forbidden"
        else:
            yield from prober.explain(solution.x, self._solution_value)

    def solve_in_full(self) -> Steps[None]:
        assert self.prober is not None
        yield from self._solve(self.prober, LEAST_WORK)
        yield from self._refine(self.prober, _LAST_CHECKS)

    def go_deeper(self, evaluations: int) -> Steps[None]:
        """Explain a point that beats the ADF's best, solve with more work, and check on so many more points."""
        prober = self.prober
        assert prober is not None
        prober.allowance += evaluations
        if self._archive.best_value > self._solution_value:  # A rare term, perhaps.
            yield from prober.explain(self._archive.best_point, self._archive.best_value)
        for _ in range(2):
            self._work = min(_WORK_GROWTH * self._work, MOST_WORK)
            yield from self._solve(prober, self._work)
        yield from self._refine(prober, prober.streak + evaluations)

    @property
    def is_unbeaten(self) -> bool:
        return self.holds and self._archive.best_value <= self._solution_value

    def conclude(self) -> Steps[None]:
        """If nothing has contradicted the ADF, it is the best account of the function, and the run's last model."""
        if self.is_unbeaten and self._report.method != "discovery":
            self._report.method = "discovery"
            yield Batch(self._context.variables.empty_population(0), Origin.PROBE, self._model)
