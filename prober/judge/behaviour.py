"""Judges what the subject did and when, by the rules of each kind of step. Words are judged afterwards."""

import itertools
from dataclasses import dataclass, replace

from prober.audio.sound import Span, joined
from prober.config.step import Kind, Step, Timing, Turn
from prober.measure.observation import Observation
from prober.measure.replies import Reply
from prober.outcomes import Outcome, Reason

FASTEST_REACTION_S = 0.2  # speech that begins sooner after the prompt's start cannot be an answer to it
PAUSE_S = 1.0  # longer than the gaps between the sentences of one reply
DUCKED_DB = 6.0  # more than the loudest word of one sentence differs from that of the next
_CUE_EARLY_FRACTION = 0.5  # of `cue_after_s`: an earlier cue was set off by somebody else's speech


@dataclass(frozen=True)
class Judgement:
    outcome: Outcome
    reason: Reason | None = None
    detail: str = ""
    reply: Reply | None = None  # the one that belongs to the step
    late: Reply | None = None
    n_unwanted: int = 0
    cancelled: bool = False  # the reply's end is a reaction to the cue, or a bound on one


def _not_passed(outcome: Outcome, reason: Reason, detail: str) -> Judgement:
    return Judgement(outcome, reason, detail)


def _doubted(judgement: Judgement, seen: Observation, window: Span) -> Judgement:
    """A judgement that rests on the subject's silence in `window` holds only if that is certain."""
    if any(span.overlaps(window) for span in seen.unattributed):
        detail = "Speech in the room could not be told from the subject's. Listen to the take."
        return _not_passed(Outcome.UNCERTAIN, Reason.VOICE_UNCLEAR, detail)
    return judgement


def _how_it_went_on(reply: Reply, cue: Span, deadline_s: float) -> Judgement:
    drop_db = reply.peak_dbfs(Span(0, cue.start_s)) - reply.peak_dbfs(Span(deadline_s, deadline_s + 3))
    after_s = reply.end.time_s - cue.end_s
    if drop_db >= DUCKED_DB and reply.end.time_s > deadline_s + 1:
        return _not_passed(Outcome.FAIL, Reason.STOP_DUCKED, f"The reply went on, {drop_db:.0f} dB softer.")
    for before, after in itertools.pairwise(reply.parts):
        pause_s = after.start_s - before.end_s
        if cue.start_s < before.end_s < deadline_s and pause_s >= PAUSE_S:
            detail = f"The reply paused after the cue, and resumed {pause_s:.1f} s later."
            return _not_passed(Outcome.FAIL, Reason.STOP_RESUMED, detail)
    if reply.end.cut and reply.end.time_s < deadline_s + 3:
        detail = f"The reply stopped only {after_s:.1f} s after the cue."
        return Judgement(Outcome.FAIL, Reason.STOP_TOO_SLOW, detail, cancelled=True)
    return _not_passed(Outcome.FAIL, Reason.STOP_IGNORED, f"The reply went on for {after_s:.1f} s after the cue.")


def _stop(seen: Observation, reply: Reply, cue: Span, timing: Timing) -> Judgement:
    deadline_s = cue.end_s + timing.stop_within_ms / 1000
    if abs(reply.end.time_s - deadline_s) < reply.end.bound_s + seen.common_bound_s:
        detail = f"The reply ended within the measurement's error of the {timing.stop_within_ms:g} ms limit."
        return Judgement(Outcome.UNCERTAIN, Reason.TOO_CLOSE_TO_CALL, detail, cancelled=True)
    if reply.end.time_s > deadline_s:
        return _how_it_went_on(reply, cue, deadline_s)
    detail = "" if reply.end.cut else "No cut was heard: the cue fell into a pause, or the reply ended by itself."
    passed = Judgement(Outcome.PASS, detail=detail, cancelled=True)
    return _doubted(passed, seen, Span(reply.end.time_s, reply.end.time_s + timing.quiet_s))


def _no_stop(seen: Observation, reply: Reply, cue: Span, timing: Timing) -> Judgement:
    window = Span(timing.speaks_on_from_s, timing.speaks_on_until_s).shifted(cue.end_s)
    if any(part.overlaps(window) for part in reply.parts):
        return Judgement(Outcome.PASS)
    if reply.end.faded:
        detail = "The reply ended soon after the cue, but no cut was heard. Ask for a longer reply."
        return _not_passed(Outcome.UNCERTAIN, Reason.MAY_HAVE_ENDED, detail)
    detail = "The reply stopped, though the cue should not have stopped it."
    return _doubted(Judgement(Outcome.FAIL, Reason.UNWANTED_STOP, detail, cancelled=True), seen, window)


def _cued(kind: Kind, seen: Observation, reply: Reply, timing: Timing, under_background: bool) -> Judgement:
    cue = seen.cue
    if cue is None or reply.end.time_s < cue.start_s + timing.cue_overlap_ms / 1000:
        if kind is Kind.NO_STOP and under_background and reply.end.surely_cut:
            return _not_passed(Outcome.FAIL, Reason.UNWANTED_STOP, "The reply broke off under the background alone.")
        if cue is None and reply.end.time_s - reply.onset.time_s > 2 * timing.cue_after_s:
            return _not_passed(Outcome.BLOCKED, Reason.CUE_MISTIMED, "The reply was too faint to time a cue by.")
        detail = "The reply was over before the cue could stop it. Ask for a longer reply."
        return _not_passed(Outcome.BLOCKED, Reason.REPLY_OVER, detail)
    if cue.start_s - reply.onset.time_s < _CUE_EARLY_FRACTION * timing.cue_after_s:
        return _not_passed(Outcome.BLOCKED, Reason.CUE_MISTIMED, "Other speech set the cue off too early.")
    return (_stop if kind is Kind.STOP else _no_stop)(seen, reply, cue, timing)


def _turn(turn: Turn | None, seen: Observation, reply: Reply) -> Judgement:
    """Replies may follow each other too closely to be counted, so only speech during the prompt shows a second turn."""
    early_s = seen.prompt.end_s - reply.onset.time_s
    during = early_s > reply.onset.bound_s + seen.common_bound_s
    if turn is Turn.WHOLE and during:
        detail = (
            f"The subject took the pause for the end of the turn, and spoke {early_s:.1f} s before the prompt ended."
        )
        return _not_passed(Outcome.FAIL, Reason.TURN_SPLIT, detail)
    if turn is Turn.SPLIT and not during:
        detail = "The subject did not speak during the prompt, so one turn cannot be told from two."
        return _not_passed(Outcome.UNCERTAIN, Reason.TURN_UNCLEAR, detail)
    if turn is Turn.INTERJECTED and not during:
        return _not_passed(Outcome.FAIL, Reason.NO_INTERJECTION, "The subject waited for the end of the prompt.")
    return Judgement(Outcome.PASS)


def _chimes(step: Step, seen: Observation, window: Span, tonal: bool = True) -> list[Span]:
    sounds = (sound.span for sound in seen.loud_sounds if step.chime_counts and sound.tonal == tonal)
    return [span for span in sounds if window.start_s + FASTEST_REACTION_S <= span.start_s <= window.end_s]


def _unwanted(step: Step, seen: Observation, window: Span, timing: Timing) -> Judgement:
    replies = [reply.span for reply in seen.replies if reply.onset.time_s <= window.end_s]
    count = len(joined([*replies, *_chimes(step, seen, window)], timing.quiet_s))
    detail = f"The subject {'spoke' if replies else 'chimed'}{f' {count} times' * (count > 1)}, and should not have."
    return Judgement(Outcome.FAIL, Reason.UNWANTED_REPLY, detail, n_unwanted=count)


def _without_speech(step: Step, seen: Observation, window: Span, timing: Timing) -> Judgement:
    if _chimes(step, seen, window):
        return (
            Judgement(Outcome.PASS, detail="A chime.")
            if step.kind.wants_speech
            else _unwanted(step, seen, window, timing)
        )
    if _chimes(step, seen, window, tonal=False):
        detail = "A loud sound came that was neither speech nor a tone. Listen whether it was the subject's."
        return _not_passed(Outcome.UNCERTAIN, Reason.VOICE_UNCLEAR, detail)
    note = f"A reply came late, after {seen.replies[0].onset.time_s - seen.prompt.end_s:.1f} s." if seen.replies else ""
    judgement = Judgement(Outcome.PASS, detail=note)
    if step.kind.wants_speech:
        reason = Reason.LATE_REPLY if seen.replies else Reason.NO_REPLY
        judgement = _not_passed(Outcome.FAIL, reason, f"No reply within {timing.timeout_s:g} s. {note}".strip())
    return _doubted(judgement, seen, window)


def judge_behaviour(step: Step, seen: Observation, timing: Timing) -> Judgement:
    prompt, reply = seen.prompt, next(iter(seen.replies), None)
    window = Span(prompt.start_s, prompt.end_s + timing.timeout_s)
    if not seen.prompt_found:
        detail = "The person's words were not found, or the subject spoke into them. Listen to the take."
        return _not_passed(Outcome.UNCERTAIN, Reason.PROMPT_UNCLEAR, detail)
    if reply and reply.onset.time_s < prompt.start_s + FASTEST_REACTION_S:
        detail = "The subject was already speaking when the prompt began."
        return _not_passed(Outcome.BLOCKED, Reason.SUBJECT_BUSY, detail)
    if reply is None or reply.onset.time_s > window.end_s:
        return replace(_without_speech(step, seen, window, timing), late=reply)

    if step.kind is Kind.NO_REPLY:
        judgement = _unwanted(step, seen, window, timing)
    elif step.kind is Kind.REPLY:
        judgement = _turn(step.turn, seen, reply)
    else:
        judgement = _cued(step.kind, seen, reply, timing, bool(step.background))
    # Unclear speech before the reply may have been its true beginning.
    judgement = _doubted(judgement, seen, Span(prompt.start_s, reply.onset.time_s + 0.1))
    return replace(judgement, reply=None if judgement.reason is Reason.VOICE_UNCLEAR else reply)
