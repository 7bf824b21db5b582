"""Decision trees that are too large for a table, as chains of deterministic auxiliary variables, and back.

A chain has a link for each move of the tree. A link's state is the row that a point is in after that move, so the
child needs only the last link as its parent. pgmpy and the file formats, which know only tables, hold trees this way.
"""

from typing import NamedTuple

import numpy as np

from pgeda._core.errors import InputError
from pgeda.models.chains import is_auxiliary, subset, with_auxiliaries
from pgeda.models.network import MERGE, Move, Network, build_families
from pgeda.models.variables import Variables


class Family(NamedTuple):
    """A variable's parents, and its probabilities with an axis for each parent and then one for itself."""

    parents: list[int]
    table: np.ndarray


def network_of_tables(variables: Variables, families: list[Family]) -> Network:
    """The network in which variable v has `families[v]`."""
    parents = [family.parents for family in families]
    structure = build_families(variables.cardinalities, parents, names=variables.names)
    return Network(variables, structure, np.concatenate([family.table.ravel() for family in families]))


def tables_of(network: Network) -> tuple[Variables, list[Family]]:
    """The family of each variable, and after them those of the links."""
    n = len(network.variables)
    families: list[Family] = []
    links: list[Family] = []
    for child, parents in enumerate(network.parents):
        table = network.table(child)
        if table is not None:
            families.append(Family(parents, table))
            continue
        links += _chain(network, child, first_link=n + len(links))
        last_link = n + len(links) - 1
        families.append(Family([last_link], network.rows(child)))
    link_sizes = [link.table.shape[-1] for link in links]
    return with_auxiliaries(network.variables, link_sizes), families + links


def _chain(network: Network, child: int, first_link: int) -> list[Family]:
    """The links of the child's tree, which are the variables from `first_link` on."""
    links: list[Family] = []
    row_count = 1
    for row, variable, state, new_row in network.moves(child):
        parents = []
        shape = []
        if links:
            parents.append(first_link + len(links) - 1)
            shape.append(row_count)
        state_count = 1
        if variable != MERGE:
            state_count = int(network.variables.cardinalities[variable])
            parents.append(variable)
            shape.append(state_count)
        # By old row and tested state: every point stays in its row, but for those that the move takes.
        next_row = np.repeat(np.arange(row_count)[:, None], state_count, axis=1)
        next_row[row, state] = new_row
        row_count = max(row_count, new_row + 1)
        one_hot = np.eye(row_count)[next_row]
        links.append(Family(parents, one_hot.reshape([*shape, row_count])))
    return links


def with_trees(variables: Variables, families: list[Family]) -> Network:
    """The inverse of `tables_of`."""
    kept = [variable for variable, name in enumerate(variables.names) if not is_auxiliary(name)]
    if len(kept) == len(variables):
        return network_of_tables(variables, families)
    position = {variable: new for new, variable in enumerate(kept)}
    all_parents = []
    all_moves = []
    for child in kept:
        moves = _moves(variables, families, child, position)
        if moves:
            tested = [variable for _, variable, _, _ in moves if variable != MERGE]
            parents = list(dict.fromkeys(tested))
        else:
            parents = [position[parent] for parent in families[child].parents]
        all_parents.append(parents)
        all_moves.append(moves)
    variables = subset(variables, kept)
    structure = build_families(variables.cardinalities, all_parents, all_moves, variables.names)
    return Network(variables, structure, np.concatenate([families[child].table.ravel() for child in kept]))


def _moves(variables: Variables, families: list[Family], child: int, position: dict[int, int]) -> list[Move]:
    """Read a chain from its last link back to its first. `position` has the variables that are no links."""
    moves: list[Move] = []
    parents = families[child].parents
    has_one_parent = len(parents) == 1
    while True:
        links = [parent for parent in parents if parent not in position]
        if not links:
            return moves[::-1]
        parents, table = families[links[0]]
        tested = [position[parent] for parent in parents if parent in position]
        move = _read_move(table, tested[0] if tested else MERGE)
        is_circular = len(moves) > len(families)
        if move is None or not has_one_parent or is_circular:
            raise InputError(f"the CPD of {variables.names[links[0]]} was changed; it must stay as exported")
        moves.append(move)


def _read_move(table: np.ndarray, variable: int) -> Move | None:
    """The move that a link's table stands for, or None if it is not just one move."""
    state_count = 1 if variable == MERGE else table.shape[-2]
    next_row = table.argmax(axis=-1).reshape(-1, state_count)
    own_row = np.arange(len(next_row))[:, None]
    moved = np.argwhere(next_row != own_row).tolist()
    is_deterministic = (table.max(axis=-1) == 1).all()
    if len(moved) != 1 or not is_deterministic:
        return None
    row, state = moved[0]
    return row, variable, state, int(next_row[row, state])
