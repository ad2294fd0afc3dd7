"""Times the edges of each part of the subject's speech, and joins the parts into replies."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from prober.audio import levels
from prober.audio.sound import Array, Span
from prober.measure.activity import VOICE_BAND, Activity
from prober.measure.ending import Ending, Endings
from prober.measure.onset import Onset, Onsets
from prober.measure.reverb_model import ReverbModel
from prober.measure.spectra import STFT_32MS
from prober.measure.speech import Utterance

PEAKS_PER_S = 5.0  # about one for each syllable
_SPEECH_MARGIN_S = 0.25  # around the speech that goes to the transcriber


@dataclass(frozen=True)
class SpeechPart:
    """Speech of the subject between two pauses. Times are those at which it left the subject."""

    onset: Onset
    end: Ending
    peaks_dbfs: tuple[float, ...] = field(repr=False)  # `PEAKS_PER_S`, from its onset on
    over_noise_db: float = 0.0  # its loudest moments, over the floor and the residual echo

    @property
    def span(self) -> Span:
        return Span(self.onset.time_s, self.end.time_s)


def span_of(parts: Sequence[SpeechPart]) -> Span:
    return Span(parts[0].onset.time_s, parts[-1].end.time_s)


def grouped(parts: Sequence[SpeechPart], pause_s: float) -> list[list[SpeechPart]]:
    """A pause of `pause_s` or more begins a new group."""
    groups: list[list[SpeechPart]] = []
    for part in parts:
        if not groups or part.onset.time_s - groups[-1][-1].end.time_s >= pause_s:
            groups.append([])
        groups[-1].append(part)
    return groups


@dataclass(frozen=True)
class SubjectSpeech:
    parts: list[SpeechPart]
    residual: Array = field(repr=False)  # 16 kHz
    residual_start_s: float  # on the parts' time line

    def samples(self, span: Span) -> Array:
        """With a margin, which holds nothing of the parts before and after."""
        earliest_s = max((part.end.time_s for part in self.parts if part.end.time_s < span.start_s), default=-np.inf)
        latest_s = min((part.onset.time_s for part in self.parts if part.onset.time_s > span.end_s), default=np.inf)
        start_s = max(span.start_s - _SPEECH_MARGIN_S, (earliest_s + span.start_s) / 2)
        end_s = min(span.end_s + _SPEECH_MARGIN_S, latest_s - levels.ENVELOPE_S)
        return self.residual[Span(start_s, end_s).shifted(-self.residual_start_s).indices()]


def _part(activity: Activity, onset: Onset, end: Ending, back_s: float) -> SpeechPart:
    span = Span(onset.time_s, max(end.time_s, onset.time_s + levels.ENVELOPE_S))
    frames = Span(min(span.start_s, len(activity.powers) / STFT_32MS.per_s - levels.ENVELOPE_S), span.end_s).indices(
        STFT_32MS.per_s
    )
    powers, noise = (x[frames, VOICE_BAND].sum(axis=1) for x in (activity.powers, activity.noise))
    starts = np.arange(0, len(powers), round(STFT_32MS.per_s / PEAKS_PER_S))
    return SpeechPart(
        onset=replace(onset, time_s=span.start_s + back_s),
        end=replace(end, time_s=span.end_s + back_s),
        peaks_dbfs=tuple(map(levels.power_db, np.maximum.reduceat(powers, starts))),
        over_noise_db=levels.power_db(np.quantile(powers, 0.95) / np.median(noise)),
    )


def _replies(utterances: list[Utterance], quiet_s: float) -> Iterator[list[Span]]:
    spans = [utterance.span for utterance in utterances]
    starts = [
        index for index, span in enumerate(spans) if not index or span.start_s - spans[index - 1].end_s >= quiet_s
    ]
    return (spans[start:stop] for start, stop in itertools.pairwise([*starts, len(spans)]))


def time_speech(
    activity: Activity, utterances: list[Utterance], quiet_s: float, path: ReverbModel, back_s: float
) -> SubjectSpeech:
    """Speech with no silence of `quiet_s` in it has one peak, which sets its support. `back_s` is added to times."""
    parts = []
    for reply in _replies(utterances, quiet_s):
        onsets = Onsets(activity, Span(reply[0].start_s, reply[-1].end_s), path)
        for utterance in reply:
            endings = Endings(activity, utterance, path, onsets.threshold)
            parts += [_part(activity, onsets.of(span), endings.of(span), back_s) for span in endings.parts()]
    return SubjectSpeech(parts, activity.residual, back_s)


def residual_bound_s(echo_removed_db: float | None) -> float:
    """The error that the residual echo adds to any edge, beside what an edge's own bound holds for its moment.

    An edge is read from an envelope. Sound that is left with a share of the echo's amplitude moves it by up to that
    share of the envelope's length.
    """
    return 0.0 if echo_removed_db is None else levels.ENVELOPE_S * levels.amplitude_of(-max(echo_removed_db, 0))
