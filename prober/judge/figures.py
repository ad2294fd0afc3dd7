"""The numbers of a step's result, from what was observed and how it was judged."""

import itertools
import math
from typing import Any

from prober.config.step import Kind
from prober.judge.behaviour import Judgement
from prober.judge.events import Conversation, Event, Words
from prober.measure.calibration import LevelBasis, Wiring
from prober.measure.observation import Observation
from prober.outcomes import EventKind, Outcome, Reason
from prober.plan.plan import PlannedStep
from prober.results import step_result
from prober.results.step_result import Level, Part

MAX_BOUND_S = 0.5  # the bounds were not fitted to errors that are larger, so a wider one is stated as none
RIG_CHANGES = ("echo_removed_db", "path_change_db", "volume_change_db", "floor_change_db")


def ms(seconds: float) -> float:
    return round(seconds * 1000, 1)


def bound_ms(seconds: float) -> float | None:
    return ms(seconds) if seconds <= MAX_BOUND_S else None


def _exposure(judgement: Judgement, seen: Conversation, planned: PlannedStep) -> dict[str, Any]:
    """The time in which the subject could have replied unasked, or broken off unasked."""
    if judgement.outcome not in (Outcome.PASS, Outcome.FAIL):
        return {}
    if planned.is_exposure:
        return {"exposure_s": round(seen.prompt.duration_s + planned.timeout_s, 2), "n_unwanted": judgement.n_unwanted}
    if planned.step.kind is Kind.NO_STOP and judgement.answer:
        # Only an abort until the end of its window would have been seen as one.
        spoken = seen.of_kind(EventKind.ANSWER, EventKind.RESUMPTION)
        until_s = min(spoken[-1].span.end_s, seen.cue.end_s + planned.timing.speaks_on_from_s if seen.cue else math.inf)
        aborted = judgement.reason is Reason.UNWANTED_STOP
        return {"exposure_s": round(until_s - spoken[0].span.start_s, 2), "n_unwanted": int(aborted)}
    return {}


def reply_events(judgement: Judgement, seen: Conversation) -> list[Event]:
    """The speech that a step's transcript is of: fillers and the answer, in time or late, and any resumption."""
    if not (first := judgement.first or judgement.late):
        return []
    answers = seen.of_kind(EventKind.ANSWER)[:1]
    fillers = [one for one in seen.of_kind(EventKind.FILLER) if not answers or one.span.end_s < answers[0].span.end_s]
    return [*fillers, *answers, *seen.of_kind(EventKind.RESUMPTION)] or [first]


def _of_reply(judgement: Judgement, talk: Conversation, seen: Observation, cut_short: bool) -> dict[str, Any]:
    def onset(name: str, event: Event, zero_s: float, zero_bound_s: float) -> dict[str, Any]:
        bound_s = event.parts[0].onset.bound_s + seen.common_bound_s + zero_bound_s
        return {f"{name}_ms": ms(event.span.start_s - zero_s), f"{name}_uncertainty_ms": bound_ms(bound_s)}

    if not judgement.first:
        return {}
    zero_s, answer = seen.prompt.end_s, judgement.answer
    spans = [part.span for event in reply_events(judgement, talk) for part in event.parts]
    figures = onset("onset", judgement.first, zero_s, seen.prompt_bound_s)
    figures |= {
        "uncertainty_ms": figures["onset_uncertainty_ms"],
        "reply_length_ms": None if cut_short else ms(spans[-1].end_s - spans[0].start_s),
        "parts": [Part(start_ms=ms(span.start_s - zero_s), end_ms=ms(span.end_s - zero_s)) for span in spans],
        "gaps_ms": [ms(after.start_s - before.end_s) for before, after in itertools.pairwise(spans)],
    }
    if answer:
        figures |= onset("answer", answer, zero_s, seen.prompt_bound_s)
    if answer and seen.cue and judgement.cancelled:
        figures |= {
            "cancel_ms": ms(answer.span.end_s - seen.cue.end_s),
            "cancel_from_cue_start_ms": ms(answer.span.end_s - seen.cue.start_s),
            "cancel_is_bound": not talk.first(EventKind.CUT, EventKind.FADE),
            "uncertainty_ms": bound_ms(answer.parts[-1].end.bound_s + seen.common_bound_s),
        }
    if judgement.cue_answer and seen.cue:
        figures |= onset("cue_answer", judgement.cue_answer, seen.cue.end_s, 0)
    return figures


def of_subject(
    judgement: Judgement, talk: Conversation, seen: Observation, planned: PlannedStep, cut_short: bool, words: Words
) -> dict[str, Any]:
    zero_s = seen.prompt.end_s
    figures = _exposure(judgement, talk, planned) | {
        "cut_short": cut_short,
        "prompt_ms": ms(seen.prompt.duration_s),
        "prompt_end_s": round(zero_s, 3),
        "listened_ms": ms(seen.duration_s - zero_s),
        "cue": seen.cue and Part(start_ms=ms(seen.cue.start_s - zero_s), end_ms=ms(seen.cue.end_s - zero_s)),
        "events": [
            step_result.Event(
                kind=event.kind,
                start_ms=ms(event.span.start_s - zero_s),
                end_ms=ms(event.span.end_s - zero_s),
                text=words(event.parts) or None,
            )
            for event in talk.events
        ],
    }
    if seen.first_sound_s is not None:
        figures["first_sound_ms"] = ms(seen.first_sound_s - zero_s)
    if judgement.late:
        figures["late_reply_ms"] = ms(judgement.late.span.start_s - zero_s)
    return figures | _of_reply(judgement, talk, seen, cut_short)


def of_rig(planned: PlannedStep, seen: Observation, wiring: Wiring, basis: LevelBasis) -> dict[str, Any]:
    step, gains_db = planned.step, seen.gains_db
    volume_change_db = max(seen.volume_changes_db.values(), key=abs)
    changes_db = (seen.echo_removed_db, seen.path_change_db, volume_change_db, seen.floor_change_db)
    figures: dict[str, Any] = {
        name: round(db, 1) for name, db in zip(RIG_CHANGES, changes_db, strict=True) if db is not None
    }
    figures |= {"device_delay_ms": ms(seen.device_delay_s), "drift_ppm": round(seen.drift_ppm, 1)}

    known = basis in ("calibrated", "estimate")

    def level(asked: float, channel: int) -> Level:
        return Level(asked=asked, achieved=round(asked + gains_db[channel], 1) if known else None)

    if step.say and not step.live:
        figures["talker_db_spl"] = level(planned.prompt_db_spl, planned.channel)
    if step.background_db_spl is not None:
        figures["background_db_spl"] = level(step.background_db_spl, wiring.background)
    if step.snr_db is not None:
        achieved = None
        if not step.live and basis != "unreliable":
            achieved = round(step.snr_db + gains_db[planned.channel] - gains_db[wiring.background], 1)
        figures["snr_db"] = Level(asked=step.snr_db, achieved=achieved)
    return figures
