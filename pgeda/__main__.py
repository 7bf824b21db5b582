import os
import sys

# `python -m` puts the current folder first, where a user's random.py would hide the standard module from numpy.
if sys.path[0] == os.getcwd():
    sys.path.append(sys.path.pop(0))

from pgeda.cli.main import main

main()
