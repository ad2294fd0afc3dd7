"""Turns the stored takes of a run into step results. Nothing here depends on when it is done."""

import itertools
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from prober.config.suite import step_key
from prober.errors import RigError
from prober.judge.behaviour import Judgement, judge_behaviour
from prober.judge.checks import judge_words
from prober.judge.whisper import Transcriber
from prober.measure import take as takes
from prober.measure.calibration import Calibration, LevelBasis
from prober.measure.observation import Observation, Reply, observe
from prober.measure.voice import Voice, typical
from prober.outcomes import Outcome, Reason
from prober.results.plan import Plan, PlannedStep
from prober.results.record import Level, Part, StepResult
from prober.results.store import take_folder

ENOUGH_VOICES = 3  # steps measured with fewer of the subject's replies to go by are measured again


def blocked(planned: PlannedStep, reason: Reason, detail: str, take: str | None = None) -> StepResult:
    step = planned.step
    return StepResult(
        scenario=planned.scenario,
        id=step.id,
        kind=step.kind,
        required=step.required,
        outcome=Outcome.BLOCKED,
        reason=reason,
        detail=detail,
        take=take,
    )


def _ms(seconds: float) -> float:
    return round(seconds * 1000, 1)


def _timings(judgement: Judgement, seen: Observation, has_cue: bool) -> dict[str, Any]:
    zero_s, reply = seen.prompt.end_s, judgement.reply
    figures: dict[str, Any] = {}
    if seen.first_sound_s is not None:
        figures["first_sound_ms"] = _ms(seen.first_sound_s - zero_s)
    if judgement.late:
        figures["late_reply_ms"] = _ms(judgement.late.onset.time_s - zero_s)
    if reply:
        spans = reply.parts
        figures |= {
            "onset_ms": _ms(reply.onset.time_s - zero_s),
            "uncertainty_ms": _ms(reply.onset.bound_s + seen.common_bound_s),
            "reply_length_ms": _ms(reply.end.time_s - reply.onset.time_s),
            "parts": [Part(start_ms=_ms(s.start_s - zero_s), end_ms=_ms(s.end_s - zero_s)) for s in spans],
            "gaps_ms": [_ms(after.start_s - before.end_s) for before, after in itertools.pairwise(spans)],
        }
    if reply and has_cue and seen.cue and judgement.cancelled:
        figures |= {
            "cancel_ms": _ms(reply.end.time_s - seen.cue.end_s),
            "cancel_from_cue_start_ms": _ms(reply.end.time_s - seen.cue.start_s),
            "cancel_is_bound": not reply.end.cut,
            "uncertainty_ms": _ms(reply.end.bound_s + seen.common_bound_s),
        }
    return figures


@dataclass(frozen=True)
class _Measured:
    result: StepResult  # before its words and its needs are judged
    voice: Voice | None = None
    settled: bool = True


class Assessor:
    """Give it the steps in the order in which they were played."""

    def __init__(
        self, plan: Plan, calibration: Calibration, levels: LevelBasis, folder: Path, transcribe: Transcriber
    ) -> None:
        self._plan, self._calibration, self._levels = plan, calibration, levels
        self._folder, self._transcribe = folder, transcribe
        self._measured: dict[int, _Measured] = {}
        self._results: dict[str, StepResult] = {}
        self._previous: dict[str, str] = {}  # the last transcript of each scenario
        self._transcripts: dict[tuple[int, float, float], str] = {}

    def assess(self, index: int) -> StepResult:
        self._measured[index] = self._measure(index)
        return self._conclude(index)

    def revise(self) -> dict[int, StepResult]:
        """All results again, now that the subject's voice is as well known as it will be."""
        for index in [index for index, measured in self._measured.items() if not measured.settled]:
            self._measured[index] = self._measure(index)
        self._results, self._previous = {}, {}
        return {index: self._conclude(index) for index in self._measured}

    def _measure(self, index: int) -> _Measured:
        planned, folder = self._plan.steps[index], take_folder(index)
        voices = [measured.voice for measured in self._measured.values() if measured.voice]
        try:
            if fault := takes.read_notes(self._folder / folder).fault:
                raise RigError(fault.reason, fault.finding)
            take = takes.load(self._folder / folder)
            seen = observe(take, self._calibration, self._plan.timing.quiet_s, typical(voices))
        except RigError as error:
            return _Measured(blocked(planned, error.reason, str(error), folder))

        step = planned.step
        judgement = judge_behaviour(step.kind, seen, planned.timeout_s, self._plan.timing)
        spoken = judgement.reply or judgement.late
        result = StepResult(
            scenario=planned.scenario,
            id=step.id,
            kind=step.kind,
            required=step.required,
            outcome=judgement.outcome,
            reason=judgement.reason,
            detail=judgement.detail,
            transcript=(self._words(index, spoken) or None) if spoken else None,
            take=folder,
            **_timings(judgement, seen, step.kind.has_cue),
            **self._rig_figures(planned, seen),
        )
        # Speech that was not asked for may be anybody's, so nothing is learnt from it.
        voice = seen.voice if step.kind.wants_speech else None
        return _Measured(result, voice, settled=len(voices) >= ENOUGH_VOICES and not seen.contested)

    def _words(self, index: int, reply: Reply) -> str:
        key = (index, round(reply.onset.time_s, 1), round(reply.end.time_s, 1))
        if key not in self._transcripts:
            self._transcripts[key] = self._transcribe(reply.speech, self._plan.language)
        return self._transcripts[key]

    def _rig_figures(self, planned: PlannedStep, seen: Observation) -> dict[str, Any]:
        wiring = self._calibration.wiring
        talker_db = seen.gains_db[wiring.talker]
        figures: dict[str, Any] = {
            "device_delay_ms": _ms(seen.device_delay_s),
            "drift_ppm": round(seen.drift_ppm, 1),
        }
        if planned.step.say:
            achieved = None if self._levels == "uncalibrated" else round(planned.talker_db_spl + talker_db, 1)
            figures["talker_db_spl"] = Level(asked=planned.talker_db_spl, achieved=achieved)
        if (snr_db := planned.step.snr_db) is not None:
            achieved = round(snr_db + talker_db - seen.gains_db[wiring.background], 1)
            figures["snr_db"] = Level(asked=snr_db, achieved=achieved)
        return figures

    def _conclude(self, index: int) -> StepResult:
        planned, result = self._plan.steps[index], self._measured[index].result
        step, previous = planned.step, self._previous.get(planned.scenario)
        needed = (self._results.get(step_key(planned.scenario, need)) for need in step.needs)
        unmet = [
            need for need, had in zip(step.needs, needed, strict=True) if not had or had.outcome is not Outcome.PASS
        ]
        if result.transcript:
            self._previous[planned.scenario] = result.transcript
        if unmet and result.outcome is not Outcome.BLOCKED:
            result = blocked(planned, Reason.NEEDS_NOT_MET, f"It needs '{unmet[0]}', which did not pass.", result.take)
        elif result.outcome is Outcome.PASS and step.expect and not result.transcript:
            detail = "Speech was heard, but no words were recognised. Listen to the take."
            update = {"outcome": Outcome.UNCERTAIN, "reason": Reason.NOT_TRANSCRIBED, "detail": detail}
            result = result.model_copy(update=update)
        elif result.outcome is Outcome.PASS and result.transcript:
            words = judge_words(step.expect, result.transcript, previous, self._plan.language)
            result = result.model_copy(update=vars(words) | {"detail": words.detail or result.detail})
        self._results[planned.key] = result
        return result
