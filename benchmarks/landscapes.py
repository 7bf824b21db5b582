"""Black boxes for the benchmarks, and the first-hit counter that both optimizers are given."""

import numpy as np

import pgeda
from pgeda import problems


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
    """(callable, n, optimum or None) for the functions that discovery was not made for."""
    if name.startswith("pbo"):
        import ioh

        problem = ioh.get_problem(int(name[3:]), instance=1, dimension=100, problem_class=ioh.ProblemClass.PBO)
        plain, n, optimum = (lambda x: problem(x.tolist())), 100, problem.optimum.y
        optimum = None if name in ("pbo18", "pbo25") else optimum
    else:
        trap = table_lookup(problems.trap(50))
        plain, n, optimum = {
            "hiff": (_hiff, 64, 448.0),
            "leading_ones": (lambda x: float(np.argmin(np.append(x, 0))), 100, 100.0),
            "root_trap": (lambda x: trap(x) ** 0.5, 50, 50**0.5),
        }[name]
    rng = np.random.default_rng(seed)
    order, mask = rng.permutation(n), rng.integers(2, size=n)
    return (lambda x: plain(x[order] ^ mask)), n, optimum


class Counter:
    """Counts calls, the best value within the budget, and the call that first reached the optimum."""

    def __init__(self, function, optimum, budget):
        self.function, self.budget = function, budget
        self.goal = np.inf if optimum is None else optimum - 1e-6
        self.calls, self.first_hit, self.best = 0, np.inf, -np.inf

    def __call__(self, x):
        value = self.function(x)
        self.calls += 1
        if value > self.best and self.calls <= self.budget:
            self.best = value
            if value >= self.goal:
                self.first_hit = min(self.first_hit, self.calls)
        return value


def run_pgeda(counter, n, seed):
    target = counter.goal if counter.goal < np.inf else None
    pgeda.maximize(counter, n=n, seed=seed, target=target, max_evaluations=counter.budget)


def run_gomea(counter, n, seed):
    import gomea

    class Objective(gomea.fitness.BBOFitnessFunctionDiscrete):
        def objective_function(self, objective_index, variables):
            return counter(np.asarray(variables))

    objective, tree = Objective(n, value_to_reach=min(counter.goal, 1e300)), gomea.linkage.LinkageTree()
    options = {"random_seed": seed + 1, "max_number_of_evaluations": counter.budget}
    gomea.DiscreteGOMEA(fitness=objective, linkage_model=tree, **options).run()
