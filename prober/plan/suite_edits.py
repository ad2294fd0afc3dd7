"""Replacing and dropping the steps of a suite, so that their `needs` still hold."""

from collections.abc import Callable, Iterable

from prober.config.step import Step, step_key
from prober.config.suite import Suite
from prober.errors import InputError


def with_steps(suite: Suite, change: Callable[[str, Step], Iterable[Step]]) -> Suite:
    """Replaces each step by none, one or several. Whatever needed it then needs those.

    Args:
        change: Gets a scenario's id and one of its steps, and returns the replacements.
    """
    became: dict[str, list[str]] = {}  # the keys of each step's replacements
    scenarios = []
    for scenario in suite.scenarios:
        steps: list[Step] = []
        for step in scenario.steps:
            needed = [step_key(scenario.id, need) for need in step.needs]
            needs = tuple(key for old_key in needed for key in became.get(old_key, ()))
            made = list(change(scenario.id, step.model_copy(update={"needs": needs})))
            became[step_key(scenario.id, step.id)] = [step_key(scenario.id, one.id) for one in made]
            steps += made
        if steps:
            scenarios.append(scenario.model_copy(update={"steps": tuple(steps)}))
    if not scenarios:
        raise InputError("That choice leaves no step to play. Choose more.")
    return suite.model_copy(update={"scenarios": tuple(scenarios)})


def keeping(suite: Suite, keys: set[str]) -> Suite:
    """Keeps the steps with those keys, and all that they need."""
    kept = set(keys)
    for scenario, step in reversed(list(suite.steps())):
        if step_key(scenario, step.id) in kept:
            kept.update(step_key(scenario, need) for need in step.needs)

    def change(scenario: str, step: Step) -> list[Step]:
        return [step] if step_key(scenario, step.id) in kept else []

    return with_steps(suite, change)
