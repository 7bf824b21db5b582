"""The Markdown tables of the manual. Each has a header of its own, by which it is found there."""

import math

CLEAR_LEAD = 2  # A smaller lead is marked like a loss.


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def header(*cells):
    print()
    row(*cells)
    print("|---" * len(cells) + "|")


def rounded(number):
    """To two significant digits, with no exponent."""
    number = float(f"{number:.2g}")
    decimals = 1 - math.floor(math.log10(abs(number))) if number else 0
    return f"{number:,.{max(decimals, 0)}f}"


def duration(seconds):
    for unit, size in [("s", 1), ("ms", 1e-3), ("µs", 1e-6)]:
        if seconds >= 0.1 * size:
            return f"{rounded(seconds / size)} {unit}"
    return f"{rounded(seconds * 1e9)} ns"


def bold(text, is_loss):
    return f"**{text}**" if is_loss else text


def lead(ours, theirs):
    """The peer's cost over pgeda's."""
    return bold(f"{rounded(theirs / ours)}x", theirs < CLEAR_LEAD * ours)
