"""Finds a prompt that a person spoke. No dry file says when it ended, so the recording must."""

from collections.abc import Callable
from dataclasses import dataclass

from prober.audio.sound import Array, Span
from prober.errors import RigError
from prober.measure.activity import Activity
from prober.measure.ending import Endings
from prober.measure.onset import Onsets
from prober.measure.reverb_model import ReverbModel
from prober.outcomes import Reason

# A person takes between these multiples of the time that the clip of the same words takes.
FASTEST, SLOWEST = 0.5, 2.2
_MAX_CANDIDATES = 4  # each costs a transcription
_MARGIN_S = 0.15
_UNKNOWN_PATH_S = 0.05  # nobody calibrated the path from a person's mouth, or measured where it was

# Given speech up to each of its pauses: which of them holds the prompt's words and no others, if any.
Chooser = Callable[[list[Array]], int | None]


@dataclass(frozen=True)
class LivePrompt:
    span: Span  # as it reached the microphone
    bound_s: float  # of its end
    n_utterances: int


def find_live_prompt(activity: Activity, clip_s: float, path: ReverbModel, choose: Chooser) -> LivePrompt | None:
    """None if the prompt cannot be told from what follows it."""
    if not activity.utterances:
        raise RigError(Reason.NEEDS_A_PERSON, "Nobody was heard to say the prompt.")
    start_s = activity.utterances[0].span.start_s
    ends = [
        (count, utterance.span)
        for count, utterance in enumerate(activity.utterances, 1)
        if FASTEST * clip_s <= utterance.span.end_s - start_s <= SLOWEST * clip_s + 1
    ][:_MAX_CANDIDATES]
    chosen = choose(
        [activity.residual[Span(start_s - _MARGIN_S, last.end_s + _MARGIN_S).indices()] for _, last in ends]
    )
    if chosen is None:
        return None
    count, last = ends[chosen]
    ending = Endings(activity, last, path, Onsets(activity, Span(start_s, last.end_s), path).threshold).of(last)
    return LivePrompt(Span(start_s, ending.time_s), ending.bound_s + _UNKNOWN_PATH_S, count)
