"""Reading a Bayesian network from a file, against pyAgrum.

    python benchmarks/model_files.py FILE ...

Each file, which may be compressed, is written out as plain BIF and as XMLBIF, and both libraries read those.
"""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import timing  # isort: skip
import layout
import pyagrum

import pgeda
from pgeda.io.text import read_text


def compare(path, folder):
    plain = folder / "plain.bif"
    plain.write_text(read_text(path), encoding="utf-8")
    xml = folder / "plain.bifxml"
    pgeda.save_model(pgeda.load_model(path), xml)
    for form, written in [("BIF", plain), ("XMLBIF", xml)]:
        ours = timing.seconds(partial(pgeda.load_model, written))
        theirs = timing.seconds(partial(pyagrum.loadBN, str(written)))
        name = f"{path.name.partition('.')[0]}, {written.stat().st_size / 1e6:.1f} MB of {form}"
        layout.row(name, layout.duration(ours), layout.duration(theirs), layout.lead(ours, theirs))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    layout.header("model file", "`load_model`", "pyAgrum", "lead")
    with tempfile.TemporaryDirectory() as folder:
        for path in parser.parse_args().files:
            compare(path, Path(folder))
