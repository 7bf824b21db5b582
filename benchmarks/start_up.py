"""The first and a later run of commands, beside importing numba and loading one cached kernel. Wall seconds."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

EXAMPLES = Path(__file__).parents[1] / "examples"


def first_and_later(*arguments):
    with tempfile.TemporaryDirectory() as cache:
        times = []
        for _ in range(6):
            started = time.perf_counter()
            environment = os.environ | {"NUMBA_CACHE_DIR": cache}
            subprocess.run([sys.executable, *map(str, arguments)], env=environment, check=True, capture_output=True)
            times.append(time.perf_counter() - started)
    return f"{times[0]:.1f} s | {min(times):.2f} s |"


with tempfile.TemporaryDirectory() as folder:
    Path(folder, "floor.py").write_text(
        "import numba\n\n@numba.njit(cache=True)\ndef one(x):\n    return x + 1\n\none(1)\n"
    )
    print("| numba and one kernel |", first_and_later(Path(folder, "floor.py")))
    subprocess.run([sys.executable, "-m", "pgeda", "sample", "ising:3", "-o", Path(folder, "t.csv")], check=True)
    for command in [
        ["solve", EXAMPLES / "committee.wcnf"],
        ["solve", "nk:200", "--max-evaluations", 500],
        ["solve", "trap:20", "--algorithm", "lfda"],
        ["learn", Path(folder, "t.csv")],
    ]:
        print(
            "|",
            *(getattr(word, "name", word) for word in command),
            "|",
            first_and_later("-m", "pgeda", *command),
            flush=True,
        )
