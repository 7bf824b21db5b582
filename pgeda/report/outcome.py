"""The outcome of a run in words, for the terminal and for the explorer."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pgeda.search.result import Result

STOP_REASONS = {
    "target": "the target was reached",
    "proved": "no point is better",
    "infeasible": "every point is forbidden",
    "evaluations": "the evaluations were used up",
    "time": "the time was used up",
    "converged": "the search has converged",
    "stalled": "no improvement for long",
    "generations": "the generations were used up",
    "interrupted": "by Ctrl-C or SIGTERM",
    "failed": "too many evaluations in a row failed",
    "error": "the objective failed",
    "callback": "the callback asked for it",
    "running": "the run has not ended",
}


def file_bound(result: Result) -> float | None:
    return result.convention.file_value(result.bound) if math.isfinite(result.bound) else None


def value_text(result: Result) -> str:
    if result.standard_error:
        return f"{result.file_value:.6g} (noisy, with a standard error of {result.standard_error:.2g})"
    if result.feasible and result.proved and result.tolerance:
        return f"{result.file_value:.12g} (proved optimal to within {result.tolerance:.2g})"
    if result.feasible:
        return f"{result.file_value:.12g} ({'proved optimal' if result.proved else 'not proved optimal'})"
    if result.stop_reason == "infeasible":
        return "none: the problem is infeasible"
    return "none: no feasible point was found"
