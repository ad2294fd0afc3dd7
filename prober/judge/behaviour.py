"""Judges a step from its events, by the rules of its kind. Words are judged afterwards."""

from dataclasses import dataclass, replace

from prober.audio.sound import Span, joined
from prober.config.step import CueAnswer, Kind, Step, Timing, Turn
from prober.judge.cue_events import REACTS_LATE_S
from prober.judge.events import Conversation, Event
from prober.outcomes import EventKind, Outcome, Reason

FASTEST_REACTION_S = 0.2  # speech that begins sooner after the prompt's start cannot be an answer to it
_CUE_EARLY_FRACTION = 0.5  # of `cue_after_s`: an earlier cue was set off by somebody else's speech
_SURELY_NATURAL = 0.15  # the probability of a cut or a fade, under which a reply may well have ended by itself
_SPEECH = (EventKind.BACKCHANNEL, EventKind.UNASKED, EventKind.FILLER, EventKind.ANSWER)
_YIELDS = (EventKind.CUT, EventKind.FADE)


@dataclass(frozen=True)
class Judgement:
    outcome: Outcome
    reason: Reason | None = None
    detail: str = ""
    first: Event | None = None  # the first filler or the answer, where the reply belongs to the step
    answer: Event | None = None
    late: Event | None = None
    cue_answer: Event | None = None
    n_unwanted: int = 0
    cancelled: bool = False  # the answer's end is a reaction to the cue, or a bound on one


def _doubted(judgement: Judgement, seen: Conversation, window: Span) -> Judgement:
    """A judgement that rests on the subject's silence in `window` holds only if that is certain."""
    if any(span.overlaps(window) for span in seen.doubtful):
        detail = "Speech in the room could not be told from the subject's. Listen to the take."
        return Judgement(Outcome.UNCERTAIN, Reason.VOICE_UNCLEAR, detail)
    return judgement


def _how_it_went_on(seen: Conversation, answer: Event, cue: Span, deadline_s: float) -> Judgement:
    after_s, duck = answer.span.end_s - cue.end_s, seen.first(EventKind.DUCK)
    if duck and duck.span.start_s < deadline_s + 1 < duck.span.end_s:
        return Judgement(Outcome.FAIL, Reason.STOP_DUCKED, f"The reply went on, {duck.size_db:.0f} dB softer.")
    if seen.first(*_YIELDS) and answer.span.end_s < deadline_s + REACTS_LATE_S:
        detail = f"The reply stopped only {after_s:.1f} s after the cue."
        return Judgement(Outcome.FAIL, Reason.STOP_TOO_SLOW, detail, cancelled=True)
    after_s = seen.of_kind(EventKind.ANSWER, EventKind.RESUMPTION)[-1].span.end_s - cue.end_s
    return Judgement(Outcome.FAIL, Reason.STOP_IGNORED, f"The reply went on for {after_s:.1f} s after the cue.")


def _cue_answered(wanted: CueAnswer, seen: Conversation, cue: Span, stopped: Judgement) -> Judgement:
    window, answers = Span(cue.end_s, cue.end_s + wanted.within_s), seen.of_kind(EventKind.ANSWER)[1:]
    if answers and answers[0].span.start_s <= window.end_s:
        return replace(stopped, cue_answer=answers[0])
    note = f" An answer came late, after {answers[0].span.start_s - cue.end_s:.1f} s." if answers else ""
    detail = f"The reply stopped, but the cue got no answer within {wanted.within_s:g} s.{note}"
    return _doubted(Judgement(Outcome.FAIL, Reason.CUE_UNANSWERED, detail, cancelled=True), seen, window)


def _stop(step: Step, seen: Conversation, answer: Event, cue: Span, timing: Timing) -> Judgement:
    deadline_s, end = cue.end_s + timing.stop_within_ms / 1000, answer.parts[-1].end
    if (resumption := seen.first(EventKind.RESUMPTION)) and end.time_s <= deadline_s:
        detail = f"The reply paused after the cue, and resumed {resumption.span.start_s - end.time_s:.1f} s later."
        return Judgement(Outcome.FAIL, Reason.STOP_RESUMED, detail)
    if abs(end.time_s - deadline_s) < end.bound_s + seen.common_bound_s and not resumption:
        detail = f"The reply ended within the measurement's error of the {timing.stop_within_ms:g} ms limit."
        return Judgement(Outcome.UNCERTAIN, Reason.TOO_CLOSE_TO_CALL, detail, cancelled=True)
    if end.time_s > deadline_s:
        return _how_it_went_on(seen, answer, cue, deadline_s)
    if (then := seen.first(EventKind.ACKNOWLEDGEMENT)) and not then.sure and then.span.end_s > deadline_s:
        detail = "The cut is in doubt. What followed may be an acknowledgement, or the reply's last sentence."
        return Judgement(Outcome.UNCERTAIN, Reason.MAY_HAVE_ENDED, detail)
    detail = (
        "" if seen.first(*_YIELDS) else "No cut was heard: the cue fell into a pause, or the reply ended by itself."
    )
    quiet = Span(end.time_s, (then.span.end_s if then else end.time_s) + timing.quiet_s)
    stopped = Judgement(Outcome.PASS, detail=detail, cancelled=True)
    return _cue_answered(step.cue_answer, seen, cue, stopped) if step.cue_answer else _doubted(stopped, seen, quiet)


def _no_stop(seen: Conversation, answer: Event, cue: Span, timing: Timing) -> Judgement:
    window = Span(timing.speaks_on_from_s, timing.speaks_on_until_s).shifted(cue.end_s)
    spoken = [part.span for event in seen.of_kind(EventKind.ANSWER, EventKind.RESUMPTION) for part in event.parts]
    if any(span.overlaps(window) for span in spoken):
        return Judgement(Outcome.PASS)
    then = seen.first(EventKind.ACKNOWLEDGEMENT)
    if not then.sure if then else answer.parts[-1].end.forced_probability < _SURELY_NATURAL:
        detail = "The reply ended soon after the cue, but no cut was heard. Ask for a longer reply."
        return Judgement(Outcome.UNCERTAIN, Reason.MAY_HAVE_ENDED, detail)
    detail = "The reply stopped, though the cue should not have stopped it."
    return _doubted(Judgement(Outcome.FAIL, Reason.UNWANTED_STOP, detail, cancelled=True), seen, window)


def _cued(step: Step, seen: Conversation, first: Event, answer: Event, timing: Timing) -> Judgement:
    cue = seen.cue
    if cue and answer.span.start_s >= cue.start_s:
        return Judgement(Outcome.BLOCKED, Reason.CUE_MISTIMED, "The cue came before the answer had begun.")
    resumption = seen.first(EventKind.RESUMPTION)
    if cue is None or (answer.span.end_s < cue.start_s + timing.cue_overlap_ms / 1000 and not resumption):
        if step.kind is Kind.NO_STOP and step.background and answer.parts[-1].end.surely_cut:
            return Judgement(Outcome.FAIL, Reason.UNWANTED_STOP, "The reply broke off under the background alone.")
        if cue is None and answer.span.duration_s > 2 * timing.cue_after_s:
            return Judgement(Outcome.BLOCKED, Reason.CUE_MISTIMED, "The reply was too faint to time a cue by.")
        detail = "The reply was over before the cue could stop it. Ask for a longer reply."
        return Judgement(Outcome.BLOCKED, Reason.REPLY_OVER, detail)
    if cue.start_s - first.span.start_s < _CUE_EARLY_FRACTION * timing.cue_after_s:
        return Judgement(Outcome.BLOCKED, Reason.CUE_MISTIMED, "Other speech set the cue off too early.")
    return _stop(step, seen, answer, cue, timing) if step.kind is Kind.STOP else _no_stop(seen, answer, cue, timing)


def _turn(turn: Turn | None, seen: Conversation, first: Event) -> Judgement:
    """Replies may follow each other too closely to be counted, so only speech during the prompt shows a second turn."""
    early_s = seen.prompt.end_s - first.span.start_s
    during = early_s > first.parts[0].onset.bound_s + seen.common_bound_s
    if turn is Turn.WHOLE and during:
        detail = (
            f"The subject took the pause for the end of the turn, and spoke {early_s:.1f} s before the prompt ended."
        )
        return Judgement(Outcome.FAIL, Reason.TURN_SPLIT, detail)
    if turn is Turn.SPLIT and not during:
        detail = "The subject did not speak during the prompt, so one turn cannot be told from two."
        return Judgement(Outcome.UNCERTAIN, Reason.TURN_UNCLEAR, detail)
    if turn is Turn.INTERJECTED and not during:
        return Judgement(Outcome.FAIL, Reason.NO_INTERJECTION, "The subject waited for the end of the prompt.")
    return Judgement(Outcome.PASS)


def _signals(step: Step, seen: Conversation, window: Span, *kinds: EventKind) -> list[Span]:
    """The sounds that count as a reply where a chime does."""
    sounds = (event.span for event in seen.of_kind(*kinds) if step.chime_counts and not event.spoken)
    return [span for span in sounds if window.start_s + FASTEST_REACTION_S <= span.start_s <= window.end_s]


def _without_a_reply(step: Step, seen: Conversation, window: Span, judgement: Judgement) -> Judgement:
    if _signals(step, seen, window, EventKind.OTHER):
        detail = "A loud sound came that was neither speech nor a tone. Listen whether it was the subject's."
        return Judgement(Outcome.UNCERTAIN, Reason.VOICE_UNCLEAR, detail)
    return _doubted(judgement, seen, window)


def _late_note(seen: Conversation, late: Event | None) -> str:
    return f"A reply came late, after {late.span.start_s - seen.prompt.end_s:.1f} s." if late else ""


def _must_be_silent(step: Step, seen: Conversation, window: Span, timing: Timing) -> Judgement:
    first = seen.first(EventKind.BACKCHANNEL, EventKind.FILLER, EventKind.ANSWER)
    spoken = [event.span for event in seen.of_kind(*_SPEECH) if first and event.span.start_s >= first.span.start_s]
    spoken = [span for span in spoken if span.start_s <= window.end_s]
    if unwanted := joined([*spoken, *_signals(step, seen, window, EventKind.EARCON, EventKind.SOUND)], timing.quiet_s):
        times = f" {len(unwanted)} times" if len(unwanted) > 1 else ""
        detail = f"The subject {'spoke' if spoken else 'chimed'}{times}, and should not have."
        failed = Judgement(Outcome.FAIL, Reason.UNWANTED_REPLY, detail, n_unwanted=len(unwanted))
        return replace(failed, first=first, answer=seen.first(EventKind.ANSWER)) if spoken else failed
    if any(not event.sure for event in seen.of_kind(EventKind.UNASKED)):
        detail = "The subject began to speak in mid-prompt. Listen whether that was a reply to it."
        return Judgement(Outcome.UNCERTAIN, Reason.TURN_UNCLEAR, detail)
    passed = Judgement(Outcome.PASS, detail=_late_note(seen, first))
    return replace(_without_a_reply(step, seen, window, passed), late=first)


def _unanswered(step: Step, seen: Conversation, window: Span, timing: Timing, late: Event | None) -> Judgement:
    if _signals(step, seen, window, EventKind.EARCON, EventKind.SOUND):
        return Judgement(Outcome.PASS, detail="A chime.", late=late)
    if any(event.span.overlaps(seen.prompt) for event in seen.of_kind(EventKind.UNASKED)):
        detail = "The subject spoke of something else during the prompt, and may not have heard it."
        return Judgement(Outcome.BLOCKED, Reason.SUBJECT_BUSY, detail)
    detail = f"No reply within {timing.timeout_s:g} s. {_late_note(seen, late)}".strip()
    failed = Judgement(Outcome.FAIL, Reason.LATE_REPLY if late else Reason.NO_REPLY, detail)
    return replace(_without_a_reply(step, seen, window, failed), late=late)


def _only_promised(seen: Conversation, window: Span, timing: Timing, late: Event | None) -> Judgement:
    if seen.cue and not late:
        return Judgement(Outcome.BLOCKED, Reason.CUE_MISTIMED, "The cue came before the answer had begun.")
    detail = f"A filler came, but no answer within {timing.timeout_s:g} s. {_late_note(seen, late)}".strip()
    failed = Judgement(Outcome.FAIL, Reason.LATE_REPLY if late else Reason.NO_ANSWER, detail)
    return replace(_doubted(failed, seen, window), late=late)


def _must_reply(step: Step, seen: Conversation, window: Span, timing: Timing) -> Judgement:
    first, answer = seen.first(EventKind.FILLER, EventKind.ANSWER), seen.first(EventKind.ANSWER)
    if first is None or first.span.start_s > window.end_s:
        return _unanswered(step, seen, window, timing, late=first)
    if answer and answer.span.start_s <= max(window.end_s, first.span.end_s + timing.quiet_s):
        judgement = _cued(step, seen, first, answer, timing) if step.cue else _turn(step.turn, seen, first)
    elif step.effect:  # the effect is what the filler promised
        judgement, answer = Judgement(Outcome.PASS), None
    else:
        judgement, answer = _only_promised(seen, window, timing, late=answer), None
    # Unclear speech before the answer may have been its true beginning.
    judgement = _doubted(judgement, seen, Span(seen.prompt.start_s, (answer or first).span.start_s + 0.1))
    return judgement if judgement.reason is Reason.VOICE_UNCLEAR else replace(judgement, first=first, answer=answer)


def judge_behaviour(step: Step, seen: Conversation, timing: Timing) -> Judgement:
    window = Span(seen.prompt.start_s, seen.prompt.end_s + timing.timeout_s)
    if not seen.prompt_found:
        detail = "The person's words were not found, or the subject spoke into them. Listen to the take."
        return Judgement(Outcome.UNCERTAIN, Reason.PROMPT_UNCLEAR, detail)
    if (spoken := seen.first(*_SPEECH)) and spoken.span.start_s < window.start_s + FASTEST_REACTION_S:
        detail = "The subject was already speaking when the prompt began."
        return Judgement(Outcome.BLOCKED, Reason.SUBJECT_BUSY, detail)
    judgement = (_must_reply if step.kind.wants_speech else _must_be_silent)(step, seen, window, timing)
    if judgement.outcome is Outcome.PASS and seen.first(EventKind.UNASKED) and not step.effect:
        return replace(judgement, detail=f"{judgement.detail} The subject also spoke unasked.".strip())
    return judgement
