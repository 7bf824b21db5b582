"""Queries, ln Z and sampling beside pgmpy, dwave-samplers, pybnesian and pyAgrum."""

from functools import partial

import timing  # isort: skip
import dimod
import layout
import networkx as nx
import numpy as np
import pandas as pd
import pyagrum
import pybnesian
from dwave.samplers import SimulatedAnnealingSampler, TreeDecompositionSampler
from pgmpy.factors.discrete import TabularCPD
from pgmpy.inference import VariableElimination
from pgmpy.models import DiscreteBayesianNetwork

import pgeda
from pgeda import problems
from pgeda.models.tables import as_table

SAMPLES = 100_000


def energy_of(f):
    """-f as a binary quadratic model."""
    model = dimod.BinaryQuadraticModel(f.n, "BINARY")
    model.offset = -f.terms.constant
    for scope, term in f:
        table = -as_table(term, [2] * len(scope))
        model.offset += table.flat[0]
        model.add_linear(scope[-1], table.flat[1] - table.flat[0])
        if len(scope) == 2:
            model.add_linear(scope[0], table[1, 0] - table[0, 0])
            model.add_quadratic(*scope, table[1, 1] - table[1, 0] - table[0, 1] + table[0, 0])
    return model


def diagnosis(rng):
    """60 causes, and 200 symptoms with three of them as parents."""
    causes = [f"cause{number}" for number in range(60)]
    parents_of = {cause: [] for cause in causes}
    parents_of |= {f"symptom{number}": rng.choice(causes, 3, replace=False).tolist() for number in range(200)}
    network = DiscreteBayesianNetwork()
    network.add_nodes_from(parents_of)
    for child, parents in parents_of.items():
        network.add_edges_from([(parent, child) for parent in parents])
        columns = rng.dirichlet([1, 1], 2 ** len(parents)).T
        network.add_cpds(TabularCPD(child, 2, columns, parents, [2] * len(parents)))
    return network


def by_pgmpy(network, evidence, names):
    inference = VariableElimination(network)
    return [inference.query([name], evidence, show_progress=False) for name in names]


def report(job, ours, peers, repeats=3):
    """A row for each peer. pgeda is timed once for all of them."""
    our_seconds = timing.seconds(ours)
    for peer, theirs in peers.items():
        seconds = timing.seconds(theirs, repeats)
        cells = [layout.duration(our_seconds), f"{peer} {layout.duration(seconds)}", layout.lead(our_seconds, seconds)]
        layout.row(job, *cells)
        job = ""


def queries():
    network = diagnosis(np.random.default_rng(0))
    twin = agrum_twin(network)
    seen = {"symptom0": 1, "symptom1": 0}
    unseen = [name for name in network if name not in seen]

    def by_agrum(names):
        inference = pyagrum.VariableElimination(twin)
        inference.setEvidence(seen)
        return [inference.posterior(name) for name in names]

    for job, names in [("one marginal", network.get_parents("symptom0")[:1]), ("all marginals", unseen)]:
        ours = partial(pgeda.marginals, network, seen, variables=names)
        assert np.allclose(ours()[names[-1]], by_agrum(names)[-1].toarray())
        peers = {"pgmpy": partial(by_pgmpy, network, seen, names), "pyAgrum": partial(by_agrum, names)}
        report(f"{job}, 60 causes and 200 symptoms", ours, peers)


def agrum_twin(network):
    twin = pyagrum.BayesNet()
    for node in network:
        twin.add(node, 2)
    twin.addArcs(list(network.edges))
    for cpd in network.cpds:
        table = twin.cpt(cpd.variable)
        table[:] = cpd.values.transpose([cpd.variables.index(name) for name in reversed(table.names)]).copy()
    return twin


def log_partition(side):
    f = problems.ising(side)
    options = {"beta": 1.0, "marginals": False, "elimination_order": range(f.n)}
    theirs = partial(TreeDecompositionSampler().sample, energy_of(f), **options)
    report(f"ln Z, {side}x{side} grid", partial(pgeda.log_partition, f), {"dwave": theirs}, repeats=1)


def gibbs(chains, sweeps):
    f = problems.ising(32).scaled(0.5)
    options = {"beta_schedule_type": "custom", "beta_schedule": [1.0], "proposal_acceptance_criteria": "Gibbs"}
    options |= {"num_reads": chains, "num_sweeps_per_beta": sweeps}
    report(
        f"Gibbs, 32x32 grid, {chains} x {sweeps:,} sweeps",
        lambda: pgeda.gibbs(f, chains, sweeps, seed=1, threads=1).last,
        {"dwave": partial(SimulatedAnnealingSampler().sample, energy_of(f), **options)},
        repeats=1,
    )


def by_numpy(network, order):
    """What a user would write for a network of bits."""
    rng = np.random.default_rng(0)
    columns = {}
    for name in order:
        cpd = network.get_cpds(name)
        index = np.zeros(SAMPLES, np.uint8)
        for parent in cpd.variables[1:]:
            index = 2 * index + columns[parent]
        columns[name] = rng.random(SAMPLES) < cpd.get_values()[1].take(index)
    return columns


def sampling():
    frame = pgeda.sample(problems.trap(120), 3000, 1)
    network = pgeda.learn_bayesian_network(frame, 4)
    twin = agrum_twin(network)
    second_twin = pybnesian.DiscreteBN(list(network), list(network.edges))
    words = pd.CategoricalDtype(pd.Index(["0", "1"], dtype=object))  # pybnesian refuses pandas' own strings.
    second_twin.fit(frame.astype(str).astype(words))
    peers = {
        "pyAgrum": lambda: pyagrum.BNDatabaseGenerator(twin).drawSamples(SAMPLES),
        "pybnesian": partial(second_twin.sample, SAMPLES, 1),
        "plain numpy": partial(by_numpy, network, list(nx.topological_sort(network))),
    }
    report(f"{SAMPLES:,} samples of 120 nodes", partial(pgeda.sample, network, SAMPLES, 1), peers)


if __name__ == "__main__":
    pyagrum.setNumberOfThreads(1)
    layout.header("job", "pgeda", "peer", "lead")
    queries()
    log_partition(14)
    log_partition(18)
    gibbs(256, 500)
    gibbs(1, 20_000)
    sampling()
