"""Joins the subject's utterances into replies, and times the edges of each."""

from dataclasses import dataclass, field, replace

import numpy as np

from prober.audio import levels
from prober.audio.sound import Array, Span
from prober.measure.activity import VOICE_BAND, Activity, Utterance
from prober.measure.ending import Ending, find_ending
from prober.measure.onset import Onset, Onsets
from prober.measure.spectra import STFT_32MS
from prober.measure.subject_path import SubjectPath

_SPEECH_MARGIN_S = 0.25  # around the speech that goes to the transcriber


@dataclass(frozen=True)
class Reply:
    """Speech of the subject with no long silence in it. Times are those at which it left the subject."""

    onset: Onset
    end: Ending
    parts: list[Span]
    speech: Array = field(repr=False)
    speech_start_s: float
    over_noise_db: float  # its loudest moments, over the floor and the residual echo
    n_dropouts: int  # breaks in mid-word, after which it went on

    @property
    def span(self) -> Span:
        return Span(self.onset.time_s, self.end.time_s)

    def peak_dbfs(self, span: Span) -> float:
        """Of the loudest moment in `span`."""
        inside = self.speech[span.shifted(-self.speech_start_s).indices()]
        return levels.power_db(levels.moving_power(inside, levels.ENVELOPE_S).max(initial=0))


def _grouped(utterances: list[Utterance], quiet_s: float) -> list[list[Utterance]]:
    groups: list[list[Utterance]] = []
    for utterance in utterances:
        if not groups or utterance.span.start_s - groups[-1][-1].span.end_s >= quiet_s:
            groups.append([])
        groups[-1].append(utterance)
    return groups


def _reply(activity: Activity, parts: list[Utterance], path: SubjectPath, back_s: float) -> Reply:
    whole = Span(parts[0].span.start_s, parts[-1].span.end_s)
    onsets = Onsets(activity, whole, path)
    edges = [(onsets.of(part.span), find_ending(activity, part.span, path, onsets.threshold)) for part in parts]
    spoken = Span(edges[0][0].time_s - _SPEECH_MARGIN_S, whole.end_s + _SPEECH_MARGIN_S)
    frames = whole.indices(STFT_32MS.per_s)
    powers, noise = (x[frames, VOICE_BAND].sum(axis=1) for x in (activity.powers, activity.noise))
    return Reply(
        onset=replace(edges[0][0], time_s=edges[0][0].time_s + back_s),
        end=replace(edges[-1][1], time_s=edges[-1][1].time_s + back_s),
        parts=[Span(start.time_s, max(end.time_s, start.time_s)).shifted(back_s) for start, end in edges],
        speech=activity.residual[spoken.indices()],
        speech_start_s=spoken.start_s + back_s,
        over_noise_db=levels.power_db(np.quantile(powers, 0.95) / np.median(noise)),
        n_dropouts=sum(end.surely_cut for _, end in edges[:-1]),
    )


def time_replies(
    activity: Activity, utterances: list[Utterance], quiet_s: float, path: SubjectPath, back_s: float
) -> list[Reply]:
    """A silence of `quiet_s` ends a reply. `back_s` is added to all times."""
    return [_reply(activity, parts, path, back_s) for parts in _grouped(utterances, quiet_s)]


def residual_bound_s(echo_removed_db: float | None) -> float:
    """The error that the residual echo adds to any edge, beside what an edge's own bound holds for its moment.

    An edge is read from an envelope. Sound that is left with a share of the echo's amplitude moves it by up to that
    share of the envelope's length.
    """
    return 0.0 if echo_removed_db is None else levels.ENVELOPE_S * levels.amplitude_of(-max(echo_removed_db, 0))
