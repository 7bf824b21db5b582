"""pgeda query."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from pgeda.cli.given import Given, given_lines, given_states, model_argument, variable_named
from pgeda.cli.shared import Format, Json, Seed, print_json


def query(
    model: Annotated[Path, Argument(help="A model file.")],
    columns: Annotated[
        list[str] | None, Argument(help="The columns to answer for. By default all that are not given.")
    ] = None,
    given: Given = None,
    seed: Seed = 0,
    format: Format = None,
    as_json: Json = False,
) -> None:
    """The chance of each state of a column, given the values of others.

    It is exact where the model's width allows, and else an estimate with its standard error.
    """
    from pgeda.inference.distributions import marginals

    flat = model_argument(model, format)
    variables = flat.variables
    observed = given_states(given, variables)
    evidence = {name: cell.state for name, cell in observed.items()}
    asked = [variables.names[variable_named(column, variables)] for column in columns or []]
    asked = asked or [name for name in variables.names if name not in evidence]
    answers = marginals(flat, evidence, variables=asked, estimate=True, seed=seed)
    chances = {}
    errors = {}
    for name, answer in answers.items():
        states = variables.states[variables.index(name)]
        chances[name] = dict(zip(states, answer.value.tolist()))
        if answer.standard_error.any():
            errors[name] = dict(zip(states, answer.standard_error.tolist()))
    if as_json:
        print_json({"given": evidence, "probabilities": chances, "standard_errors": errors})
        return
    lines = given_lines(observed)
    for name, by_state in chances.items():
        width = max(len(str(state)) for state in by_state)
        lines.append(str(name))
        for state, chance in by_state.items():
            error = f" +- {errors[name][state]:.2g}" if name in errors else ""
            lines.append(f"  {state!s:<{width}}  {chance:.4g}{error}")
    print("\n".join(lines))
