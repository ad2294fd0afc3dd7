"""What a simulated subject really did in a take, and the errors of the prober against that."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from prober.audio import levels
from prober.audio.sound import RATE_HZ, Span
from prober.config.room import SOUND_M_PER_S
from prober.measure.take import Take
from prober.outcomes import Outcome, Reason
from prober.results.step_result import StepResult
from prober.simulate.subject import Action
from prober.verify.errors import PROBER, Error, against, no_reply


@dataclass(frozen=True)
class Truth:
    """The true timings, from the arrival of the prompt's end and the cue's end at the subject."""

    onset_ms: float
    cancel_ms: float | None


def _last_sound_s(reply: Action, cut: Action) -> float:
    """Returns when the reply was last heard: before the cut, if that falls into a pause."""
    said = reply.reaction.say
    assert said is not None
    start_s = reply.at_s - levels.support_span(said).start_s
    supported = np.flatnonzero(levels.support(said)[Span(0, cut.at_s - start_s).indices()])
    return start_s + int(supported[-1] + 1) / RATE_HZ


def truth_of(
    take: Take, actions: list[Action], distance_m: float, link_delay_s: Callable[[float], float]
) -> Truth | None:
    """Returns the true timings of `take`, or None if the subject gave no reply in it.

    Args:
        actions: The subject's log of the whole stream.
        link_delay_s: Gives the link's delay at a time of the stream.
    """
    notes = take.notes

    def arrival_s(clip: Span) -> float:
        played_s = notes.origin_s + clip.end_s
        return played_s + link_delay_s(played_s) + distance_m / SOUND_M_PER_S

    duration_s = take.recording.duration_s
    in_take = [action for action in actions if 0 < action.at_s - notes.origin_s < duration_s]
    if not (in_take and notes.prompt and in_take[0].reaction.say is not None):
        return None
    reply, *later = in_take
    onset_ms = (reply.at_s - arrival_s(notes.prompt)) * 1000
    if later and notes.cue:
        return Truth(onset_ms, (_last_sound_s(reply, later[0]) - arrival_s(notes.cue)) * 1000)
    return Truth(onset_ms, None)


def prober_errors(step: StepResult, truth: Truth | None, cued: bool) -> list[Error]:
    """Returns the prober's errors in `step`. Any sign of a reply that never came is a false onset.

    Args:
        truth: None if the subject was silent.
        cued: Whether the cue was played, which shows that the live monitor heard a reply.
    """
    if truth:
        return against(step, truth.onset_ms, truth.cancel_ms)
    timed = step.onset_ms is not None or step.late_reply_ms is not None
    if timed or cued or step.reason is Reason.SUBJECT_BUSY:
        return [no_reply(PROBER, reported=True)]
    if step.outcome is Outcome.BLOCKED:
        return [Error(PROBER, "onset", None, missed_for=step.reason)]
    return [no_reply(PROBER, reported=False)]
