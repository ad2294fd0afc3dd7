"""The numbers of a step's result, from what was observed and how it was judged."""

import itertools
import math
from typing import Any

from prober.config.step import Kind
from prober.judge.behaviour import Judgement
from prober.measure.calibration import LevelBasis, Wiring
from prober.measure.observation import Observation
from prober.outcomes import Outcome, Reason
from prober.results.plan import PlannedStep
from prober.results.step_result import Level, Part

RIG_CHANGES = ("echo_removed_db", "path_change_db", "volume_change_db", "floor_change_db")


def ms(seconds: float) -> float:
    return round(seconds * 1000, 1)


def _exposure(judgement: Judgement, seen: Observation, planned: PlannedStep) -> dict[str, Any]:
    """The time in which the subject could have replied unasked, or broken off unasked."""
    if judgement.outcome not in (Outcome.PASS, Outcome.FAIL):
        return {}
    if planned.is_exposure:
        return {"exposure_s": round(seen.prompt.duration_s + planned.timeout_s, 2), "n_unwanted": judgement.n_unwanted}
    if planned.step.kind is Kind.NO_STOP and judgement.reply:
        # Only an abort until the end of its window would have been seen as one.
        until_s = min(
            judgement.reply.end.time_s, seen.cue.end_s + planned.timing.speaks_on_from_s if seen.cue else math.inf
        )
        aborted = judgement.reason is Reason.UNWANTED_STOP
        return {"exposure_s": round(until_s - judgement.reply.onset.time_s, 2), "n_unwanted": int(aborted)}
    return {}


def of_subject(judgement: Judgement, seen: Observation, planned: PlannedStep, cut_short: bool) -> dict[str, Any]:
    zero_s, reply = seen.prompt.end_s, judgement.reply
    figures = _exposure(judgement, seen, planned) | {
        "cut_short": cut_short,
        "prompt_ms": ms(seen.prompt.duration_s),
        "prompt_end_s": round(zero_s, 3),
        "listened_ms": ms(seen.duration_s - zero_s),
        "cue": seen.cue and Part(start_ms=ms(seen.cue.start_s - zero_s), end_ms=ms(seen.cue.end_s - zero_s)),
    }
    if seen.first_sound_s is not None:
        figures["first_sound_ms"] = ms(seen.first_sound_s - zero_s)
    if judgement.late:
        figures["late_reply_ms"] = ms(judgement.late.onset.time_s - zero_s)
    if reply:
        spans = reply.parts
        figures |= {
            "onset_ms": ms(reply.onset.time_s - zero_s),
            "uncertainty_ms": ms(reply.onset.bound_s + seen.common_bound_s + seen.prompt_bound_s),
            "reply_length_ms": None if cut_short else ms(reply.span.duration_s),
            "parts": [Part(start_ms=ms(s.start_s - zero_s), end_ms=ms(s.end_s - zero_s)) for s in spans],
            "gaps_ms": [ms(after.start_s - before.end_s) for before, after in itertools.pairwise(spans)],
        }
    if reply and seen.cue and judgement.cancelled:
        figures |= {
            "cancel_ms": ms(reply.end.time_s - seen.cue.end_s),
            "cancel_from_cue_start_ms": ms(reply.end.time_s - seen.cue.start_s),
            "cancel_is_bound": not reply.end.cut,
            "uncertainty_ms": ms(reply.end.bound_s + seen.common_bound_s),
        }
    return figures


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
