"""Which learner comes closest to a spin glass? Writes kl.png."""

import pgeda

table = pgeda.compare(pgeda.problems.ising(4), sizes=[300, 3000, 30_000], beta=0.5, b=4)
print(table.to_string())
pgeda.figures.kl_against_size(table).figure.savefig("kl.png")
