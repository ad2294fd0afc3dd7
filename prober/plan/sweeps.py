"""Sweeps: a step is played again at each of several values, as a diagnosis and no requirement."""

import itertools
from collections.abc import Callable, Hashable, Iterable

from prober.config.step import Kind, Step, Timing, longer_id, step_key
from prober.config.suite import Suite
from prober.errors import InputError
from prober.plan.selection import CueSweep
from prober.plan.suite_edits import keeping, with_steps

_DIAGNOSTIC = {"required": False, "any_order": False}


def _swept(
    suite: Suite,
    what_plays: Callable[[Step], Hashable | None],
    variations: Callable[[Step], Iterable[Step]],
    if_none: str,
) -> Suite:
    """Keeps the steps that can be swept and what they need, and replaces each by its variations.

    Args:
        what_plays: None for a step that cannot be swept. Of a scenario's steps with the same
            value, the first stands for all.
        if_none: The error's message, if no step can be swept.
    """
    firsts: dict[Hashable, str] = {}
    for scenario, step in suite.steps():
        if (played := what_plays(step)) is not None:
            firsts.setdefault((scenario, played), step_key(scenario, step.id))
    swept = set(firsts.values())
    if not swept:
        raise InputError(if_none)

    def without_swept_needs(scenario: str, step: Step) -> list[Step]:
        needs = tuple(need for need in step.needs if step_key(scenario, need) not in swept)
        return [step.model_copy(update={"needs": needs})]

    def varied(scenario: str, step: Step) -> Iterable[Step]:
        if step_key(scenario, step.id) not in swept:
            return [step]
        return variations(step.model_copy(update=_DIAGNOSTIC))

    return with_steps(with_steps(keeping(suite, swept), without_swept_needs), varied)


def with_snr_sweep(suite: Suite, snrs_db: tuple[float, ...]) -> Suite:
    """Plays each request that has a background at every SNR."""

    def request(step: Step) -> Hashable | None:
        is_under_noise = step.kind is Kind.REPLY and step.snr_db is not None
        return (step.prompt, step.background, step.level_db) if is_under_noise else None

    def at_every_snr(step: Step) -> Iterable[Step]:
        for snr_db in snrs_db:
            name = longer_id(step.id, f"@{snr_db:g}dB")
            changes = {"id": name, "snr_db": snr_db, "turn": None, "group": None}
            yield step.model_copy(update=changes)

    problem = "--sweep-snr: no chosen reply step has a background with an snr_db."
    return _swept(suite, request, at_every_snr, f"{problem} Choose one that has.")


def with_cue_sweep(suite: Suite, sweep: CueSweep) -> Suite:
    """Plays each Stop at every moment and level, in a seeded order. Its id becomes their group."""

    def stop(step: Step) -> Hashable | None:
        is_stop = step.kind is Kind.STOP
        return (step.prompt, step.cue, step.background, step.snr_db) if is_stop else None

    def over_the_grid(step: Step) -> Iterable[Step]:
        for after_s, level_db in itertools.product(sweep.after_s, sweep.levels_db):
            moment = Timing(cue_after_s=after_s, cue_spread_s=0)
            changes = {
                "id": longer_id(step.id, f"@{after_s:g}s{level_db:+g}dB"),
                "timing": (step.timing or Timing()).changed_by(moment),
                "cue_level_db": level_db,
                "group": step.id,
                "any_order": True,
            }
            yield step.model_copy(update=changes)

    problem = "--sweep-cue: no chosen step is a Stop."
    return _swept(suite, stop, over_the_grid, f"{problem} Choose one, or --suite barge-in.")
