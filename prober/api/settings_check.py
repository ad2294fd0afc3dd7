"""What must be said about the subject's settings before any sound."""

from collections.abc import Iterator

from prober.plan.plan import Plan
from prober.results.experiment import LEAST_TRIALS
from prober.simulate.script import PAUSE_SETTING, speech_pause_s

NOBODY_TO_SET = (
    "Nothing here can vary the subject's settings. Add a subject.configure command to "
    "prober.yaml, or run from a terminal, where you are asked."
)
_MOST_NAMED = 3


def _overridden(plan: Plan) -> Iterator[str]:
    for key, value in (plan.invocation.settings if plan.invocation else {}).items():
        others = [
            f"'{name}' ({scenario.settings[key]})"
            for name, scenario in plan.scenarios.items()
            if scenario.settings.get(key, value).lower() != value.lower()
        ]
        if others:
            listed = ", ".join(others[:_MOST_NAMED]) + (", …" if others[_MOST_NAMED:] else "")
            yield (
                f"--setting {key}={value} does not hold in scenarios that need their own value: "
                f"{listed}. To override those, use --vary {key}={value}."
            )


def settings_warnings(plan: Plan, own_subject: bool) -> Iterator[str]:
    """With `own_subject`, it is the simulated one, and a value that it cannot take is raised."""
    yield from _overridden(plan)
    if own_subject:
        for planned in plan.steps:
            speech_pause_s(plan, planned)
        if unknown := [key for key in plan.selection.vary if key != PAUSE_SETTING]:
            names = ", ".join(unknown)
            yield f"The simulated subject ignores {names}. Its one setting is {PAUSE_SETTING}."
    n_trials = len({planned.trial for planned in plan.steps})
    if plan.selection.has_rival_arms and n_trials < LEAST_TRIALS:
        yield f"Each arm has under {LEAST_TRIALS} conversations, which tell little. Add --repeat."
