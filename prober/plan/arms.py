"""The arms of an experiment, and the playing of a scenario by one of them."""

import itertools
from collections.abc import Mapping, Sequence
from typing import NamedTuple

MAX_ARMS = 24  # twice the first search of Robby's protocol


def arms_of(vary: Mapping[str, Sequence[str]]) -> dict[str, dict[str, str]]:
    """Returns the settings of each combination, by a name such as "pause=300, voice=a"."""
    arms = {}
    for values in itertools.product(*vary.values()) if vary else ():
        settings = dict(zip(vary, values, strict=True))
        arms[", ".join(f"{key}={value}" for key, value in settings.items())] = settings
    return arms


class ScenarioRun(NamedTuple):
    """One playing of a scenario. Its steps follow each other."""

    scenario: str
    attempt: int
    arm: str | None
