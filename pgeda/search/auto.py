"""The default algorithm."""

from dataclasses import dataclass

from pgeda._core.checks import one_of
from pgeda.search.known import Annealing
from pgeda.search.protocol import Context, Search


@dataclass(frozen=True)
class Auto:
    """The default: annealing and complete solvers in turns for a known ADF, and the fitted search for a black box.

    The complete solvers are elimination, and with the extra `solvers` CP-SAT and toulbar2.

    A black box that proves to be an exact sparse sum is probed instead. In a long run, a population pyramid joins in.

    Parameters
    ----------
    noisy : bool, optional
        Whether a black box gives different values for one point. By default one or two repeats find that out;
        False forbids them.
    discover : bool
        Whether a black box may be probed, to recover it as an ADF.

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
        from pgeda.search.black_box.default import BlackBoxSearch  # A known function need not wait for it.

        return BlackBoxSearch(context, self.discover, self.noisy)
