"""Does the stated error of ln Z cover the truth? Each model's ln Z is known, and elimination is held to width 8.

    python benchmarks/log_partition.py [--seeds 3] [--first-seed 0] [--data FOLDER] [FAMILY ...]

A generated family makes a new model for each seed. "files" and "networks" need the public data in FOLDER.
"""

import argparse
import itertools
import math
import time
from pathlib import Path

import timing  # noqa: F401 - holds the libraries to one thread  # isort: skip
import layout
import numpy as np
from scipy.special import gammaln, logsumexp

import pgeda
from pgeda import ADF, Indicator

WIDTH = 8
SPINS = np.array([[1.0, -1.0], [-1.0, 1.0]])


def solved(name, f, rows=None):
    return name, f, pgeda.log_partition(f), rows


def grid_edges(side):
    cells = np.arange(side * side).reshape(side, side)
    return [*zip(cells[:, :-1].flat, cells[:, 1:].flat), *zip(cells[:-1].flat, cells[1:].flat)]


def spin_terms(n, edges, couplings, fields):
    scopes = [*edges, *([v] for v in range(n))]
    return scopes, [*(j * SPINS for j in couplings), *([-h, h] for h in fields)]


def grids(rng):
    edges = grid_edges(16)
    for name, couplings, field in [
        ("warm glass", rng.normal(0, 0.7, len(edges)), 0.1),
        ("cold glass", rng.normal(0, 4, len(edges)), 0.3),
        ("cold +-J", rng.choice([-3, 3], len(edges)), 0),
        ("random-field ferromagnet", np.full(len(edges), 1.0), 0.5),
    ]:
        yield solved(f"16x16 {name}", ADF(*spin_terms(256, edges, couplings, rng.normal(0, field, 256))))


def dense(rng):
    edges = list(itertools.combinations(range(24), 2))
    for beta in (1, 3, 10):
        couplings = rng.normal(0, beta / 24**0.5, len(edges))
        yield solved(f"SK 24, beta {beta}", ADF(*spin_terms(24, edges, couplings, rng.normal(0, 0.1, 24))))


def noisy_or(rng):
    for diseases, findings, parents in [(40, 30, 5), (24, 80, 6)]:
        scopes = [[disease] for disease in range(diseases)]
        tables = [np.log([1 - prior, prior]) for prior in 10 ** rng.uniform(-4, -1.5, diseases)]
        for finding in range(findings):
            scopes.append(rng.choice(diseases, parents, replace=False))
            absent = np.array(1.0 if finding % 2 else 0.999)  # Half of the findings have no leak.
            for strength in rng.uniform(0.2, 0.95, parents):
                absent = np.multiply.outer(absent, [1, 1 - strength])
            with np.errstate(divide="ignore"):
                tables.append(np.log(1 - absent if rng.random() < 0.8 else absent))
        yield solved(f"noisy-or {diseases}x{findings}", ADF(scopes, tables))


def pedigrees(rng):
    """Two alleles and two selectors for each person and locus. Half of the genotypes are seen, without phase."""
    people, founders, loci, alleles = 11, 4, 5, 3
    sizes, scopes, tables, truth = [], [], [], []

    def new(size, state):
        sizes.append(size)
        truth.append(state)
        return len(sizes) - 1

    copies = np.full((alleles, alleles, 2, alleles), -np.inf)
    for first, second in itertools.product(range(alleles), repeat=2):
        copies[first, second, [0, 1], [first, second]] = 0
    parents = {child: rng.choice(child, 2, replace=False) for child in range(founders, people)}
    selector = {}
    for _ in range(loci):
        gene = {}
        for person, side in itertools.product(range(people), range(2)):
            if person < founders:
                gene[person, side] = new(alleles, rng.integers(alleles))
                continue
            before = selector.get((person, side))
            choice = rng.integers(2) if before is None else truth[before] ^ (rng.random() < 0.1)
            selector[person, side] = new(2, choice)
            if before is not None:
                scopes.append([before, selector[person, side]])
                tables.append(np.log([[0.9, 0.1], [0.1, 0.9]]))
            sources = [gene[parents[person][side], half] for half in range(2)]
            gene[person, side] = new(alleles, truth[sources[choice]])
            scopes.append([*sources, selector[person, side], gene[person, side]])
            tables.append(copies)
        for person in rng.permutation(people)[: people // 2]:
            pair = [gene[person, 0], gene[person, 1]]
            seen = np.full((alleles, alleles), -np.inf)
            seen[truth[pair[0]], truth[pair[1]]] = seen[truth[pair[1]], truth[pair[0]]] = 0
            scopes.append(pair)
            tables.append(seen)
    yield solved("pedigree", ADF(scopes, tables, sizes))


def planted(rng):
    """A needle's ln Z follows from that of the rest, with and without the needle's states as evidence."""
    complete = list(itertools.combinations(range(26), 2))
    for name, n, edges, spread, bits in [
        ("grid", 256, grid_edges(16), 0.3, 40),
        ("SK 26", 26, complete, 0.15, 24),
    ]:
        scopes, tables = spin_terms(n, edges, rng.normal(0, spread, len(edges)), rng.normal(0, 0.2, n))
        scope = rng.choice(n, bits, replace=False).tolist()
        states = rng.integers(2, size=bits).tolist()
        outside = pgeda.log_partition(ADF(scopes, tables))
        inside = pgeda.log_partition(ADF(scopes, tables), dict(zip(scope, states)))
        for odds in (0, 6):
            height = outside - inside + odds
            f = ADF([*scopes, scope], [*tables, Indicator(states, height)])
            yield (
                f"needle in {name}, log-odds {odds}",
                f,
                np.logaddexp(outside, inside + math.log(math.expm1(height))),
                None,
            )


def first_order(rng):
    """Mean-field models, whose ln Z is a sum over the counts of the states."""
    for n, q, coupling in [(60, 4, 3.4), (40, 6, 4.3), (100, 3, 2.9)]:
        coupling *= rng.uniform(0.95, 1.15) / n
        edges = list(itertools.combinations(range(n), 2))
        counts = np.arange(n + 1)
        one_state = coupling * counts * (counts - 1) / 2 - gammaln(counts + 1)
        total = one_state
        for _ in range(q - 1):
            total = np.array([logsumexp(total[: m + 1] + one_state[m::-1]) for m in counts])
        yield f"Potts {n}x{q}", ADF(edges, [coupling * np.eye(q)] * len(edges)), total[n] + gammaln(n + 1), None
    n = 36
    triples = list(itertools.combinations(range(n), 3))
    coupling = rng.uniform(0.7, 0.9) * n / len(triples)
    signs = rng.choice([-1, 1], n)
    cube = np.multiply.outer(SPINS, [1, -1])
    sums = 2.0 * np.arange(n + 1) - n
    ways = gammaln(n + 1) - gammaln(np.arange(n + 1) + 1) - gammaln(n - np.arange(n + 1) + 1)
    truth = logsumexp(ways + coupling * (sums**3 - (3 * n - 2) * sums) / 6)
    yield "3-spin Curie-Weiss", ADF(triples, [coupling * signs[list(t)].prod() * cube for t in triples]), truth, None


def learned(rng):
    """Like a learned model: one-hot columns, and weak pairs and triples. They lie in a band, so that ln Z is known."""
    for n, count in [(100, 5000), (500, 10_000), (1500, 20_000)]:
        scopes, tables = [], []
        is_one_hot = np.indices([2] * 5).sum(axis=0) == 1
        for first in range(0, n, 5):
            scopes.append(range(first, first + 5))
            barrier = 12 if first % 10 else 0
            tables.append(rng.normal(0, 1, is_one_hot.shape) + barrier * is_one_hot)
        spread = (0.6 * n / count) ** 0.5
        for term in range(count):
            scope = rng.integers(n - 14) + rng.choice(15, 2 + (term % 3 == 0), replace=False)
            scopes.append(scope)
            if term % 2:
                tables.append(Indicator(rng.integers(2, size=len(scope)).tolist(), rng.normal(0, spread)))
            else:
                tables.append(rng.normal(0, spread / 2, [2] * len(scope)))
        f = ADF(scopes, tables)
        yield solved(f"learned {n}", f)
        yield solved(f"learned {n}, with rows", f, pgeda.sample(f, 500, seed=1))


def files(rng):
    names = ["Promedus_14.uai", "DBN_16.uai"]
    for path in [*sorted((options.data / "uai").glob("*.uai")), *(options.data / "hard" / name for name in names)]:
        if "sat-grid" not in path.name:  # It has no allowed point.
            yield solved(path.name, pgeda.read_problem(path))
    linkage = pgeda.read_problem(options.data / "hard/linkage_21.uai")
    yield "linkage_21.uai", linkage, pgeda.Exact(linkage, memory_limit=2**32).log_partition, None


def networks(rng):
    for name in ("insurance.bif", "andes.bif", "diabetes.bif.xz"):
        network = pgeda.load_model(options.data / "bif" / name)
        point = pgeda.sample(network, 1, seed=int(rng.integers(2**32))).iloc[0]
        seen = rng.permutation(len(point))[: len(point) // 8]
        yield solved(name, pgeda.as_adf(network).given(point.iloc[seen].to_dict()))


FAMILIES = {f.__name__: f for f in (grids, dense, noisy_or, pedigrees, planted, first_order, learned, files, networks)}
parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("families", nargs="*", default=list(FAMILIES))
parser.add_argument("--seeds", type=int, default=3)
parser.add_argument("--first-seed", type=int, default=0)
parser.add_argument("--data", type=Path, default=Path("data"))
options = parser.parse_args()

print("| model | seed | ln Z | miss | stated error | misses in errors | reverse's miss | CPU s |\n" + "|---" * 8 + "|")
scores = []
declined = 0
for family, seed in itertools.product(options.families, range(options.first_seed, options.first_seed + options.seeds)):
    for name, f, truth, rows in FAMILIES[family](np.random.default_rng(seed)):
        started = time.process_time()
        try:
            value, error, reverse = pgeda.estimate_log_partition(f, seed=seed, max_width=WIDTH, rows=rows)
            score = (value - truth) / error if error else 0.0
            scores += [score] if error else []
            figures = f"{value - truth:+.3f} | {error:.3f} | {score:+.1f} | {reverse - truth:+.3f}"
        except pgeda.MixingError:
            declined += 1
            figures = "declined | | |"
        print(f"| {name} | {seed} | {truth:.3f} | {figures} | {time.process_time() - started:.1f} |", flush=True)
sizes = np.abs(scores or [0])
layout.header("estimates", "declined", "beyond three errors", "root mean square miss, in errors", "largest")
layout.row(len(scores), declined, (sizes > 3).sum(), f"{np.sqrt(np.mean(sizes**2)):.2f}", f"{sizes.max():.1f}")
