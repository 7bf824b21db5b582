"""BOA finds the blocks of a trap function. Writes learning.png."""

from matplotlib import pyplot

import pgeda

f, generations = pgeda.problems.trap(45), []
algorithm = pgeda.BOA(5000, pgeda.Tournament(2))
record = {"accuracy": pgeda.accuracy_recorder(f)}
result = pgeda.maximize(f, algorithm=algorithm, seed=1, target=45, callback=generations.append, record=record)

figure, panels = pyplot.subplots(1, 3, figsize=(12, 4.2), layout="constrained")
for axes, generation in zip(panels, [generations[0], generations[len(generations) // 2]]):
    pgeda.figures.structure(generation.model, f, axes).set_title(f"the network of generation {generation.number}")
pgeda.figures.accuracy(result, ["recall", "precision", "correct_groups"], panels[2]).set_title(
    "against the true structure"
)
figure.savefig("learning.png", dpi=100)
