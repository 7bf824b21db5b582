"""Each variable's Markov blanket, by hill climbing under BIC.

A blanket B of the variable x scores

    -N H(x | B) - alpha ln N (states of x - 1) (joint states of B),

so x's conditional table is judged as a whole. That gathers a signal which is spread over many interactions, none of
them significant alone, as in a selected population. A climb adds, drops or swaps one member at a time. Where it ends,
the variable with its blanket is offered to each member, since the variables of one factor are in each other's blankets.

BIC does not charge for picking a member from many candidates. A `toll` does: afterwards, a member stays only if it
adds that much to the score. So a lenient climb can pass through weak sets to a strong one, and keep no weak one.
"""

import math
from typing import NamedTuple

import numpy as np

from pgeda._core import pacing
from pgeda._core.compiled import inner, kernel
from pgeda._core.limits import MAX_LEARNED_VARIABLES, check_limit
from pgeda._core.streams import scramble
from pgeda.learning.counts.sample import Bits, Sample
from pgeda.learning.counts.scores import MOST_PARENTS, Scorer, begin_call, family_score, scorer
from pgeda.learning.networks.greedy import LEAST_GAIN, NONE

_LARGEST_TABLE = 2**20  # 8 MB. Without a penalty, nothing else would stop a table from growing.
_REMEMBERED_PER_VARIABLE = 128  # Several times the sets that a variable tries. A forgotten one is only scored again.


class _Search(NamedTuple):
    """The best blanket of each variable so far, and scratch space."""

    most_entries: int
    members: np.ndarray  # A row for each variable, of which the first `sizes` entries count.
    sizes: np.ndarray
    scores: np.ndarray
    is_settled: np.ndarray  # Whether all moves from the blanket have been tried.
    tried: np.ndarray  # A hash table of the variables and sets that `_try_set` has seen.
    trial: np.ndarray
    extended: np.ndarray


@inner
def _is_new(tried: np.ndarray, variable: int, members: np.ndarray) -> bool:
    """Whether the variable meets this set for the first time, in any order."""
    key = scramble(~np.uint64(variable))
    for member in members:
        key += scramble(np.uint64(member + 1))
    slot = key % np.uint64(len(tried))
    is_new = tried[slot] != key
    tried[slot] = key
    return is_new


@inner
def _try_set(bits: Bits, scoring: Scorer, search: _Search, variable: int, size: int) -> bool:
    """Take the first `size` of `trial`, alone or with the best newcomer, if that beats the variable's blanket."""
    members = search.trial[:size]
    if not _is_new(search.tried, variable, members):
        return False
    entries = float(bits.cardinalities[variable])
    for member in members:
        entries *= bits.cardinalities[member]
    has_room = size < search.members.shape[1]
    extended = search.extended[: len(search.extended) if has_room else 0]
    score = family_score(bits, scoring, variable, members, extended)

    newcomer = NONE
    if has_room:
        extended[variable] = -np.inf
        for member in members:
            extended[member] = -np.inf
        for candidate in range(len(extended)):
            fits = entries * bits.cardinalities[candidate] <= search.most_entries
            if extended[candidate] > score + LEAST_GAIN and fits:
                score = extended[candidate]
                newcomer = candidate
    if score <= search.scores[variable] + LEAST_GAIN:
        return False

    if newcomer != NONE:
        search.trial[size] = newcomer
        size += 1
    for slot in range(size):
        search.members[variable, slot] = search.trial[slot]
    search.sizes[variable] = size
    search.scores[variable] = score
    search.is_settled[variable] = False
    return True


@inner
def _step(bits: Bits, scoring: Scorer, search: _Search, variable: int) -> None:
    """Make the first move that improves the variable's blanket. If none does, offer the blanket to its members."""
    size = search.sizes[variable]
    blanket = search.members[variable]
    trial = search.trial
    for slot in range(size):
        trial[slot] = blanket[slot]
    if _try_set(bits, scoring, search, variable, size):
        return

    for slot in range(size):
        trial[slot] = blanket[size - 1]
        if _try_set(bits, scoring, search, variable, size - 1):
            return
        for kept in range(size):
            trial[kept] = blanket[kept]

    search.is_settled[variable] = True
    for slot in range(size):
        trial[slot] = variable
        _try_set(bits, scoring, search, blanket[slot], size)
        trial[slot] = blanket[slot]


@kernel
def _climb(bits: Bits, scoring: Scorer, search: _Search, first: int, most_work: int) -> int:
    """Settle the variables from `first` on, for one call's work. Returns the next variable."""
    for variable in range(first, len(search.sizes)):
        while not search.is_settled[variable]:
            if scoring.work[0] > most_work:
                return variable
            _step(bits, scoring, search, variable)
    return len(search.sizes)


@kernel
def _prune(bits: Bits, scoring: Scorer, search: _Search, toll: float, first: int, most_work: int) -> int:
    """Drop the members that add less than `toll`, the weakest first, for one call's work. Returns the next variable."""
    trial = search.trial
    for variable in range(first, len(search.sizes)):
        blanket = search.members[variable]
        while search.sizes[variable]:
            if scoring.work[0] > most_work:
                return variable
            last = search.sizes[variable] - 1
            weakest = NONE
            best_score = search.scores[variable] - toll
            for slot in range(last + 1):
                for kept in range(last):
                    trial[kept] = blanket[last if kept == slot else kept]
                score = family_score(bits, scoring, variable, trial[:last], search.extended[:0])
                if score > best_score:
                    weakest = slot
                    best_score = score
            if weakest == NONE:
                break
            blanket[weakest] = blanket[last]
            search.sizes[variable] = last
            search.scores[variable] = best_score
    return len(search.sizes)


def chance_toll(sample: Sample) -> float:
    """About what the best of n candidates gains by chance alone: ln n."""
    return math.log(len(sample.variables))


def markov_blankets(
    sample: Sample,
    max_blanket: int,
    alpha: float,
    *,
    toll: float = 0.0,
    most_entries: int = _LARGEST_TABLE,
) -> list[tuple[int, ...]]:
    """Each variable's blanket, in rising order and without the variable itself. They need not be mutual.

    Weights and copies count at the effective sample size. A variable and its blanket have at most `most_entries`
    joint states.

    >>> import pgeda
    >>> chain = pgeda.ADF([[0, 1], [1, 2]], [[[1, 0], [0, 1]]] * 2)
    >>> markov_blankets(Sample.of_frame(pgeda.sample(chain, 1000, seed=1)), max_blanket=2, alpha=0.5)
    [(1,), (0, 2), (1,)]
    """
    n = len(sample.variables)
    check_limit("variables whose structure is learned", n, MAX_LEARNED_VARIABLES)
    scoring = scorer(sample, "bic", alpha, effective=True)
    slots = min(max_blanket, n - 1, MOST_PARENTS)
    search = _Search(
        most_entries=most_entries,
        members=np.zeros((n, slots), np.int64),
        sizes=np.zeros(n, np.int64),
        scores=np.full(n, -np.inf),
        is_settled=np.zeros(n, bool),
        tried=np.zeros(_REMEMBERED_PER_VARIABLE * n, np.uint64),
        trial=np.zeros(slots, np.int64),
        extended=np.empty(n),
    )

    while not search.is_settled.all():  # An offer may unsettle an earlier variable.
        done = 0
        while done < n:
            begin_call(scoring)
            done = _climb(sample.bits, scoring, search, done, pacing.WORK_PER_CALL)
    done = 0
    while toll and done < n:
        begin_call(scoring)
        done = _prune(sample.bits, scoring, search, float(toll), done, pacing.WORK_PER_CALL)
    return [tuple(sorted(row[:size])) for row, size in zip(search.members.tolist(), search.sizes.tolist())]
