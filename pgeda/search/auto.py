"""The default algorithm."""

from dataclasses import dataclass

from pgeda._core.checks import one_of
from pgeda.search.black_box.default import BlackBoxSearch
from pgeda.search.known import Annealing
from pgeda.search.task import Search, Task


@dataclass(frozen=True)
class Auto:
    """Elimination or annealing for a known ADF; for a black box, discovery and then the population pyramid.

    `noisy` says whether a black box gives different values for one point; by default that is found out.
    Without `discover`, the pyramid runs alone.
    """

    noisy: bool | None = None
    discover: bool = True

    def __post_init__(self) -> None:
        one_of("noisy", self.noisy, [True, False, None])

    def search(self, task: Task) -> Search:
        if task.known is not None:
            return Annealing(eliminate=True).search(task)
        return BlackBoxSearch(task, self.discover, self.noisy).search()
