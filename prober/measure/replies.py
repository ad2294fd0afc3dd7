"""Times the onset and offset of each part of the subject's speech, and joins parts into replies.

The estimators, with their methods and limits, are in `onset` and `speech_offset`.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from prober.audio import levels
from prober.audio.sound import Samples16k, Span
from prober.measure.activity import VOICE_BAND, Activity
from prober.measure.onset import Onset, OnsetEstimator
from prober.measure.reverb_model import ReverbModel
from prober.measure.spectra import STFT_32MS
from prober.measure.speech import Utterance
from prober.measure.speech_offset import OffsetEstimator, SpeechOffset

PEAKS_PER_S = 5.0  # about one for each syllable
_LOUD_QUANTILE = 0.95  # a part's loudest twentieth is what is held against the noise
_SPEECH_MARGIN_S = 0.25  # around the speech that goes to the transcriber


@dataclass(frozen=True)
class SpeechPart:
    """Speech of the subject between two pauses. Times are those at which it left the subject."""

    onset: Onset
    end: SpeechOffset
    peaks_dbfs: tuple[float, ...] = field(repr=False)  # `PEAKS_PER_S`, from its onset on
    over_noise_db: float = 0.0  # its loudest moments, over the floor and the residual echo

    @property
    def span(self) -> Span:
        return Span(self.onset.time_s, self.end.time_s)


def span_of(parts: Sequence[SpeechPart]) -> Span:
    """Returns the span from the first part's onset to the last one's offset."""
    return Span(parts[0].onset.time_s, parts[-1].end.time_s)


def grouped(parts: Sequence[SpeechPart], pause_s: float) -> list[list[SpeechPart]]:
    """Splits the parts at each pause of `pause_s` or more."""
    groups: list[list[SpeechPart]] = []
    for part in parts:
        if not groups or part.onset.time_s - groups[-1][-1].end.time_s >= pause_s:
            groups.append([])
        groups[-1].append(part)
    return groups


@dataclass(frozen=True)
class SubjectSpeech:
    """All that the subject said in a recording."""

    parts: list[SpeechPart]
    residual: Samples16k = field(repr=False)
    residual_start_s: float  # on the parts' time line

    def samples(self, span: Span) -> Samples16k:
        """Returns the residual in `span`, with a margin that holds nothing of the other parts."""
        spans = [part.span for part in self.parts]
        before_s = max((one.end_s for one in spans if one.end_s < span.start_s), default=-np.inf)
        after_s = min((one.start_s for one in spans if one.start_s > span.end_s), default=np.inf)
        start_s = max(span.start_s - _SPEECH_MARGIN_S, (before_s + span.start_s) / 2)
        end_s = min(span.end_s + _SPEECH_MARGIN_S, after_s - levels.ENVELOPE_S)
        return self.residual[Span(start_s, end_s).shifted(-self.residual_start_s).indices()]


def _part(activity: Activity, onset: Onset, offset: SpeechOffset, shift_s: float) -> SpeechPart:
    end_s = max(offset.time_s, onset.time_s + levels.ENVELOPE_S)
    latest_start_s = len(activity.powers) / STFT_32MS.per_s - levels.ENVELOPE_S
    frames = Span(min(onset.time_s, latest_start_s), end_s).indices(STFT_32MS.per_s)
    powers = activity.powers[frames, VOICE_BAND].sum(axis=1)
    noise = activity.noise[frames, VOICE_BAND].sum(axis=1)
    block_starts = np.arange(0, len(powers), round(STFT_32MS.per_s / PEAKS_PER_S))
    return SpeechPart(
        onset=replace(onset, time_s=onset.time_s + shift_s),
        end=replace(offset, time_s=end_s + shift_s),
        peaks_dbfs=tuple(map(levels.power_db, np.maximum.reduceat(powers, block_starts))),
        over_noise_db=levels.power_db(np.quantile(powers, _LOUD_QUANTILE) / np.median(noise)),
    )


def _replies(utterances: list[Utterance], quiet_s: float) -> list[list[Span]]:
    replies: list[list[Span]] = []
    for utterance in utterances:
        if not replies or utterance.span.start_s - replies[-1][-1].end_s >= quiet_s:
            replies.append([])
        replies[-1].append(utterance.span)
    return replies


def time_speech(
    activity: Activity,
    utterances: list[Utterance],
    quiet_s: float,
    path: ReverbModel,
    shift_s: float,
) -> SubjectSpeech:
    """Splits the subject's utterances at their pauses, and times both edges of each part.

    Args:
        quiet_s: A silence of this length ends a reply. Each reply's peak sets its support.
        path: From the subject to the microphone.
        shift_s: Is added to every time, to take out the sound's flight to the microphone.
    """
    parts = []
    for reply in _replies(utterances, quiet_s):
        onsets = OnsetEstimator(activity, Span(reply[0].start_s, reply[-1].end_s), path)
        for utterance in reply:
            offsets = OffsetEstimator(activity, utterance, path, onsets.threshold)
            for span in offsets.parts():
                parts.append(_part(activity, onsets.of(span), offsets.of(span), shift_s))
    return SubjectSpeech(parts, activity.residual, shift_s)


def residual_bound_s(echo_removed_db: float | None) -> float:
    """Returns the error that the residual echo adds to any edge, beside the edge's own bound.

    An edge is read from an envelope. Sound that is left with a share of the echo's amplitude moves
    it by up to that share of the envelope's length.
    """
    if echo_removed_db is None:
        return 0.0
    return levels.ENVELOPE_S * levels.amplitude_of(-max(echo_removed_db, 0))
