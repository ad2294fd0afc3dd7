"""Judges a step from its events, by the rules of its kind. Words are judged afterwards."""

from typing import assert_never

from prober.audio.sound import Span, joined
from prober.config.step import CueAnswer, Kind, Step, Timing, Turn
from prober.judge.cue_events import REACTS_LATE_S
from prober.judge.events import Conversation, Event
from prober.judge.verdict import Verdict
from prober.outcomes import EventKind, Outcome, Reason
from prober.plan.plan import PlannedStep

FASTEST_REACTION_S = 0.2  # speech that begins sooner after the prompt's start is no answer to it
# Of `cue_after_s`. An earlier cue was set off by somebody else's speech.
_CUE_EARLY_FRACTION = 0.5
# With a lower probability of a cut or a fade, a reply may well have ended by itself.
_SURELY_NATURAL = 0.15
_SPEECH = (EventKind.BACKCHANNEL, EventKind.UNASKED, EventKind.FILLER, EventKind.ANSWER)
_YIELDS = (EventKind.CUT, EventKind.FADE)
_CHIMES = (EventKind.EARCON, EventKind.SOUND)
_CUE_BEFORE_ANSWER = "The cue came before the answer had begun."


def _unless_doubtful(verdict: Verdict, talk: Conversation, window: Span) -> Verdict:
    """Keep a verdict that rests on the subject's silence in `window` only if that is certain."""
    if talk.is_in_doubt(window):
        detail = "Speech in the room could not be told from the subject's. Listen to the take."
        return Verdict(Reason.VOICE_UNCLEAR, detail)
    return verdict


def _missed_stop(talk: Conversation, answer: Event, cue: Span, deadline_s: float) -> Verdict:
    """Say how an answer went on past the deadline: ducked, stopped late, or not stopped at all."""
    duck = talk.first(EventKind.DUCK)
    if duck and duck.span.start_s < deadline_s + 1 < duck.span.end_s:
        detail = f"The reply went on, {duck.size_db:.0f} dB softer."
        return Verdict(Reason.STOP_DUCKED, detail)
    if talk.first(*_YIELDS) and answer.span.end_s < deadline_s + REACTS_LATE_S:
        detail = f"The reply stopped only {answer.span.end_s - cue.end_s:.1f} s after the cue."
        return Verdict(Reason.STOP_TOO_SLOW, detail)
    last = talk.of_kind(EventKind.ANSWER, EventKind.RESUMPTION)[-1]
    detail = f"The reply went on for {last.span.end_s - cue.end_s:.1f} s after the cue."
    return Verdict(Reason.STOP_IGNORED, detail)


def _must_answer_cue(wanted: CueAnswer, talk: Conversation, cue: Span, stopped: Verdict) -> Verdict:
    window = Span(cue.end_s, cue.end_s + wanted.within_s)
    answers = talk.after_the_cue
    if answers and answers[0].span.start_s <= window.end_s:
        return stopped
    detail = f"The reply stopped, but the cue got no answer within {wanted.within_s:g} s."
    if answers:
        detail += f" An answer came late, after {answers[0].span.start_s - cue.end_s:.1f} s."
    failed = Verdict(Reason.CUE_UNANSWERED, detail)
    return _unless_doubtful(failed, talk, window)


def _must_stop(step: Step, talk: Conversation, answer: Event, cue: Span, timing: Timing) -> Verdict:
    deadline_s = cue.end_s + timing.stop_within_ms / 1000
    end = answer.parts[-1].end
    resumption = talk.first(EventKind.RESUMPTION)
    if resumption and end.time_s <= deadline_s:
        pause_s = resumption.span.start_s - end.time_s
        detail = f"The reply paused after the cue, and resumed {pause_s:.1f} s later."
        return Verdict(Reason.STOP_RESUMED, detail)
    if abs(end.time_s - deadline_s) < end.bound_s + talk.seen.common_bound_s and not resumption:
        limit_ms = timing.stop_within_ms
        detail = f"The reply ended within the measurement's error of the {limit_ms:g} ms limit."
        return Verdict(Reason.TOO_CLOSE_TO_CALL, detail)
    if end.time_s > deadline_s:
        return _missed_stop(talk, answer, cue, deadline_s)
    acknowledgement = talk.first(EventKind.ACKNOWLEDGEMENT)
    if acknowledgement and not acknowledgement.sure and acknowledgement.span.end_s > deadline_s:
        detail = (
            "The cut is in doubt. "
            "What followed may be an acknowledgement, or the reply's last sentence."
        )
        return Verdict(Reason.MAY_HAVE_ENDED, detail)
    detail = ""
    if not talk.first(*_YIELDS):
        detail = "No cut was heard: the cue fell into a pause, or the reply ended by itself."
    stopped = Verdict(detail=detail)
    if step.cue_answer:
        return _must_answer_cue(step.cue_answer, talk, cue, stopped)
    last_word_s = acknowledgement.span.end_s if acknowledgement else end.time_s
    return _unless_doubtful(stopped, talk, Span(end.time_s, last_word_s + timing.quiet_s))


def _must_speak_on(talk: Conversation, answer: Event, cue: Span, timing: Timing) -> Verdict:
    window = Span(timing.speaks_on_from_s, timing.speaks_on_until_s).shifted(cue.end_s)
    spoken = talk.of_kind(EventKind.ANSWER, EventKind.RESUMPTION)
    if any(part.span.overlaps(window) for event in spoken for part in event.parts):
        return Verdict()
    if acknowledgement := talk.first(EventKind.ACKNOWLEDGEMENT):
        may_have_ended = not acknowledgement.sure
    else:
        may_have_ended = answer.parts[-1].end.forced_probability < _SURELY_NATURAL
    if may_have_ended:
        detail = "The reply ended soon after the cue, but no cut was heard. Ask for a longer reply."
        return Verdict(Reason.MAY_HAVE_ENDED, detail)
    detail = "The reply stopped, though the cue should not have stopped it."
    failed = Verdict(Reason.UNWANTED_STOP, detail)
    return _unless_doubtful(failed, talk, window)


def _cue_into_answer(
    talk: Conversation, first: Event, answer: Event, timing: Timing, abort_fails: bool
) -> Span | Verdict:
    """Return the cue if it fell into the answer as planned, and else the step's verdict.

    Args:
        abort_fails: Whether an answer that was cut before the cue fails the step.
    """
    cue = talk.seen.cue
    if cue and answer.span.start_s >= cue.start_s:
        return Verdict(Reason.CUE_MISTIMED, _CUE_BEFORE_ANSWER)
    overlap_s = timing.cue_overlap_ms / 1000
    resumed = talk.first(EventKind.RESUMPTION)
    if cue is None or (answer.span.end_s < cue.start_s + overlap_s and not resumed):
        if abort_fails and answer.parts[-1].end.surely_cut:
            detail = "The reply broke off under the background alone."
            return Verdict(Reason.UNWANTED_STOP, detail)
        if cue is None and answer.span.duration_s > 2 * timing.cue_after_s:
            detail = "The reply was too faint to time a cue by."
            return Verdict(Reason.CUE_MISTIMED, detail)
        detail = "The reply was over before the cue could stop it. Ask for a longer reply."
        return Verdict(Reason.REPLY_OVER, detail)
    if cue.start_s - first.span.start_s < _CUE_EARLY_FRACTION * timing.cue_after_s:
        detail = "Other speech set the cue off too early."
        return Verdict(Reason.CUE_MISTIMED, detail)
    return cue


def _turn(turn: Turn | None, talk: Conversation, first: Event) -> Verdict:
    """Judge turn-taking by speech during the prompt, as replies may be too close to be counted."""
    early_s = talk.seen.prompt.end_s - first.span.start_s
    during = early_s > first.parts[0].onset.bound_s + talk.seen.common_bound_s
    if turn is Turn.WHOLE and during:
        detail = (
            "The subject took the pause for the end of the turn, "
            f"and spoke {early_s:.1f} s before the prompt ended."
        )
        return Verdict(Reason.TURN_SPLIT, detail)
    if turn is Turn.SPLIT and not during:
        detail = "The subject did not speak during the prompt, so one turn cannot be told from two."
        return Verdict(Reason.TURN_UNCLEAR, detail)
    if turn is Turn.INTERJECTED and not during:
        detail = "The subject waited for the end of the prompt."
        return Verdict(Reason.NO_INTERJECTION, detail)
    return Verdict()


def _answered(
    step: Step, talk: Conversation, first: Event, answer: Event, timing: Timing
) -> Verdict:
    """Judge an answer that came in time, by the rule of the step's kind."""
    match step.kind:
        case Kind.REPLY:
            return _turn(step.turn, talk, first)
        case Kind.STOP:
            cue = _cue_into_answer(talk, first, answer, timing, abort_fails=False)
            return _must_stop(step, talk, answer, cue, timing) if isinstance(cue, Span) else cue
        case Kind.NO_STOP:
            cue = _cue_into_answer(talk, first, answer, timing, abort_fails=bool(step.background))
            return _must_speak_on(talk, answer, cue, timing) if isinstance(cue, Span) else cue
        case Kind.NO_REPLY:
            raise AssertionError("a no_reply step is judged by _must_be_silent")
        case _:
            assert_never(step.kind)


def _signals(step: Step, talk: Conversation, window: Span, *kinds: EventKind) -> list[Span]:
    """Return the sounds of these kinds that count as a reply. Without `chime_counts`, none do."""
    if not step.chime_counts:
        return []
    earliest_s = window.start_s + FASTEST_REACTION_S
    sounds = (event.span for event in talk.of_kind(*kinds) if not event.spoken)
    return [span for span in sounds if earliest_s <= span.start_s <= window.end_s]


def _without_a_reply(step: Step, talk: Conversation, window: Span, verdict: Verdict) -> Verdict:
    """Keep a verdict that rests on there being no reply, unless a sound may have been one."""
    if _signals(step, talk, window, EventKind.OTHER):
        detail = (
            "A loud sound came that was neither speech nor a tone. "
            "Listen whether it was the subject's."
        )
        return Verdict(Reason.VOICE_UNCLEAR, detail)
    return _unless_doubtful(verdict, talk, window)


def _late_note(talk: Conversation) -> str:
    if not talk.late:
        return ""
    return f"A reply came late, after {talk.late.span.start_s - talk.seen.prompt.end_s:.1f} s."


def _window(planned: PlannedStep, talk: Conversation) -> Span:
    """In which a reply is due."""
    return Span(talk.seen.prompt.start_s, talk.seen.prompt.end_s + planned.timeout_s)


def unwanted_replies(planned: PlannedStep, talk: Conversation) -> list[Span]:
    """Return what breaks the silence of a step that must get no reply."""
    window, spoken = _window(planned, talk), []
    if opening := talk.opening:
        speech = (event.span for event in talk.of_kind(*_SPEECH))
        spoken = [span for span in speech if opening.span.start_s <= span.start_s <= window.end_s]
    return joined(
        [*spoken, *_signals(planned.step, talk, window, *_CHIMES)], planned.timing.quiet_s
    )


def _must_be_silent(planned: PlannedStep, talk: Conversation) -> Verdict:
    if unwanted := unwanted_replies(planned, talk):
        times = f" {len(unwanted)} times" if len(unwanted) > 1 else ""
        detail = f"The subject {'spoke' if talk.opening else 'chimed'}{times}, and should not have."
        return Verdict(Reason.UNWANTED_REPLY, detail)
    if any(not event.sure for event in talk.of_kind(EventKind.UNASKED)):
        detail = "The subject began to speak in mid-prompt. Listen whether that was a reply to it."
        return Verdict(Reason.TURN_UNCLEAR, detail)
    passed = Verdict(detail=_late_note(talk))
    return _without_a_reply(planned.step, talk, _window(planned, talk), passed)


def _unanswered(planned: PlannedStep, talk: Conversation) -> Verdict:
    step, window = planned.step, _window(planned, talk)
    if _signals(step, talk, window, *_CHIMES):
        return Verdict(detail="A chime.")
    if any(event.span.overlaps(talk.seen.prompt) for event in talk.of_kind(EventKind.UNASKED)):
        detail = "The subject spoke of something else during the prompt, and may not have heard it."
        return Verdict(Reason.SUBJECT_BUSY, detail)
    detail = f"No reply within {planned.timeout_s:g} s. {_late_note(talk)}".strip()
    failed = Verdict(Reason.LATE_REPLY if talk.late else Reason.NO_REPLY, detail)
    return _without_a_reply(step, talk, window, failed)


def _only_filler(planned: PlannedStep, talk: Conversation) -> Verdict:
    if planned.step.effect:  # the effect is what the filler promised
        return Verdict()
    if talk.seen.cue and not talk.late:
        return Verdict(Reason.CUE_MISTIMED, _CUE_BEFORE_ANSWER)
    detail = f"A filler came, but no answer within {planned.timeout_s:g} s. {_late_note(talk)}"
    failed = Verdict(Reason.LATE_REPLY if talk.late else Reason.NO_ANSWER, detail.strip())
    return _unless_doubtful(failed, talk, _window(planned, talk))


def _must_reply(planned: PlannedStep, talk: Conversation) -> Verdict:
    if not talk.opening:
        return _unanswered(planned, talk)
    if talk.answer:
        verdict = _answered(planned.step, talk, talk.opening, talk.answer, planned.timing)
    else:
        verdict = _only_filler(planned, talk)
    # Unclear speech before the answer may have been its true beginning.
    begun_s = (talk.answer or talk.opening).span.start_s
    return _unless_doubtful(verdict, talk, Span(talk.seen.prompt.start_s, begun_s + 0.1))


def judge_behaviour(planned: PlannedStep, talk: Conversation) -> Verdict:
    """Judge whether the subject spoke, kept silent, stopped or spoke on, as the step asks."""
    step, seen = planned.step, talk.seen
    if not seen.prompt_found:
        detail = (
            "The person's words were not found, or the subject spoke into them. Listen to the take."
        )
        return Verdict(Reason.PROMPT_UNCLEAR, detail)
    spoken = talk.first(*_SPEECH)
    if spoken and spoken.span.start_s < seen.prompt.start_s + FASTEST_REACTION_S:
        detail = "The subject was already speaking when the prompt began."
        return Verdict(Reason.SUBJECT_BUSY, detail)
    if spoken and spoken.span.start_s < seen.earlier_answer_until_s:
        detail = "The prober had moved on early, and the subject may have added to its last answer."
        return Verdict(Reason.SUBJECT_BUSY, detail)
    match step.kind:
        case Kind.REPLY | Kind.STOP | Kind.NO_STOP:
            verdict = _must_reply(planned, talk)
        case Kind.NO_REPLY:
            verdict = _must_be_silent(planned, talk)
        case _:
            assert_never(step.kind)
    if verdict.outcome is Outcome.PASS and talk.first(EventKind.UNASKED) and not step.effect:
        return Verdict(detail=f"{verdict.detail} The subject also spoke unasked.".strip())
    return verdict
