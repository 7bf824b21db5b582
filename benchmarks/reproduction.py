"""The tables of docs/reproduction.md. Most are `pgeda reproduce NAME` in a shorter layout, without the intervals.

Usage: reproduction.py [--quick] [--workers N] NAME ...
"""

import argparse

import timing  # noqa: F401  # isort: skip
import layout
import numpy as np
import pandas as pd

import pgeda

# A heading, and the column of the study's summary with its format.
COLUMNS = {
    "problem": ("problem", "`{}`"),
    "algorithm": ("algorithm", "`{}`"),
    "selection": ("selection", "`{}`"),
    "replacement": ("replacement", "`{}`"),
    "correction": ("correction", "`{}`"),
    "local structure": ("local_structure", "`{}`"),
    "local search": ("local_search", "`{}`"),
    "surrogate": ("surrogate", "`{}`"),
    "N": ("population", "{:,.0f}"),
    "minimal N": ("population_used", "{:,.0f}"),
    "times the minimal N": ("population_factor", "{}"),
    "alpha": ("alpha", "{}"),
    "parents": ("max_parents", "{}"),
    "runs": ("runs", "{}"),
    "failures": ("failures", "{:.2f}"),
    "generations": ("generations", "{:.1f}"),
    "evaluations": ("evaluations", "{:,.0f}"),
    "correct edges": ("correct_edges", "{:.0f}"),
    "total": ("total_edges", "{:.0f}"),
    "missed": ("missed_edges", "{:.0f}"),
    "RIP violations": ("rip_violations", "{:.0f}"),
    "solved in the paper": ("paper_solved", "{}"),
    "correct": ("peak_correct_groups", "{:.2f}"),
    "correct or spurious": ("peak_all_groups", "{:.2f}"),
    "spurious size": ("spurious_size", "{:.1f}"),
}
COSTS = ["N", "runs", "failures", "generations", "evaluations"]
SIZED = ["minimal N", "failures", "evaluations"]
ACCURACY = [*SIZED, "correct", "correct or spurious", "spurious size"]
EDGES = ["correct edges", "total", "missed", "RIP violations", "failures", "solved in the paper"]
SUMMARIES = {
    "table2": ["problem", "algorithm", "N", "alpha", "parents", *EDGES],
    "table3": ["problem", "selection", *COSTS],
    "table4": ["problem", "algorithm", *COSTS],
    "boa-budget": ["problem", "algorithm", "N", "failures", "evaluations"],
    "sds": ["problem", "algorithm", "selection", *SIZED],
    "fgeda-population": ["problem", "algorithm", *SIZED],
    "selection": ["selection", *ACCURACY],
    "correction": ["selection", "correction", "replacement", "local structure", *SIZED, "correct", "spurious size"],
    "replacement": ["selection", "replacement", *ACCURACY],
    "population": ["times the minimal N", "evaluations", "correct"],
    "scalability": ["problem", "selection", *SIZED],
    "substructural": ["problem", "local search", *SIZED],
    "surrogate": ["surrogate", *SIZED],
}


def cell(row, heading):
    """The measured figure, with the paper's in brackets."""
    column, form = COLUMNS[heading]
    ours = row.get(column)
    paper = row.get(f"paper_{column}")
    text = "" if pd.isna(ours) else form.format(ours)
    if isinstance(paper, str) or pd.isna(paper):
        return text
    return f"{text or 'none'} ({form.format(paper)})"


def summary(name):
    headings = SUMMARIES[name]
    result = pgeda.reproduce(name, **RUN)
    layout.header(*headings)
    for row in result.summary.to_dict("records"):
        layout.row(*(cell(row, heading) for heading in headings))


def span(values, form):
    return " to ".join(dict.fromkeys(form.format(value) for value in (min(values), max(values))))


def failures():
    """The failure rates that differ from the paper's: over ten instances, at larger populations, on other seeds."""
    grids = [f"ising:7,seed={seed}" for seed in range(10)]
    landscapes = [f"nk:50,seed={seed}" for seed in range(10)]
    layout.header("problem", "algorithm", "instances x runs", "failures, mean", "range over the instances")
    for problems, algorithm, runs in [
        (grids, "fda:500,factorization=grid", 100),
        (grids, "fda:1000,factorization=grid", 100),
        (grids, "fda:500,factorization=merger,max_clique=5", 100),
        (landscapes, "fda:900,factorization=merger,max_clique=6", 100),
        (["trap:120"], "lfda:12000", 200),
        (["trap:120"], "boa:8500,selection=tournament(4),replacement=worst(0.25)", 20),
    ]:
        # No setting was picked on the seeds from 1,000 on.
        study = pgeda.Study(problems=problems, algorithms=algorithm, runs=runs, seed=1000)
        rates = study.run(**RUN).summary["failures"]
        cells = [f"{len(problems)} x {runs}", f"{rates.mean():.2f}", span(rates, "{:.2f}") if len(rates) > 1 else ""]
        layout.row(f"`{problems[0].partition(',')[0]}`", f"`{algorithm}`", *cells)


def exponent(sizes, costs):
    return np.polyfit(np.log(sizes), np.log(costs), 1)[0]


def times():
    one_worker = RUN | {"workers": 1}
    layout.header("experiment", "quantity", "measured")
    pgeda.reproduce("fda-time", quick=True, workers=1)
    table = pgeda.reproduce("fda-time", **one_worker).summary
    shares = 1e9 * table["seconds_per_generation"] / (table["population"] * table["n"])
    layout.row("`fda-time`", "a generation's time over N m k", span(shares, "{:.1f}") + " ns")

    pgeda.reproduce("learn-fg-time", quick=True, workers=1)
    table = pgeda.reproduce("learn-fg-time", **one_worker).summary
    for (k, b, size), rows in table.groupby(["k", "b", "size"]):
        measured = (
            f"{exponent(rows['n'], rows['seconds']):.1f}; {layout.duration(rows['seconds'].max())} at the largest n"
        )
        layout.row("`learn-fg-time`", f"the exponent of n, for k + b = {k + b} and N = {size:,}", measured)


def sample_size():
    table = pgeda.reproduce("sample-size", **RUN).summary
    layout.header("N", "KL grows as n to the", "KL over parameters / 2N", "theorem 6, with constant 1, over KL")
    for size, rows in table.groupby("size"):
        ratios = [rows["kl"] / rows["expected"], rows["theorem_6"] / rows["kl"]]
        layout.row(f"{size:,}", f"{exponent(rows['n'], rows['kl']):.2f}", *(span(own, "{:.2f}") for own in ratios))


def learn_fg_size():
    layout.header("LEARN-FG", "n", "KL below 0.1", "KL below 0.1 n")
    for form, as_printed, sizes in [("as printed", True, (4, 8, 12, 16, 20)), ("pooled", False, (4, 8, 16, 64, 128))]:
        functions = [pgeda.problems.trap(n, k=2) for n in sizes[: 2 if options.quick else None]]
        table = pgeda.learn_fg_sample_size(functions, k=2, b=2, as_printed=as_printed)
        for n, rows in table.groupby("n"):
            layout.row(form, n, *(f"{row['size']:,.0f} ({row['constant']:.0f})" for _, row in rows.iterrows()))


OTHERS = {"failures": failures, "times": times, "sample-size": sample_size, "learn-fg-size": learn_fg_size}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="+", choices=[*SUMMARIES, *OTHERS])
    parser.add_argument("--quick", action="store_true", help="three runs each, of the small cases")
    parser.add_argument("--workers", type=int)
    options = parser.parse_args()
    RUN = {"quick": options.quick, "workers": options.workers}
    for name in options.names:
        if name in SUMMARIES:
            summary(name)
        else:
            OTHERS[name]()
