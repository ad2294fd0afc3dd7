"""Finds the loud sounds that are neither ours nor the subject's speech.

A tone may be the subject's chime; a bang may be anything. The method is this project's own
heuristic: a level over the gate, and the tests of `tones`. It cannot tell a doorbell from a chime.
"""

from dataclasses import dataclass

from prober.audio import levels
from prober.audio.sound import Span
from prober.measure.activity import Activity
from prober.measure.spectra import STFT_32MS
from prober.measure.tones import PARTIALS_BAND, is_mostly_partials
from prober.measure.voice import SPEECHLIKE

_OVER_GATE_DB = 12.0  # a signal for people stands out this far, and residual echo does not


@dataclass(frozen=True)
class LoudSound:
    span: Span
    tonal: bool
    spoken: bool = False  # by somebody else


def find_loud_sounds(activity: Activity, speech: list[Span]) -> list[LoudSound]:
    """Returns the tones, noises and other people's speech, in order of time.

    `speech` is that which is, or may be, the subject's. Of a sound that overlaps it, only the tones
    are reported.
    """
    found = []
    voices = [one.span for one in activity.utterances if one.speech_share >= SPEECHLIKE]
    for sound in activity.sounds:
        tones = [tone for tone in activity.tones if tone.overlaps(sound)]
        spans = tones if any(sound.overlaps(other) for other in speech) else [sound]
        for span in spans:
            frames = span.indices(STFT_32MS.per_s)
            powers = (activity.powers[frames] - activity.noise[frames]).clip(0)
            level = powers[:, PARTIALS_BAND].sum(axis=1)
            loud = level > levels.power_of(_OVER_GATE_DB) * activity.gate[frames]
            if span not in tones and any(span.overlaps(other) for other in voices):
                found.append(LoudSound(span, tonal=False, spoken=True))
            elif loud.any():
                found.append(LoudSound(span, tonal=bool(tones) or is_mostly_partials(powers[loud])))
    return found
