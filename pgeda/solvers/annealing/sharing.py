"""The sharing of work among the kinds of move, by what each has reached for its work.

A kind whose record no other has beaten has a share of 1. Any other has the work in which its record was beaten, over
its own work. So a close rival keeps much, and one that is far behind soon has little, though never nothing.

A kind's clock shows its work over its share, and the next run is the one that would end first by these clocks. So a
kind that is dear to set up waits until the others have spent as much.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from pgeda.solvers.annealing.landscape import Kind, exceeds

_LEAST_SHARE = 1 / 16  # Some kinds pay only in long runs.


@dataclass(eq=False)
class Account:
    """What a kind has cost and brought.

    Attributes
    ----------
    first_share : float
        Its share until it has run, and as long as no kind has found an allowed point.
    is_judged : bool
        False for a kind that builds on the others' points, and so keeps its first share.
    records : list of (float, float)
        Each value that was the kind's best so far, with the work that it had taken. What it makes of another
        kind's point does not count.
    """

    kind: Kind
    first_share: float
    clock: float = 0.0
    is_judged: bool = True
    spent: float = 0.0
    records: list[tuple[float, float]] = field(default_factory=list)

    @property
    def record(self) -> float:
        return self.records[-1][0] if self.records else -math.inf

    def work_to_beat(self, value: float) -> float:
        return next((work for record, work in self.records if exceeds(record, value)), math.inf)


def share(account: Account, accounts: Sequence[Account]) -> float:
    rivals = [other for other in accounts if other.is_judged and other.records]
    if not (account.is_judged and account.spent and rivals):
        return account.first_share
    beaten_in = min(other.work_to_beat(account.record) for other in rivals)
    return min(max(beaten_in / account.spent, _LEAST_SHARE), 1.0)


def next_account(accounts: Sequence[Account]) -> Account:
    return min(accounts, key=lambda account: account.clock + account.kind.next_work() / share(account, accounts))
