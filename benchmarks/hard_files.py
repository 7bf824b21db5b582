"""`pgeda solve` beside toulbar2 and CP-SAT alone, on problem files.

Each solver is a process held to one core, which gets the same seconds for its start, its reading and its search. Run it
on an idle machine, since the limit is by the wall clock. The table has the CPU seconds that were used, with those of
child processes; for pgeda, the median over its seeds. A star marks a proof.

toulbar2 reads UAI, LG, CNF and WCNF files itself. For CP-SAT, and for toulbar2 on other formats, the file is read
and encoded by pgeda beforehand, off the clock. Each peer runs with two settings, of which the better one counts.
"""

import argparse
import json
import math
import pickle
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import timing  # isort: skip
import layout

SETTINGS = {
    "toulbar2": [{}, {"vac": 1}],
    "CP-SAT": [{}, {"optimize_with_core": True, "linearization_level": 0}],
}
TOULBAR2_SUFFIXES = {"uai": ".uai", "lg": ".LG", "cnf": ".cnf", "wcnf": ".wcnf"}
START_AND_END_SECONDS = 0.7  # Of `pgeda solve` outside its search, beside reading.


def toulbar2(path, seconds, settings):
    import pytoulbar2

    network = pytoulbar2.CFN(resolution=7 if path.endswith((".uai", ".LG")) else 0, **settings)
    try:
        network.Read(path)
        found = network.Solve(timeLimit=max(round(seconds - time.process_time()), 1))
    except network.Contradiction:
        return None, True
    return found and found[0], not network.Option.limited


def cp_sat(path, seconds, settings):
    from ortools.sat.python import cp_model

    from pgeda.solvers.outside.cp_sat import Search

    search = Search(pickle.loads(Path(path).read_bytes()))
    solver = cp_model.CpSolver()
    limits = {"num_workers": 1, "presolve_inclusion_work_limit": 0}
    limits["max_time_in_seconds"] = max(seconds - time.process_time(), 0)
    for name, value in (limits | settings).items():
        setattr(solver.parameters, name, value)
    status = solver.solve(search.model)
    has_point = status in (cp_model.OPTIMAL, cp_model.FEASIBLE)
    point = search.point(solver.response_proto.solution) if has_point else None
    return point, status in (cp_model.OPTIMAL, cp_model.INFEASIBLE)


def timed(arguments, seconds):
    """What a Python process prints, or nothing if it runs far over; and its CPU seconds."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    command = [sys.executable, *map(str, arguments)]
    try:
        output = subprocess.run(command, capture_output=True, timeout=2 * seconds + 10).stdout
    except subprocess.TimeoutExpired:
        output = b""
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return output, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def inputs_of_peers(path, function, folder):
    import pgeda
    from pgeda.io.formats import detect_format
    from pgeda.io.text import read_text
    from pgeda.models.sums import NO_SUMS
    from pgeda.solvers.outside.rounding import rounded

    text = read_text(path)
    suffix = TOULBAR2_SUFFIXES.get(detect_format(path, text))
    own = folder / f"problem{suffix or '.uai'}"
    if suffix is None:
        pgeda.save_model(function, own)
    else:
        own.write_text(text)
    for evidence in path.parent.glob(f"{path.name.partition('.')[0]}.*evid"):
        Path(f"{own}.evid").write_text(evidence.read_text())
    (folder / "costs").write_bytes(pickle.dumps(rounded(function.terms, NO_SUMS, -math.inf).costs))
    return {"toulbar2": own, "CP-SAT": folder / "costs"}


def run_peer(peer, path, function, seconds):
    """The best (value, proved, -CPU seconds) of its settings. The value is the function's own at the peer's point."""
    runs = []
    for settings in SETTINGS[peer]:
        output, used = timed([__file__, "--peer", json.dumps([peer, str(path), seconds, settings])], seconds)
        answer = output.partition(b"answer: ")[2].splitlines()
        point, proved = json.loads(answer[0]) if answer else (None, False)
        value = -math.inf if point is None else function(point[: function.n])
        runs.append((round(value, 6), proved, -used))
    return max(runs)


def run_pgeda(path, function, seconds, seed):
    output, used = timed(["-m", "pgeda", "solve", path, "--max-seconds", seconds, "--seed", seed, "--json"], seconds)
    result = json.loads(output)
    value = function.file_value(result["value"]) if result["feasible"] else -math.inf
    return round(value, 6), result["proved"], used


def table_row(path, options):
    import pgeda

    started = time.process_time()
    function = pgeda.read_problem(path)
    searching = max(options.seconds - START_AND_END_SECONDS - (time.process_time() - started), 0)

    def shown(value, proved):
        return ("no point" if value == -math.inf else f"{function.file_value(value):,.7g}") + "\\*" * proved

    with tempfile.TemporaryDirectory() as folder:
        inputs = inputs_of_peers(path, function, Path(folder))
        peers = [run_peer(peer, inputs[peer], function, options.seconds) for peer in SETTINGS]
    cells = [f"{shown(value, proved)} in {-negated:.1f} s" for value, proved, negated in peers]

    values, proofs, times = zip(*(run_pgeda(path, function, searching, seed) for seed in options.seeds))
    used = statistics.median(times)
    span = " to ".join(dict.fromkeys(shown(value, all(proofs)) for value in (min(values), max(values))))
    is_ahead = (min(values), all(proofs), -layout.CLEAR_LEAD * used) >= max(peers)
    name = path.name.partition(".")[0] + (", a minimum" if function.file_value(1) < function.file_value(0) else "")
    layout.row(name, *cells, layout.bold(f"{span} in {used:.1f} s", not is_ahead))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--seeds", nargs="+", type=int, default=[1, 2, 3])
    parser.add_argument("--seconds", type=float, default=10)
    options = parser.parse_args()
    timing.keep_to_one_core()
    layout.header("file", *SETTINGS, "pgeda")
    for path in options.files:
        table_row(path, options)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--peer"]:
        name, *arguments = json.loads(sys.argv[2])
        print("answer:", json.dumps({"toulbar2": toulbar2, "CP-SAT": cp_sat}[name](*arguments)))
    else:
        main()
