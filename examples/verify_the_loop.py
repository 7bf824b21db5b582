"""The three factorizations of the four-bit loop, and the paper's examples 1 to 3."""

import pgeda
from pgeda import problems

for name, sets in {
    "The simplest": [[0, 1], [1, 2], [2, 3]],
    "Equation 16": [[0, 1], [1, 2], [2, 3, 0]],
    "Equation 17": [[0, 1, 2], [0, 2, 3]],
}.items():
    print(name, pgeda.verify(problems.loop(), sets, beta=[1, 2, 4]), sep="\n", end="\n\n")

singles = [[variable] for variable in range(12)]
for example in (problems.example1, problems.example2, problems.example3):
    last = pgeda.infinite_fda(example(12), singles, pgeda.Boltzmann(0.5), 40)["optimum_probability"].iloc[-1]
    print(f"{example.__name__}: KL {pgeda.verify(example(12), singles).kl:.3f}; FDA ends with P(optimum) = {last:.3g}")
