"""Each public feature at a usual size and at ten times that: CPU seconds and peak memory, with the kernels cached.

Words on the command line pick the rows whose names contain one. Linux only.
A command's figures are those of its whole process. A function's memory is what it adds to a process that has its inputs.
"""

import os
import resource
import subprocess
import sys
import tempfile
import time
import traceback
import warnings
from functools import partial
from pathlib import Path

import timing  # noqa: F401 - holds the libraries to one thread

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
        return partial(subprocess.run, arguments, check=True, capture_output=True)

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
    command("compare ising:4 --sizes {}", 2000)
    command("suggest --space space.toml -n {}", 20)
    command("study {}.toml --workers 1 --store {}.store", 5)


def functions():
    import numpy as np

    import pgeda
    from pgeda import problems

    def call(name, size, function, inputs, **options):
        row(name, size, lambda size: partial(function, *inputs(size), **options))

    def chain(n):
        return problems.nk(n, 3, SEED, adjacent=True)

    def tangle(n):
        return problems.nk(n, 2, SEED)

    def table(n=40, rows=5000):
        return pgeda.sample(chain(n).scaled(3), rows, seed=SEED)

    def holed(rows):
        whole = table(20, rows)
        return whole.mask(np.random.default_rng(SEED).random(whole.shape) < 0.1)

    def network(n):
        return chain(n).boltzmann()

    def qubo(n):
        return pgeda.from_qubo(np.random.default_rng(SEED).normal(size=(n, n)))

    def hidden(f):
        return lambda x: f(x)

    def written(path, write):
        write(path)
        return [path]

    def one(make):
        return lambda size: [make(size)]

    def run(f, algorithm, generations, **options):
        return pgeda.maximize(f, algorithm=algorithm(1000, max_generations=generations), seed=SEED, **options)

    def ask_and_tell(evaluations):
        optimizer = pgeda.Optimizer(space={f"x{i}": range(6) for i in range(12)}, seed=SEED)
        for _ in range(evaluations // 10):
            optimizer.tell([float(np.sin(np.cumsum(list(point.values()))).sum()) for point in optimizer.ask(10)])

    def black_box(n, evaluations, **options):
        return pgeda.maximize(hidden(tangle(n)), n, seed=SEED, max_evaluations=evaluations, **options)

    def recorded(n):
        recorder = pgeda.RunRecorder(chain(n))
        recorder.save(run(chain(n), pgeda.LFDA, 5, callback=recorder), "run.html")

    def with_recorder(f, recorder, **options):
        return run(f, partial(pgeda.LFDA, prior=0.5, selection=pgeda.SDS()), 3, record={"r": recorder(f, **options)})

    # Optimizing.
    call("maximize, narrow, {} bits", 10_000, pgeda.maximize, one(chain), seed=SEED)
    call("maximize, dense QUBO, {} bits", 50, pgeda.maximize, one(qubo), seed=SEED)
    call("maximize, Count, {} bits", 50, pgeda.maximize, one(chain), seed=SEED, constraints=[pgeda.Count(1, upper=9)])
    call("black box, 30 bits, {} evaluations", 100, black_box, lambda count: [30, count])
    call("black box, {} bits, 300 evaluations", 50, black_box, lambda n: [n, 300])
    call(
        "black box, checkpoint, {} evaluations",
        2000,
        lambda count: black_box(99, count, algorithm="umda:200", checkpoint=f"{os.getpid()}.jsonl"),
        lambda count: [count],
    )
    call("Optimizer, {} evaluations", 40, ask_and_tell, lambda count: [count])
    for algorithm in "UMDA", "PBIL", "MIMIC", "ChowLiuEDA", "ECGA", "FDA", "LFDA", "BOA", "HBOA", "FGEDA":
        call(
            f"{algorithm}, 10 generations, {{}} bits",
            50,
            run,
            lambda n, kind=getattr(pgeda, algorithm): [chain(n), kind, 10],
        )
    for option, value in (
        ("local_search", pgeda.HillClimber()),
        ("local_search", pgeda.SubstructuralSearch()),
        ("surrogate", pgeda.Surrogate()),
    ):
        call(
            f"{type(value).__name__}, {{}} bits",
            30,
            run,
            lambda n, options={option: value}: [chain(n), partial(pgeda.BOA, **options), 3],
        )
    for algorithm in pgeda.RandomSearch(), pgeda.HillClimbing():
        call(
            f"{type(algorithm).__name__}, {{}} evaluations",
            10_000,
            black_box,
            lambda count: [99, count],
            algorithm=algorithm,
        )
    call("discover, {} bits", 50, pgeda.discover, lambda n: [hidden(chain(n)), n], seed=SEED)
    call("detect_linkage, {} bits", 20, pgeda.detect_linkage, lambda n: [hidden(tangle(n)), n], k=3, seed=SEED)
    call(
        "separable_blocks, {} bits", 50, pgeda.separable_blocks, lambda n: [hidden(problems.trap(n)), n], k=5, seed=SEED
    )

    # Inference.
    for function in pgeda.log_partition, pgeda.marginals, pgeda.entropy:
        call(f"{function.__name__}, {{}} bits", 10_000, function, one(chain))
    call("marginals, pgmpy network, {} bits", 500, pgeda.marginals, lambda n: [network(n), {"x9": 1}])
    call("kl, {} bits", 500, pgeda.kl, lambda n: [network(n), chain(n)])
    call("sample, exact, {} rows", 100_000, pgeda.sample, lambda rows: [chain(40), rows, SEED])
    call("sample, by chains, {} bits", 400, pgeda.sample, lambda n: [tangle(n), 1000, SEED])
    call("gibbs with r_hat, {} bits", 100, lambda f: pgeda.gibbs(f, seed=SEED).r_hat, one(tangle))
    call("estimate_log_partition, {} bits", 400, pgeda.estimate_log_partition, one(tangle), seed=SEED)
    call("marginals, estimated, {} bits", 400, pgeda.marginals, one(tangle), estimate=True, seed=SEED)
    call("estimate_kl, {} bits", 400, pgeda.estimate_kl, lambda n: [tangle(n), chain(n)], seed=SEED)
    call("log_likelihood, {} rows", 50_000, pgeda.log_likelihood, lambda rows: [network(40), table(40, rows)])
    call("log_likelihood, missing cells, {} rows", 5000, pgeda.log_likelihood, lambda rows: [network(20), holed(rows)])

    # Learning.
    for learn in pgeda.learn_bayesian_network, pgeda.learn_factor_graph:
        call(f"{learn.__name__}, {{}} columns", 30, learn, one(table))
        call(f"{learn.__name__}, {{}} rows", 10_000, learn, lambda rows: [table(20, rows)])
        call(f"{learn.__name__}, missing cells, {{}} rows", 1000, learn, one(holed))
    call("learn_fg, {} columns", 10, pgeda.learn_fg, lambda n: [table(n), 2, 4])
    call("network_score, {} columns", 100, pgeda.network_score, lambda n: [network(n), table(n)])
    call("information_ranking, {} columns", 50, pgeda.information_ranking, one(table))
    call(
        "fitness_surrogate, {} bits",
        20,
        pgeda.fitness_surrogate,
        lambda n: [network(n), table(n).to_numpy(), chain(n)(table(n))],
    )
    call("compare, {} rows", 1000, pgeda.compare, lambda rows: [table(16, rows)])

    # Theory and analysis.
    for method in "junction_tree", "merger":
        call(f"factorize, {method}, {{}} bits", 2000, pgeda.factorize, lambda n, method=method: [chain(n), method])
    call("factorize, best, {} bits", 12, pgeda.factorize, lambda n: [chain(n), "best", 3])
    call("verify, {} bits", 1000, lambda f: repr(pgeda.verify(f)), one(chain))
    call("boltzmann, {} bits", 1000, pgeda.ADF.boltzmann, one(chain))
    for function in pgeda.beda, pgeda.infinite_fda, pgeda.walsh_coefficients:
        call(f"{function.__name__}, {{}} bits", 200, function, one(chain))
    call("kl_against_sample_size, {} bits", 20, pgeda.kl_against_sample_size, one(chain), sizes=[100, 1000])
    call("structure_accuracy, {} bits", 500, pgeda.structure_accuracy, lambda n: [network(n), chain(n)])
    call("accuracy_recorder, {} bits", 30, with_recorder, lambda n: [chain(n), pgeda.accuracy_recorder])
    call("kl_recorder, {} bits", 10, with_recorder, lambda n: [chain(n), pgeda.kl_recorder])
    call("kl_recorder, estimated, {} bits", 10, with_recorder, lambda n: [chain(n), pgeda.kl_recorder], estimate=True)
    call("minimal_population, {} bits", 10, pgeda.minimal_population, lambda n: [problems.onemax(n), "umda", n])

    # Files and pages.
    call(
        "read_table, {} rows",
        20_000,
        pgeda.read_table,
        lambda rows: written("t.csv", partial(table(40, rows).to_csv, index=False)),
    )
    for suffix in "bif", "xmlbif", "uai", "json":
        path = f"model.{suffix}"
        call(f"save_model, {suffix}, {{}} bits", 200, pgeda.save_model, lambda n, path=path: [network(n), path])
        call(
            f"load_model, {suffix}, {{}} bits",
            200,
            pgeda.load_model,
            lambda n, path=path: written(path, partial(pgeda.save_model, network(n))),
        )
    call(
        "read_problem, {} bits",
        5000,
        pgeda.read_problem,
        lambda n: written("f.uai", partial(pgeda.save_model, chain(n))),
    )
    call("explore, {} bits", 50, pgeda.explore, lambda n: [network(n), "model.html"])
    call("RunRecorder, {} bits", 30, recorded, lambda n: [n])
    call("figures.structure, {} bits", 30, pgeda.figures.structure, one(network))
    call("figures.edge_matrix, {} bits", 30, pgeda.figures.edge_matrix, one(network))


warnings.simplefilter("ignore")
print("| feature, with its usual **size** | CPU | memory | CPU at ten times | memory |")
print("|---|---|---|---|---|", flush=True)
with tempfile.TemporaryDirectory() as folder:
    os.chdir(folder)
    commands()
    functions()
