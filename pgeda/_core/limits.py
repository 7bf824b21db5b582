"""Size limits, which are checked before the memory is taken. docs/formats.md lists them for users."""

from pgeda._core.errors import TooLargeError

MAX_VARIABLES = 10_000_000  # Keeps a wrong number in a file's header from filling the memory.
MAX_STATES = 65_536  # A state is stored in at most 16 bits.
MAX_TABLE_ENTRIES = 2**26  # 512 MiB of floats.
MAX_POPULATION_ENTRIES = 2**32  # 4 GiB, at a byte for each state.
MAX_FILE_CHARACTERS = 2**29  # A file is read whole, and a small compressed one can unpack to any size.
MAX_COLUMN_STATES = 1_000  # A column with more values is a measurement or an identifier, and not a category.
MAX_LEARNED_VARIABLES = 10_000  # Structure learning keeps a number for each pair of variables.
MEMORY_LIMIT = 2**31  # Bytes for exact inference, unless the user allows more.

# An error shows no larger amount in full: it could have thousands of digits, or be infinite.
_LARGEST_SHOWN = 1e24


def check_limit(what: str, amount: float, limit: float) -> None:
    if amount > limit:
        shown = f"{int(amount):,}" if amount < _LARGEST_SHOWN else "over 1e24"
        raise TooLargeError(f"{what}: {shown} is past the limit of {int(limit):,}")
