"""What sounds in a recording besides our own loudspeakers, and which of it is speech."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from prober.audio import levels
from prober.audio.sound import Array, Span
from prober.measure import silero
from prober.measure.own_sound import Separation
from prober.measure.spectra import SPEECH, power, smooth_power

VOICE_BAND = SPEECH.band(150, 7000)
_QUIETEST_DBFS = -100.0  # stands in for the floor of a line that has none
_MASK_MARGIN = 2.5  # a bin is kept in the measure that it exceeds this multiple of the expected noise
_MASK_FLOOR = 0.05
_GATE_OVER_NOISE = 3.0  # in power: neither steady noise nor what subtraction leaves gets over it
_BRIDGE_S = 0.25  # shorter silences are part of a word or phrase
_MIN_SPEECH_S = 0.12  # the shortest word
_SILERO_SURE = 0.7
_SILERO_STILL = 0.35
_SILERO_SLACK_S = 0.1  # Silero decides on 32 ms windows, and up to three of them late


@dataclass(frozen=True)
class Backdrop:
    """What is in the rest of a recording while the subject is silent."""

    leak: Array | float = 0.0  # in each bin, the share of our own sound's power that subtraction leaves
    bystander_dbfs: float | None = None  # speech up to this level is somebody else's


@dataclass(frozen=True)
class Utterance:
    span: Span  # good to about 0.1 s, and with the room's decay
    peak_dbfs: float


@dataclass(frozen=True)
class Activity:
    clean: Array  # the rest of the recording, with noise and leftovers masked
    powers: Array  # of the rest, unmasked, in `SPEECH` frames
    noise: Array  # the part of `powers` that is expected without the subject
    gate: Array  # in each frame, the power under which a sound cannot be noticed
    sounds: list[Span]
    utterances: list[Utterance]


def floor_spectrum(powers: Array) -> Array:
    """The steady noise in `SPEECH` frames, from the quietest moments of each band."""
    # For Gaussian noise, this quantile of this average lies 2 dB under the mean.
    quietest = np.quantile(smooth_power(powers, 15, 5)[::4], 0.1, axis=0) * levels.power_of(2.0)
    return np.asarray(np.maximum(quietest, levels.power_of(_QUIETEST_DBFS) / powers.shape[1]))


def _own_powers(separation: Separation) -> Array:
    own = power(SPEECH.forward(separation.own))
    # Distortion and a wandering path leave their traces beside the frequencies and moments that caused them.
    return np.asarray(smooth_power(own, 5, 5) + 0.01 * own.mean(axis=1, keepdims=True))


def measure_leak(separation: Separation, span: Span) -> Array:
    """Learn from `span`, where we play and the subject is mostly silent, how well subtraction works."""
    frames = span.indices(SPEECH.per_s)
    powers = power(SPEECH.forward(separation.rest))
    own, floor = _own_powers(separation)[frames], floor_spectrum(powers)
    rest = smooth_power(powers, 5, 5)[frames]
    leak = np.zeros(len(floor))
    for low, high in zip(edges := [0, 10, 20, 40, 80, 160], [*edges[1:], len(floor)], strict=True):
        band = slice(low, high)
        loud = own[:, band] >= np.quantile(own[:, band], 0.8)
        ratios = np.maximum(rest[:, band] - floor[band], 0)[loud] / own[:, band][loud]
        leak[band] = 2 * np.quantile(ratios, 0.4)
    return np.asarray(np.clip(leak, 1e-4, 1), np.float32)


def _speech_frames(clean: Array, loudest: float, bystander: float, n_frames: int) -> Array:
    """Silero's opinion for each `SPEECH` frame."""
    # A bystander would lend a voice to every knock, so bury them in noise first.
    hiss = np.random.default_rng(0).standard_normal(len(clean), np.float32) * np.sqrt(bystander / 4)
    probability = silero.speech_probability((clean + hiss) * (0.2 / np.sqrt(loudest)))
    speech = np.zeros(len(probability), bool)
    for start, stop in levels.runs(probability > _SILERO_STILL):
        speech[start:stop] = np.count_nonzero(probability[start:stop] > _SILERO_SURE) >= 2
    return np.asarray(np.repeat(speech, silero.WINDOW // SPEECH.hop)[:n_frames])


def find_activity(separation: Separation, backdrop: Backdrop, from_s: float) -> Activity:
    """Nothing before `from_s` is reported."""
    spectra = SPEECH.forward(separation.rest)
    powers = power(spectra)
    noise = floor_spectrum(powers).astype(np.float32) + backdrop.leak * _own_powers(separation)
    mask = np.clip(1 - _MASK_MARGIN * noise / smooth_power(powers, 3, 3), _MASK_FLOOR, 1)
    mask[:, SPEECH.band(0, 50)] = 0
    clean = SPEECH.inverse(spectra * mask, len(separation.rest))

    level = (powers * mask**2)[:, VOICE_BAND].sum(axis=1)
    level[: round(from_s * SPEECH.per_s)] = 0
    bystander = 0.0 if backdrop.bystander_dbfs is None else levels.power_of(backdrop.bystander_dbfs)
    gate = np.maximum(_GATE_OVER_NOISE * noise[:, VOICE_BAND].sum(axis=1), bystander)
    nearby_peak = ndimage.maximum_filter1d(level, round(2 * SPEECH.per_s))
    loud = level > np.maximum(gate, levels.SUPPORT_FRACTION**2 * nearby_peak)
    if not loud.any():
        return Activity(clean, powers, noise, gate, [], [])

    def spans(frames: Array) -> list[Span]:
        found = levels.runs(frames, round(_BRIDGE_S * SPEECH.per_s))
        return [Span(start / SPEECH.per_s, stop / SPEECH.per_s) for start, stop in found]

    speech = _speech_frames(clean, float(level[loud].max()), bystander, len(level))
    spoken = loud & ndimage.binary_dilation(speech, iterations=round(_SILERO_SLACK_S * SPEECH.per_s))
    utterances = []
    for span in spans(spoken):
        frames = span.indices(SPEECH.per_s)
        if np.count_nonzero((loud & speech)[frames]) >= _MIN_SPEECH_S * SPEECH.per_s:
            utterances.append(Utterance(span, levels.power_db(level[frames].max())))
    return Activity(clean, powers, noise, gate, spans(loud), utterances)
