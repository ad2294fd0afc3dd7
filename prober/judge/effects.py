"""Judges whether what the subject promised really happened. Its word is never proof."""

from dataclasses import dataclass

from prober.audio.sound import Span, joined
from prober.config.step import Effect
from prober.judge.events import Conversation
from prober.measure.take import Polled
from prober.outcomes import EventKind, Outcome, Reason

_EARLY_SHARE = 0.25  # of its time, an alarm may be early. A blip after the confirmation is none.
ONE_SIGNAL_S = 3.0  # beeps that follow each other this closely are one alarm


@dataclass(frozen=True)
class EffectVerdict:
    outcome: Outcome
    reason: Reason | None = None
    detail: str = ""
    after_s: float | None = None  # from the end of the prompt to the signal


def _sound(effect: Effect, at_s: float, seen: Conversation) -> EffectVerdict:
    zero_s = seen.prompt.end_s
    filler = seen.first(EventKind.FILLER)
    confirmation = seen.first(EventKind.ANSWER) or filler
    assert confirmation
    # After a filler alone, the spoken alarm is what was taken for the answer.
    if filler and confirmation.span.start_s - zero_s >= at_s * (1 - _EARLY_SHARE):
        confirmation = filler
    confirmed_s = confirmation.span.end_s
    early_s = min(effect.within_s, _EARLY_SHARE * at_s)
    window = Span(max(zero_s + at_s - early_s, confirmed_s), zero_s + at_s + effect.within_s)
    own = seen.of_kind(EventKind.EARCON, EventKind.SOUND, EventKind.ANSWER, EventKind.UNASKED)
    later = [event.span for event in own if event.span.start_s > confirmed_s]
    signals = joined(later, ONE_SIGNAL_S)
    for signal in signals:
        if window.start_s <= signal.start_s <= window.end_s:
            return EffectVerdict(Outcome.PASS, after_s=signal.start_s - zero_s)
    noises = [event.span for event in seen.of_kind(EventKind.OTHER) if not event.spoken]
    if any(span.overlaps(window) for span in noises + seen.doubtful):
        detail = (
            "Something sounded when the effect was due, "
            "but it was no tone, and not from the subject's place. Listen to it."
        )
        return EffectVerdict(Outcome.UNCERTAIN, Reason.EFFECT_UNCLEAR, detail)
    due = f"{at_s - early_s:g} to {at_s + effect.within_s:g} s"
    detail = f"The subject confirmed, but no signal began {due} after the prompt."
    if signals:
        detail += f" One came after {signals[-1].start_s - zero_s:.0f} s."
    return EffectVerdict(Outcome.PARTIAL, Reason.EFFECT_MISSING, detail)


def _command(effect: Effect, polled: Polled) -> EffectVerdict:
    name = effect.command
    if polled.held_before:
        detail = f"'{name}' held before the prompt already, so it proves nothing. Undo it first."
        return EffectVerdict(Outcome.UNCERTAIN, Reason.EFFECT_UNCLEAR, detail)
    if polled.held:
        return EffectVerdict(Outcome.PASS)
    detail = f"The subject confirmed, but '{name}' did not hold within {effect.within_s:g} s."
    return EffectVerdict(Outcome.PARTIAL, Reason.EFFECT_MISSING, detail)


def judge_effect(effect: Effect, seen: Conversation, polled: Polled | None) -> EffectVerdict:
    """Judge the effect of a step whose reply came in time. A command needs its `polled` result."""
    if effect.sound_at_s is not None:
        return _sound(effect, effect.sound_at_s, seen)
    assert polled
    return _command(effect, polled)
