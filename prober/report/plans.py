"""A plan in plain text, to be read before it is played."""

from prober.config.values import distance_label, duration_label
from prober.plan.arms import arms_of
from prober.plan.plan import Plan, PlannedStep
from prober.report.headline import simulated_mark

_WORDS_SHOWN = 70


def _background_level(planned: PlannedStep) -> str:
    step = planned.step
    if step.snr_db is not None:
        return f"SNR {step.snr_db:g} dB"
    return "live" if planned.live_background else f"{step.background_db_spl or 0:g} dB SPL"


def _line(planned: PlannedStep) -> str:
    step = planned.step
    notes = []
    if words := planned.words or step.prompt:
        live = ", live" if step.live else ""
        more = "…" if len(words) > _WORDS_SHOWN else ""
        notes.append(f"{planned.speaker}{live}: “{words[:_WORDS_SHOWN]}{more}”")
    if step.cue:
        notes.append(f"cue {step.cue}")
    if step.background:
        notes.append(f"{step.background} ({_background_level(planned)})")
    if step.effect:
        notes.append("effect")
    if not step.required:
        notes.append("diagnostic")
    return f"{step.kind:<8} {planned.key}  {'; '.join(notes)}"


def describe_plan(plan: Plan, warnings: list[str]) -> list[str]:
    """Return a heading, a line for each step once, the arms, the length and the warnings."""
    first = {planned.key: planned for planned in plan.steps}.values()
    arms = arms_of(plan.selection.vary)
    title = f"{plan.suite} in {plan.room} at {distance_label(plan.distance_m)}"
    lines = [f"{title}, seed {plan.seed}{simulated_mark(plan.simulated)}"]
    lines += [f"{number:>3} {_line(planned)}" for number, planned in enumerate(first, 1)]
    if plan.selection.repeat > 1:
        lines.append(f"… and all that {plan.selection.repeat} times.")
    if arms:
        lines.append(f"Each conversation is played by each arm, in turns: {'; '.join(arms)}.")
    count = (
        f"{len(first)} steps, again and again" if plan.duration_s else f"{len(plan.steps)} steps"
    )
    lines.append(f"{count}, about {duration_label(plan.length_s())}. Nothing was played.")
    return lines + [f"Warning: {warning}" for warning in warnings]
