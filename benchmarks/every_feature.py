"""Each public feature at a usual size and at ten times that: CPU seconds and peak memory, with the kernels cached.

Words on the command line pick the rows whose names contain one. Linux only.
A command's figures are those of its whole process. A function's memory is what it adds to its inputs.
"""

# ruff: noqa: B023 - `row` calls each lambda at once

import math
import os
import resource
import subprocess
import sys
import tempfile
import time
import traceback
import warnings
from functools import partial as job
from pathlib import Path

import timing  # noqa: F401 - holds the libraries to one thread

import pgeda  # It loads nothing before its first use.

MOST_SECONDS = 30  # A job is ended after so much CPU time.
SEED = 4711


def in_a_fork(job):
    """The CPU seconds of a job and of the processes that it starts, and the megabytes that it adds."""
    reading, writing = os.pipe()
    if (child := os.fork()) == 0:
        try:
            resource.setrlimit(resource.RLIMIT_CPU, (MOST_SECONDS, MOST_SECONDS))
            before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
            started = time.process_time()
            job()
            children = resource.getrusage(resource.RUSAGE_CHILDREN)
            seconds = time.process_time() - started + children.ru_utime + children.ru_stime
            kilobytes = max(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before, children.ru_maxrss)
            os.write(writing, f"{seconds:.2f} s | {kilobytes / 1024:.0f} MB".encode())
        except Exception:
            traceback.print_exc()
            os.write(writing, b"failed | ")
        finally:
            os._exit(0)
    os.close(writing)
    os.waitpid(child, 0)
    with os.fdopen(reading) as pipe:
        return pipe.read() or f"over {MOST_SECONDS} s | "


def row(name, size, job_of):
    """`job_of(size)` makes the inputs, and returns the job. `name` has {} for the size."""
    if sys.argv[1:] and not any(word in name for word in sys.argv[1:]):
        return
    job_of(size)()
    cells = [in_a_fork(job_of(scaled)) for scaled in (size, 10 * size)]
    print(f"| {name.replace('{}', f'**{size:,}**')} |", " | ".join(cells), "|", flush=True)


def command(words, size):
    def job_of(size):
        arguments = [sys.executable, "-m", "pgeda", *words.replace("{}", str(size)).split()]
        return job(subprocess.run, arguments, check=True, capture_output=True)

    row(f"pgeda {words}", size, job_of)


def commands():
    """They come first, while this process is small: a child's peak memory is never below its parent's."""
    Path("space.toml").write_text("dose = [1, 2, 5, 10, 20]\n" + "".join(f"s{i} = [0, 1, 2]\n" for i in range(12)))
    for runs in (5, 50):
        Path(f"{runs}.toml").write_text(f'problems = ["trap:20"]\nalgorithms = ["umda:200", "fda"]\nruns = {runs}\n')
    command("solve nk:{}", 20)
    command("solve trap:{} --algorithm fda --json", 50)
    command("verify iso:{}1 --json", 100)
    command("sample ising:6 -n {} -o {}.csv", 10_000)
    command("learn {}.csv -o {}.bif", 10_000)
    command("score {}.bif {}.csv", 10_000)
    command("predict {}.bif {}.csv x0", 10_000)
    command("compare ising:4 --sizes {}", 2000)
    command("suggest --space space.toml -n {}", 20)
    command("study {}.toml --workers 1 --store {}.store", 5)


def chain(n):
    """A narrow function."""
    return pgeda.problems.nk(n, 3, SEED, adjacent=True)


def tangle(n):
    """A wide function."""
    return pgeda.problems.nk(n, 3, SEED)


def qubo(n):
    return pgeda.from_qubo({(i, j): math.sin(SEED * i * j + i) for i in range(n) for j in range(i + 1)})


def hidden(f):
    return lambda x: f(x)


def network(n):
    return pgeda.verify(chain(n)).network


def table(n, rows=5000):
    return pgeda.sample(chain(n).scaled(3), rows, seed=SEED)


def with_holes(rows):
    return table(20, rows).mask(pgeda.sample(pgeda.problems.onemax(20).scaled(-2), rows, seed=SEED) == 1)


def run(f, algorithm, **options):
    return job(pgeda.maximize, f, algorithm=algorithm, seed=SEED, **options)


def black_box(n, evaluations, algorithm=None, **options):
    return run(hidden(tangle(n)), algorithm, n=n, max_evaluations=evaluations, **options)


def with_checkpoint(evaluations):
    Path("run.jsonl").unlink(missing_ok=True)
    return black_box(100, evaluations, "umda:2000", checkpoint="run.jsonl")


def ask_and_tell(evaluations):
    optimizer = pgeda.Optimizer(space={f"x{i}": range(6) for i in range(12)}, seed=SEED)
    for _ in range(evaluations // 10):
        points = [list(point.values()) for point in optimizer.ask(10)]
        optimizer.tell([sum(math.sin(x[i] * x[i - 1] + i) for i in range(12)) for x in points])


def optimizing():
    row("maximize, narrow, {} bits", 10_000, lambda n: run(chain(n), None))
    row("maximize, dense QUBO, {} bits", 50, lambda n: run(qubo(n), None))
    row("maximize, Count, {} bits", 50, lambda n: run(chain(n), None, constraints=[pgeda.Count(1, upper=9)]))
    row("black box, 30 bits, {} evaluations", 100, lambda count: black_box(30, count))
    row("black box, {} bits, 300 evaluations", 50, lambda n: black_box(n, 300))
    row("black box, checkpoint, {} evaluations", 2000, with_checkpoint)
    row("Optimizer, {} evaluations", 40, lambda count: job(ask_and_tell, count))
    for name in "UMDA", "PBIL", "MIMIC", "ChowLiuEDA", "ECGA", "FDA", "LFDA", "BOA", "HBOA", "FGEDA":
        eda = getattr(pgeda, name)(1000, max_generations=10)
        row(name + ", 10 generations, {} bits", 50, lambda n: run(chain(n), eda))
    boa = job(pgeda.BOA, 1000, max_generations=3)
    row("HillClimber, {} bits", 30, lambda n: run(chain(n), boa(local_search=pgeda.HillClimber())))
    row("SubstructuralSearch, {} bits", 30, lambda n: run(chain(n), boa(local_search=pgeda.SubstructuralSearch())))
    row("Surrogate, {} bits", 30, lambda n: run(chain(n), boa(surrogate=pgeda.Surrogate())))
    row("RandomSearch, {} evaluations", 10_000, lambda count: black_box(100, count, pgeda.RandomSearch()))
    row("HillClimbing, {} evaluations", 10_000, lambda count: black_box(100, count, pgeda.HillClimbing()))
    row("discover, {} bits", 50, lambda n: job(pgeda.discover, hidden(chain(n)), n, seed=SEED))
    row("detect_linkage, {} bits", 15, lambda n: job(pgeda.detect_linkage, hidden(chain(n)), n, k=3, seed=SEED))
    row("separable_blocks, {} bits", 50, lambda n: job(pgeda.separable_blocks, pgeda.problems.trap(n), k=5, seed=SEED))


def inference():
    for function in pgeda.log_partition, pgeda.marginals, pgeda.entropy:
        row(function.__name__ + ", {} bits", 10_000, lambda n: job(function, chain(n)))
        row(function.__name__ + ", estimated, {} bits", 200, lambda n: job(function, tangle(n), estimate=True, seed=1))
    row("marginals, pgmpy network, {} bits", 300, lambda n: job(pgeda.marginals, network(n), {"x9": 1}))
    row("kl, {} bits", 300, lambda n: job(pgeda.kl, network(n), chain(n)))
    row("kl, estimated, {} bits", 200, lambda n: job(pgeda.estimate_kl, chain(n), tangle(n), seed=SEED))
    row("sample, exact, {} rows", 100_000, lambda rows: job(pgeda.sample, chain(40), rows, SEED))
    row("sample, by chains, {} bits", 200, lambda n: job(pgeda.sample, tangle(n), 1000, SEED))
    row("gibbs with r_hat, {} bits", 100, lambda n: job(lambda f: pgeda.gibbs(f, seed=SEED).r_hat, tangle(n)))
    row("log_likelihood, {} rows", 50_000, lambda rows: job(pgeda.log_likelihood, network(40), table(40, rows)))
    row("log_likelihood, holes, {} rows", 5000, lambda rows: job(pgeda.log_likelihood, network(20), with_holes(rows)))
    row("predict, {} rows", 50_000, lambda rows: job(pgeda.predict, network(40), table(40, rows), "x0"))


def surrogate(n):
    points = table(n)
    return job(pgeda.fitness_surrogate, network(n), points.to_numpy(), chain(n)(points))


def learning():
    for learn in pgeda.learn_bayesian_network, pgeda.learn_factor_graph:
        row(learn.__name__ + ", {} columns", 30, lambda n: job(learn, table(n)))
        row(learn.__name__ + ", {} rows", 10_000, lambda rows: job(learn, table(20, rows)))
        row(learn.__name__ + ", holes, {} rows", 1000, lambda rows: job(learn, with_holes(rows)))
    row("learn_fg, {} columns", 10, lambda n: job(pgeda.learn_fg, table(n), 2, 4))
    row("network_score, {} columns", 100, lambda n: job(pgeda.network_score, network(n), table(n)))
    row("information_ranking, {} columns", 50, lambda n: job(pgeda.information_ranking, table(n)))
    row("fitness_surrogate, {} bits", 20, surrogate)
    row("compare, {} rows", 1000, lambda rows: job(pgeda.compare, table(16, rows)))


def recording(n, recorder):
    lfda = pgeda.LFDA(1000, pgeda.SDS(), prior=0.5, max_generations=3)
    return run(chain(n), lfda, record={"figures": recorder(chain(n))})


def theory():
    for method in "junction_tree", "merger":
        row(f"factorize, {method}, {{}} bits", 2000, lambda n: job(pgeda.factorize, chain(n), method))
    row("factorize, best, {} bits", 12, lambda n: job(pgeda.factorize, chain(n), "best", 3))
    row("verify, {} bits", 1000, lambda n: job(lambda f: repr(pgeda.verify(f)), chain(n)))
    row("ADF.boltzmann, {} bits", 1000, lambda n: chain(n).boltzmann)
    for function in pgeda.beda, pgeda.infinite_fda, pgeda.walsh_coefficients, pgeda.hammersley_clifford:
        row(function.__name__ + ", {} bits", 200, lambda n: job(function, chain(n)))
    row("kl_against_sample_size, {} bits", 20, lambda n: job(pgeda.kl_against_sample_size, chain(n), [100, 1000]))
    row("structure_accuracy, {} bits", 300, lambda n: job(pgeda.structure_accuracy, network(n), chain(n)))
    row("accuracy_recorder, {} bits", 30, lambda n: recording(n, pgeda.accuracy_recorder))
    row("kl_recorder, {} bits", 10, lambda n: recording(n, pgeda.kl_recorder))
    row("kl_recorder, estimated, {} bits", 10, lambda n: recording(n, job(pgeda.kl_recorder, estimate=True)))
    row("minimal_population, {} bits", 10, lambda n: job(pgeda.minimal_population, pgeda.problems.onemax(n), "umda", n))


def reading_a_table(rows):
    table(40, rows).to_csv("table.csv", index=False)
    return job(pgeda.read_table, "table.csv")


def reading(read, model, path):
    pgeda.save_model(model, path)
    return job(read, path)


def page_of_a_run(n):
    recorder = pgeda.RunRecorder(chain(n))
    result = pgeda.maximize(chain(n), algorithm=pgeda.LFDA(1000, max_generations=5), seed=SEED, callback=recorder)
    recorder.save(result, "run.html")


def edge_matrix(n):
    generations = []
    run(chain(n), pgeda.LFDA(1000, max_generations=5), callback=generations.append)()
    return job(pgeda.figures.edge_matrix, generations, chain(n))


def files_and_pages():
    row("read_table, {} rows", 20_000, reading_a_table)
    for path in "m.bif", "m.xmlbif", "m.uai", "m.json":
        row(f"save_model, {path}, {{}} bits", 200, lambda n: job(pgeda.save_model, network(n), path))
        row(f"load_model, {path}, {{}} bits", 200, lambda n: reading(pgeda.load_model, network(n), path))
    row("read_problem, {} bits", 5000, lambda n: reading(pgeda.read_problem, chain(n), "f.uai"))
    row("explore, {} bits", 50, lambda n: job(pgeda.explore, network(n), "model.html"))
    row("RunRecorder, {} bits", 30, lambda n: job(page_of_a_run, n))
    row("figures.structure, {} bits", 30, lambda n: job(pgeda.figures.structure, network(n)))
    row("figures.edge_matrix, {} bits", 30, edge_matrix)


warnings.simplefilter("ignore")
print("| feature, with its usual **size** | CPU | memory | CPU at ten times | memory |")
print("|---|---|---|---|---|", flush=True)
with tempfile.TemporaryDirectory() as folder:
    os.chdir(folder)
    for group in commands, optimizing, inference, learning, theory, files_and_pages:
        group()
