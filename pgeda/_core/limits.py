"""Size limits, checked before memory is taken, and the checks of numeric arguments."""

from pgeda._core.errors import TooLargeError

MAX_VARIABLES = 10_000_000
MAX_STATES = 65_536
MAX_TABLE_ENTRIES = 2**26
MAX_POPULATION_ENTRIES = 2**32
MAX_FILE_CHARACTERS = 2**29
MAX_COLUMN_STATES = 1_000
MAX_LEARNED_VARIABLES = 10_000
MEMORY_LIMIT = 2**31


def check_limit(what: str, amount: float, limit: float) -> None:
    if amount > limit:
        shown = f"{int(amount):,}" if amount < 1e24 else "over 1e24"
        raise TooLargeError(f"{what}: {shown} is past the limit of {int(limit):,}")
