"""The default algorithm."""

from dataclasses import dataclass

from pgeda._core.checks import one_of
from pgeda.search.black_box.default import BlackBoxSearch
from pgeda.search.known import Annealing
from pgeda.search.protocol import Context, Search


@dataclass(frozen=True)
class Auto:
    """Elimination or annealing for a known ADF; for a black box, discovery and then the population pyramid.

    Parameters
    ----------
    noisy : bool, optional
        Whether a black box gives different values for one point. By default that is found out.
    discover : bool
        Whether to try to recover a black box as an ADF by probing.

    Examples
    --------
    >>> import pgeda
    >>> pgeda.maximize(lambda x: x.sum(), n=20, algorithm=pgeda.Auto(noisy=False), seed=1).value
    20.0
    """

    noisy: bool | None = None
    discover: bool = True

    def __post_init__(self) -> None:
        one_of("noisy", self.noisy, [True, False, None])

    def start(self, context: Context) -> Search:
        if context.known is not None:
            return Annealing(eliminate=True).start(context)
        return BlackBoxSearch(context, self.discover, self.noisy)
