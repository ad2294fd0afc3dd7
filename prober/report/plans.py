"""A plan in plain text, to be read before it is played."""

from prober.config.values import distance_label, duration_label
from prober.plan.plan import Plan, PlannedStep

_WORDS_SHOWN = 70


def _line(planned: PlannedStep) -> str:
    step = planned.step
    words = planned.words or step.prompt
    level = "live" if planned.live_background else f"{step.background_db_spl or 0:g} dB SPL"
    notes = [
        words
        and f"{planned.speaker}{', live' * step.live}: “{words[:_WORDS_SHOWN]}{'…' * (len(words) > _WORDS_SHOWN)}”",
        step.cue and f"cue {step.cue}",
        step.background and f"{step.background} ({level if step.snr_db is None else f'SNR {step.snr_db:g} dB'})",
        step.effect and "effect",
        None if step.required else "diagnostic",
    ]
    return f"{step.kind:<8} {planned.key}  {'; '.join(note for note in notes if isinstance(note, str))}"


def describe_plan(plan: Plan, warnings: list[str]) -> list[str]:
    first = [planned for planned in plan.steps if planned.attempt == 1]
    count = f"{len(first)} steps, again and again" if plan.duration_s else f"{len(plan.steps)} steps"
    rounds = [f"… and all that {plan.selection.repeat} times."] if plan.selection.repeat > 1 else []
    return [
        f"{plan.suite} in {plan.room} at {distance_label(plan.distance_m)}, seed {plan.seed}"
        + " (SIMULATED)" * plan.simulated,
        *(f"{number:>3} {_line(planned)}" for number, planned in enumerate(first, 1)),
        *rounds,
        f"{count}, about {duration_label(plan.length_s())}. Nothing was played.",
        *(f"Warning: {warning}" for warning in warnings),
    ]
