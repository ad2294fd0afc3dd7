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
    onset_ms: float
    cancel_ms: float | None


def _last_sound_s(reply: Action, cut: Action) -> float:
    """A cut that falls into a pause leaves an earlier last sound."""
    said = reply.reaction.say
    assert said is not None
    start_s = reply.at_s - levels.support_span(said).start_s
    supported = np.flatnonzero(levels.support(said)[Span(0, cut.at_s - start_s).indices()])
    return start_s + int(supported[-1] + 1) / RATE_HZ


def truth_of(
    take: Take, actions: list[Action], distance_m: float, link_delay_s: Callable[[float], float]
) -> Truth | None:
    """From when the subject really spoke and when our clips really reached it. None if it gave no reply.

    `link_delay_s` is by how much our sound was held up, at a time of the stream.
    """
    notes = take.notes

    def arrival_s(clip: Span) -> float:
        played_s = notes.origin_s + clip.end_s
        return played_s + link_delay_s(played_s) + distance_m / SOUND_M_PER_S

    own = [action for action in actions if 0 < action.at_s - notes.origin_s < take.recording.duration_s]
    if not (own and notes.prompt and own[0].reaction.say is not None):
        return None
    onset_ms = (own[0].at_s - arrival_s(notes.prompt)) * 1000
    if len(own) > 1 and notes.cue:
        return Truth(onset_ms, (_last_sound_s(own[0], own[1]) - arrival_s(notes.cue)) * 1000)
    return Truth(onset_ms, None)


def prober_errors(step: StepResult, truth: Truth | None, cued: bool) -> list[Error]:
    """`cued` is whether the cue was played, which shows that the live monitor heard a reply."""
    if truth:
        return against(step, truth.onset_ms, truth.cancel_ms)
    timed = step.onset_ms is not None or step.late_reply_ms is not None
    if timed or cued or step.reason is Reason.SUBJECT_BUSY:
        return [no_reply(PROBER, reported=True)]
    if step.outcome is Outcome.BLOCKED:
        return [Error(PROBER, "onset", None, missed_for=step.reason)]
    return [no_reply(PROBER, reported=False)]
