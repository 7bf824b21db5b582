"""Black boxes for the benchmarks, the first-hit counter, and the optimizers that are run on them."""

import contextlib
import io

import numpy as np

import pgeda
from pgeda import problems

GOMEA_STOP = 1e100  # Only a value can end gomea's run from outside.
CALLS_A_POINT = 5  # Ends a run of gomea that only repeats itself.
MN_FDA_POPULATION = 1000
MN_FDA_GENERATIONS = 15  # LFDA needs under ten on problems of 50 bits.


def table_lookup(function):
    """An ADF of equal-sized binary terms as a plain numpy callable."""
    scopes, tables = np.array(function.scopes), np.array([table.ravel() for table in function.tables])
    powers, terms = 2 ** np.arange(scopes.shape[1])[::-1], np.arange(len(scopes))
    return lambda x: float(tables[terms, x[scopes] @ powers].sum())


def structured(name, size, seed):
    """(callable, n, optimum), with the variables shuffled and the bits flipped."""
    function = getattr(problems, name)(size, **({"seed": seed} if name in ("ising", "nk") else {}))
    function = problems.shuffled(function, seed)
    optimum = function.optimum or pgeda.maximize(function, seed=0).value
    return table_lookup(function), function.n, optimum


def _hiff(x):
    total, uniform = len(x), x
    while len(uniform) > 1:
        uniform = np.where(uniform[::2] == uniform[1::2], uniform[::2], -1)
        total += np.count_nonzero(uniform >= 0) * len(x) // len(uniform)
    return float(total)


def unstructured(name, seed):
    """(callable, n, optimum or None) for a function that is not given as an ADF."""
    if name.startswith("pbo"):
        import ioh

        problem = ioh.get_problem(int(name[3:]), instance=1, dimension=100, problem_class=ioh.ProblemClass.PBO)
        plain, n, optimum = (lambda x: problem(x.tolist())), 100, problem.optimum.y
        optimum = None if name in ("pbo18", "pbo25") else optimum
    else:
        trap = table_lookup(problems.trap(50))
        plain, n, optimum = {
            "hiff": (_hiff, 64, 448.0),
            "root_trap": (lambda x: trap(x) ** 0.5, 50, 50**0.5),
        }[name]
    rng = np.random.default_rng(seed)
    order, mask = rng.permutation(n), rng.integers(2, size=n)
    return (lambda x: plain(x[order] ^ mask)), n, optimum


class Counter:
    """Counts distinct points, so that no optimizer pays for lacking a cache. Keeps the best value and the first hit."""

    def __init__(self, function, optimum, budget):
        self.function = function
        self.budget = budget
        self.goal = np.inf if optimum is None else optimum - 1e-6
        self.values = {}
        self.first_hit = np.inf
        self.best = -np.inf

    @property
    def is_done(self):
        return self.best >= self.goal or len(self.values) >= self.budget

    def __call__(self, x):
        key = x.astype(np.int8).tobytes()
        if key not in self.values:
            value = self.function(x)
            if value > self.best and not self.is_done:
                self.best = value
                if value >= self.goal:
                    self.first_hit = len(self.values) + 1
            self.values[key] = value
        return self.values[key]


def run_pgeda(counter, n, seed, algorithm=None):
    target = counter.goal if counter.goal < np.inf else None
    pgeda.maximize(counter, n=n, algorithm=algorithm, seed=seed, target=target, max_evaluations=counter.budget)


def run_gomea(counter, n, seed, filtered=False, **settings):
    import gomea

    class Objective(gomea.fitness.BBOFitnessFunctionDiscrete):
        def objective_function(self, objective_index, variables):
            value = counter(np.asarray(variables))
            return 2 * GOMEA_STOP if counter.is_done else value

    # gomea keeps no reference to these two.
    objective = Objective(n, value_to_reach=GOMEA_STOP)
    tree = gomea.linkage.LinkageTree(filtered=filtered)
    settings |= {"random_seed": seed + 1, "max_number_of_evaluations": CALLS_A_POINT * counter.budget}
    gomea.DiscreteGOMEA(fitness=objective, linkage_model=tree, **settings).run()


def run_mn_fda(counter, n, seed):
    """pateda's Markov-network EDA. It has no rule for its population, so it is restarted with twice the points."""
    with contextlib.redirect_stdout(io.StringIO()):
        from pateda.algorithms.discrete import MNFDA

    def until_done(x):
        if counter.is_done:
            raise StopIteration
        return counter(x)

    size = MN_FDA_POPULATION
    with contextlib.suppress(StopIteration):
        while True:
            MNFDA(n, 2, until_done, size, MN_FDA_GENERATIONS, selection_ratio=0.3, random_seed=seed).run()
            size *= 2
