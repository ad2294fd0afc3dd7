"""Loud sounds that are neither ours nor speech. A tone may be the subject's chime or alarm; a bang may be anything."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from prober.audio import levels
from prober.audio.sound import Span
from prober.measure.activity import Activity
from prober.measure.spectra import STFT_32MS

_OVER_GATE_DB = 12.0  # a signal for people stands out this far, and residual echo does not
_BAND = STFT_32MS.band(300, 7000)  # under it, any thud rings like a tone
_NEIGHBOURS = 21  # bins, 650 Hz: wider than a partial, and narrower than the colour of a noise
_PARTIAL_OVER_NEIGHBOURS = 10.0
_TONAL_SHARE = 0.6  # of the energy, in partials. Beeps and bells have over 0.9, noises under 0.2.


@dataclass(frozen=True)
class LoudSound:
    span: Span
    tonal: bool


def find_loud_sounds(activity: Activity) -> list[LoudSound]:
    found = []
    speech = [utterance.span for utterance in activity.utterances if utterance.sure]
    for span in activity.sounds:
        frames = span.indices(STFT_32MS.per_s)
        powers = (activity.powers[frames] - activity.noise[frames])[:, _BAND].clip(0)
        loud = powers.sum(axis=1) > levels.power_of(_OVER_GATE_DB) * activity.gate[frames]
        if loud.any() and not any(span.overlaps(other) for other in speech):
            spectrum = powers[loud].mean(axis=0)
            partials = spectrum > _PARTIAL_OVER_NEIGHBOURS * ndimage.median_filter(spectrum, _NEIGHBOURS, mode="mirror")
            found.append(LoudSound(span, bool(np.sum(spectrum[partials]) >= _TONAL_SHARE * spectrum.sum())))
    return found
