"""The search for an elimination order gives up on a piece of a hopeless graph."""

import networkx as nx
import numpy as np

from pgeda.inference.exact import orders
from pgeda.inference.exact.graphs import Hypergraph, graph_of, subgraph


def sets_of(n, edges):
    edges = np.asarray(edges)
    edges = edges[edges[:, 0] != edges[:, 1]]
    return Hypergraph(np.full(n, 2), 2 * np.arange(len(edges) + 1), edges.ravel())


def test_a_subgraph_has_the_edges_among_its_vertices():
    whole = nx.gnm_random_graph(40, 90, seed=1)
    vertices = np.arange(1, 40, 3)
    piece = subgraph(graph_of(sets_of(40, whole.edges)), vertices)
    for number, vertex in enumerate(vertices):
        neighbours = piece.neighbours[piece.start[number] : piece.start[number + 1]]
        assert vertices[neighbours].tolist() == sorted(whole.subgraph(vertices)[vertex])


def test_a_hopeless_graph_is_never_ordered_whole(monkeypatch):
    sizes = []
    greedy = orders.least_fill_order

    def counted(graph, bias, *widest):
        sizes.append(len(bias))
        return greedy(graph, bias, *widest)

    monkeypatch.setattr(orders, "least_fill_order", counted)
    edges = np.random.default_rng(0).integers(20_000, size=(200_000, 2))
    assert orders.best_tree(sets_of(20_000, edges)) is None
    assert sum(sizes) < 10_000


def test_a_large_tree_that_defeats_the_sweep_is_still_ordered():
    children = np.arange(1, 20_000)
    edges = np.random.default_rng(0).permutation(20_000)[np.stack([children, (children - 1) // 3], axis=1)]
    assert orders.best_tree(sets_of(20_000, edges)).width == 1
