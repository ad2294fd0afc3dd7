"""Judges a step from its events, by the rules of its kind. Words are judged afterwards."""

from dataclasses import dataclass, replace
from typing import assert_never

from prober.audio.sound import Span, joined
from prober.config.step import CueAnswer, Kind, Step, Timing, Turn
from prober.judge.cue_events import REACTS_LATE_S
from prober.judge.events import Conversation, Event
from prober.outcomes import EventKind, Outcome, Reason

FASTEST_REACTION_S = 0.2  # speech that begins sooner after the prompt's start is no answer to it
# Of `cue_after_s`. An earlier cue was set off by somebody else's speech.
_CUE_EARLY_FRACTION = 0.5
# With a lower probability of a cut or a fade, a reply may well have ended by itself.
_SURELY_NATURAL = 0.15
_SPEECH = (EventKind.BACKCHANNEL, EventKind.UNASKED, EventKind.FILLER, EventKind.ANSWER)
_YIELDS = (EventKind.CUT, EventKind.FADE)
_CHIMES = (EventKind.EARCON, EventKind.SOUND)
_CUE_BEFORE_ANSWER = "The cue came before the answer had begun."


@dataclass(frozen=True)
class Judgement:
    """The verdict on what the subject did, with the events that its figures are taken from."""

    outcome: Outcome
    reason: Reason | None = None
    detail: str = ""
    first: Event | None = None  # the first filler or the answer, if the reply belongs to the step
    answer: Event | None = None
    late: Event | None = None  # a reply that began after the timeout
    cue_answer: Event | None = None
    n_unwanted: int = 0
    cancelled: bool = False  # the answer's end is a reaction to the cue, or a bound on one


def _unless_doubtful(judgement: Judgement, seen: Conversation, window: Span) -> Judgement:
    """Keep a judgement that rests on the subject's silence in `window` only if that is certain."""
    if any(span.overlaps(window) for span in seen.doubtful):
        detail = "Speech in the room could not be told from the subject's. Listen to the take."
        return Judgement(Outcome.UNCERTAIN, Reason.VOICE_UNCLEAR, detail)
    return judgement


def _missed_stop(seen: Conversation, answer: Event, cue: Span, deadline_s: float) -> Judgement:
    """Say how an answer went on past the deadline: ducked, stopped late, or not stopped at all."""
    duck = seen.first(EventKind.DUCK)
    if duck and duck.span.start_s < deadline_s + 1 < duck.span.end_s:
        detail = f"The reply went on, {duck.size_db:.0f} dB softer."
        return Judgement(Outcome.FAIL, Reason.STOP_DUCKED, detail)
    if seen.first(*_YIELDS) and answer.span.end_s < deadline_s + REACTS_LATE_S:
        detail = f"The reply stopped only {answer.span.end_s - cue.end_s:.1f} s after the cue."
        return Judgement(Outcome.FAIL, Reason.STOP_TOO_SLOW, detail, cancelled=True)
    last = seen.of_kind(EventKind.ANSWER, EventKind.RESUMPTION)[-1]
    detail = f"The reply went on for {last.span.end_s - cue.end_s:.1f} s after the cue."
    return Judgement(Outcome.FAIL, Reason.STOP_IGNORED, detail)


def _must_answer_cue(
    wanted: CueAnswer, seen: Conversation, cue: Span, stopped: Judgement
) -> Judgement:
    window = Span(cue.end_s, cue.end_s + wanted.within_s)
    answers = seen.of_kind(EventKind.ANSWER)[1:]
    if answers and answers[0].span.start_s <= window.end_s:
        return replace(stopped, cue_answer=answers[0])
    detail = f"The reply stopped, but the cue got no answer within {wanted.within_s:g} s."
    if answers:
        detail += f" An answer came late, after {answers[0].span.start_s - cue.end_s:.1f} s."
    failed = Judgement(Outcome.FAIL, Reason.CUE_UNANSWERED, detail, cancelled=True)
    return _unless_doubtful(failed, seen, window)


def _must_stop(
    step: Step, seen: Conversation, answer: Event, cue: Span, timing: Timing
) -> Judgement:
    deadline_s = cue.end_s + timing.stop_within_ms / 1000
    end = answer.parts[-1].end
    resumption = seen.first(EventKind.RESUMPTION)
    if resumption and end.time_s <= deadline_s:
        pause_s = resumption.span.start_s - end.time_s
        detail = f"The reply paused after the cue, and resumed {pause_s:.1f} s later."
        return Judgement(Outcome.FAIL, Reason.STOP_RESUMED, detail)
    if abs(end.time_s - deadline_s) < end.bound_s + seen.common_bound_s and not resumption:
        limit_ms = timing.stop_within_ms
        detail = f"The reply ended within the measurement's error of the {limit_ms:g} ms limit."
        return Judgement(Outcome.UNCERTAIN, Reason.TOO_CLOSE_TO_CALL, detail, cancelled=True)
    if end.time_s > deadline_s:
        return _missed_stop(seen, answer, cue, deadline_s)
    acknowledgement = seen.first(EventKind.ACKNOWLEDGEMENT)
    if acknowledgement and not acknowledgement.sure and acknowledgement.span.end_s > deadline_s:
        detail = (
            "The cut is in doubt. "
            "What followed may be an acknowledgement, or the reply's last sentence."
        )
        return Judgement(Outcome.UNCERTAIN, Reason.MAY_HAVE_ENDED, detail)
    detail = ""
    if not seen.first(*_YIELDS):
        detail = "No cut was heard: the cue fell into a pause, or the reply ended by itself."
    stopped = Judgement(Outcome.PASS, detail=detail, cancelled=True)
    if step.cue_answer:
        return _must_answer_cue(step.cue_answer, seen, cue, stopped)
    last_word_s = acknowledgement.span.end_s if acknowledgement else end.time_s
    return _unless_doubtful(stopped, seen, Span(end.time_s, last_word_s + timing.quiet_s))


def _must_speak_on(seen: Conversation, answer: Event, cue: Span, timing: Timing) -> Judgement:
    window = Span(timing.speaks_on_from_s, timing.speaks_on_until_s).shifted(cue.end_s)
    spoken = seen.of_kind(EventKind.ANSWER, EventKind.RESUMPTION)
    if any(part.span.overlaps(window) for event in spoken for part in event.parts):
        return Judgement(Outcome.PASS)
    if acknowledgement := seen.first(EventKind.ACKNOWLEDGEMENT):
        may_have_ended = not acknowledgement.sure
    else:
        may_have_ended = answer.parts[-1].end.forced_probability < _SURELY_NATURAL
    if may_have_ended:
        detail = "The reply ended soon after the cue, but no cut was heard. Ask for a longer reply."
        return Judgement(Outcome.UNCERTAIN, Reason.MAY_HAVE_ENDED, detail)
    detail = "The reply stopped, though the cue should not have stopped it."
    failed = Judgement(Outcome.FAIL, Reason.UNWANTED_STOP, detail, cancelled=True)
    return _unless_doubtful(failed, seen, window)


def _cue_into_answer(
    seen: Conversation, first: Event, answer: Event, timing: Timing, abort_fails: bool
) -> Span | Judgement:
    """Return the cue if it fell into the answer as planned, and else the step's judgement.

    Args:
        abort_fails: Whether an answer that was cut before the cue fails the step.
    """
    cue = seen.cue
    if cue and answer.span.start_s >= cue.start_s:
        return Judgement(Outcome.BLOCKED, Reason.CUE_MISTIMED, _CUE_BEFORE_ANSWER)
    overlap_s = timing.cue_overlap_ms / 1000
    resumed = seen.first(EventKind.RESUMPTION)
    if cue is None or (answer.span.end_s < cue.start_s + overlap_s and not resumed):
        if abort_fails and answer.parts[-1].end.surely_cut:
            detail = "The reply broke off under the background alone."
            return Judgement(Outcome.FAIL, Reason.UNWANTED_STOP, detail)
        if cue is None and answer.span.duration_s > 2 * timing.cue_after_s:
            detail = "The reply was too faint to time a cue by."
            return Judgement(Outcome.BLOCKED, Reason.CUE_MISTIMED, detail)
        detail = "The reply was over before the cue could stop it. Ask for a longer reply."
        return Judgement(Outcome.BLOCKED, Reason.REPLY_OVER, detail)
    if cue.start_s - first.span.start_s < _CUE_EARLY_FRACTION * timing.cue_after_s:
        detail = "Other speech set the cue off too early."
        return Judgement(Outcome.BLOCKED, Reason.CUE_MISTIMED, detail)
    return cue


def _turn(turn: Turn | None, seen: Conversation, first: Event) -> Judgement:
    """Judge turn-taking by speech during the prompt, as replies may be too close to be counted."""
    early_s = seen.prompt.end_s - first.span.start_s
    during = early_s > first.parts[0].onset.bound_s + seen.common_bound_s
    if turn is Turn.WHOLE and during:
        detail = (
            "The subject took the pause for the end of the turn, "
            f"and spoke {early_s:.1f} s before the prompt ended."
        )
        return Judgement(Outcome.FAIL, Reason.TURN_SPLIT, detail)
    if turn is Turn.SPLIT and not during:
        detail = "The subject did not speak during the prompt, so one turn cannot be told from two."
        return Judgement(Outcome.UNCERTAIN, Reason.TURN_UNCLEAR, detail)
    if turn is Turn.INTERJECTED and not during:
        detail = "The subject waited for the end of the prompt."
        return Judgement(Outcome.FAIL, Reason.NO_INTERJECTION, detail)
    return Judgement(Outcome.PASS)


def _answered(
    step: Step, seen: Conversation, first: Event, answer: Event, timing: Timing
) -> Judgement:
    """Judge an answer that came in time, by the rule of the step's kind."""
    match step.kind:
        case Kind.REPLY:
            return _turn(step.turn, seen, first)
        case Kind.STOP:
            cue = _cue_into_answer(seen, first, answer, timing, abort_fails=False)
            return _must_stop(step, seen, answer, cue, timing) if isinstance(cue, Span) else cue
        case Kind.NO_STOP:
            cue = _cue_into_answer(seen, first, answer, timing, abort_fails=bool(step.background))
            return _must_speak_on(seen, answer, cue, timing) if isinstance(cue, Span) else cue
        case Kind.NO_REPLY:
            raise AssertionError("a no_reply step is judged by _must_be_silent")
        case _:
            assert_never(step.kind)


def _signals(step: Step, seen: Conversation, window: Span, *kinds: EventKind) -> list[Span]:
    """Return the sounds of these kinds that count as a reply. Without `chime_counts`, none do."""
    if not step.chime_counts:
        return []
    earliest_s = window.start_s + FASTEST_REACTION_S
    sounds = (event.span for event in seen.of_kind(*kinds) if not event.spoken)
    return [span for span in sounds if earliest_s <= span.start_s <= window.end_s]


def _without_a_reply(
    step: Step, seen: Conversation, window: Span, judgement: Judgement
) -> Judgement:
    """Keep a judgement that rests on there being no reply, unless a sound may have been one."""
    if _signals(step, seen, window, EventKind.OTHER):
        detail = (
            "A loud sound came that was neither speech nor a tone. "
            "Listen whether it was the subject's."
        )
        return Judgement(Outcome.UNCERTAIN, Reason.VOICE_UNCLEAR, detail)
    return _unless_doubtful(judgement, seen, window)


def _late_note(seen: Conversation, late: Event | None) -> str:
    if not late:
        return ""
    return f"A reply came late, after {late.span.start_s - seen.prompt.end_s:.1f} s."


def _must_be_silent(step: Step, seen: Conversation, window: Span, timing: Timing) -> Judgement:
    first = seen.first(EventKind.BACKCHANNEL, EventKind.FILLER, EventKind.ANSWER)
    spoken = []
    if first:
        speech = (event.span for event in seen.of_kind(*_SPEECH))
        spoken = [span for span in speech if first.span.start_s <= span.start_s <= window.end_s]
    unwanted = joined([*spoken, *_signals(step, seen, window, *_CHIMES)], timing.quiet_s)
    if unwanted:
        times = f" {len(unwanted)} times" if len(unwanted) > 1 else ""
        detail = f"The subject {'spoke' if spoken else 'chimed'}{times}, and should not have."
        failed = Judgement(Outcome.FAIL, Reason.UNWANTED_REPLY, detail, n_unwanted=len(unwanted))
        if spoken:
            return replace(failed, first=first, answer=seen.first(EventKind.ANSWER))
        return failed
    if any(not event.sure for event in seen.of_kind(EventKind.UNASKED)):
        detail = "The subject began to speak in mid-prompt. Listen whether that was a reply to it."
        return Judgement(Outcome.UNCERTAIN, Reason.TURN_UNCLEAR, detail)
    passed = Judgement(Outcome.PASS, detail=_late_note(seen, first))
    return replace(_without_a_reply(step, seen, window, passed), late=first)


def _unanswered(
    step: Step, seen: Conversation, window: Span, timing: Timing, late: Event | None
) -> Judgement:
    if _signals(step, seen, window, *_CHIMES):
        return Judgement(Outcome.PASS, detail="A chime.", late=late)
    if any(event.span.overlaps(seen.prompt) for event in seen.of_kind(EventKind.UNASKED)):
        detail = "The subject spoke of something else during the prompt, and may not have heard it."
        return Judgement(Outcome.BLOCKED, Reason.SUBJECT_BUSY, detail)
    detail = f"No reply within {timing.timeout_s:g} s. {_late_note(seen, late)}".strip()
    failed = Judgement(Outcome.FAIL, Reason.LATE_REPLY if late else Reason.NO_REPLY, detail)
    return replace(_without_a_reply(step, seen, window, failed), late=late)


def _only_filler(seen: Conversation, window: Span, timing: Timing, late: Event | None) -> Judgement:
    if seen.cue and not late:
        return Judgement(Outcome.BLOCKED, Reason.CUE_MISTIMED, _CUE_BEFORE_ANSWER)
    detail = f"A filler came, but no answer within {timing.timeout_s:g} s. {_late_note(seen, late)}"
    reason = Reason.LATE_REPLY if late else Reason.NO_ANSWER
    failed = Judgement(Outcome.FAIL, reason, detail.strip())
    return replace(_unless_doubtful(failed, seen, window), late=late)


def _must_reply(step: Step, seen: Conversation, window: Span, timing: Timing) -> Judgement:
    first = seen.first(EventKind.FILLER, EventKind.ANSWER)
    if first is None or first.span.start_s > window.end_s:
        return _unanswered(step, seen, window, timing, late=first)
    answer = seen.first(EventKind.ANSWER)
    if answer and answer.span.start_s <= max(window.end_s, first.span.end_s + timing.quiet_s):
        judgement = _answered(step, seen, first, answer, timing)
    elif step.effect:  # the effect is what the filler promised
        judgement = Judgement(Outcome.PASS)
        answer = None
    else:
        judgement = _only_filler(seen, window, timing, late=answer)
        answer = None
    # Unclear speech before the answer may have been its true beginning.
    until_answer = Span(seen.prompt.start_s, (answer or first).span.start_s + 0.1)
    judgement = _unless_doubtful(judgement, seen, until_answer)
    if judgement.reason is Reason.VOICE_UNCLEAR:
        return judgement
    return replace(judgement, first=first, answer=answer)


def judge_behaviour(step: Step, seen: Conversation, timing: Timing) -> Judgement:
    """Judge whether the subject spoke, kept silent, stopped or spoke on, as the step asks."""
    if not seen.prompt_found:
        detail = (
            "The person's words were not found, or the subject spoke into them. Listen to the take."
        )
        return Judgement(Outcome.UNCERTAIN, Reason.PROMPT_UNCLEAR, detail)
    window = Span(seen.prompt.start_s, seen.prompt.end_s + timing.timeout_s)
    spoken = seen.first(*_SPEECH)
    if spoken and spoken.span.start_s < window.start_s + FASTEST_REACTION_S:
        detail = "The subject was already speaking when the prompt began."
        return Judgement(Outcome.BLOCKED, Reason.SUBJECT_BUSY, detail)
    if spoken and spoken.span.start_s < seen.earlier_answer_until_s:
        detail = "The prober had moved on early, and the subject may have added to its last answer."
        return Judgement(Outcome.BLOCKED, Reason.SUBJECT_BUSY, detail)
    match step.kind:
        case Kind.REPLY | Kind.STOP | Kind.NO_STOP:
            judgement = _must_reply(step, seen, window, timing)
        case Kind.NO_REPLY:
            judgement = _must_be_silent(step, seen, window, timing)
        case _:
            assert_never(step.kind)
    if judgement.outcome is Outcome.PASS and seen.first(EventKind.UNASKED) and not step.effect:
        detail = f"{judgement.detail} The subject also spoke unasked.".strip()
        return replace(judgement, detail=detail)
    return judgement
