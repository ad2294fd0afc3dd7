"""Compares a sound with the subject by short-time spectra, which hold pitch, timbre and path.

The method is that of speaker recognition by vector quantisation (Soong and others, 1985), with the
subject's own frames as the codebook: each loud frame of a sound is given its distance to the
nearest of them. It says little of sounds under half a second, and of a voice that shares the
subject's pitch and place.
"""

import math

import numpy as np

from prober.audio.sound import Array, Span
from prober.measure.activity import BYSTANDER_PEAK_OVER_USUAL, Activity
from prober.measure.spectra import STFT_32MS, smooth_power

# The bands are on the mel scale, and the lowest of them part a voice's harmonics.
_N_BANDS = 64
_LOWEST_HZ, _HIGHEST_HZ = 90.0, 7000.0
_MEL_BREAK_HZ = 700  # of the scale's formula, 2595 log10(1 + f / 700)

_SMOOTHING_FRAMES = 3
_OVERSUBTRACTION = 2  # the multiple of the expected noise that is subtracted
_MAX_FRAMES = 120  # that are kept of one phrase
_LEAST_FRAME_STEP = 2  # at most every second frame is kept

_COMPRESSION = 0.15  # the exponent on a band's share of a frame's power
_LEAST_SHARE = 3e-5  # is added to that share first
_LEAST_DISTANCE = 1e-4  # keeps the logarithm finite for a frame that the codebook holds
# A subject that says one sentence again and again is no nearer to its next sentence than this share
# of the distance between two halves of one.
_LEAST_USUAL_SHARE = 0.7


def _mel_bands() -> Array:
    """Returns triangular filters as (bins of `STFT_32MS`, bands)."""
    shifted_hz = np.geomspace(_LOWEST_HZ + _MEL_BREAK_HZ, _HIGHEST_HZ + _MEL_BREAK_HZ, _N_BANDS + 2)
    edges_hz = shifted_hz - _MEL_BREAK_HZ
    triangles = [
        np.interp(STFT_32MS.frequencies_hz, edges_hz[band : band + 3], (0, 1, 0))
        for band in range(_N_BANDS)
    ]
    return np.stack(triangles, axis=1).astype(np.float32)


_BANDS = _mel_bands()


def band_powers(activity: Activity, span: Span) -> tuple[Array, Array]:
    """Returns the mel powers of some loud frames in `span`, and the noise in them.

    The powers are (frames, bands) and the noise is (bands,), both over those frames' mean power.
    """
    frames = span.indices(STFT_32MS.per_s)
    noise = (activity.noise[frames] + activity.bystander / BYSTANDER_PEAK_OVER_USUAL) @ _BANDS
    heard = smooth_power(activity.powers[frames], _SMOOTHING_FRAMES, 1) @ _BANDS
    powers = (heard - _OVERSUBTRACTION * noise).clip(1e-20)
    level = powers.sum(axis=1)
    loud = np.flatnonzero(STFT_32MS.loud_frames(level))
    kept = loud[:: max(math.ceil(len(loud) / _MAX_FRAMES), _LEAST_FRAME_STEP)]
    mean_power = level[kept].mean()
    return powers[kept] / mean_power, noise[kept].mean(axis=0) / mean_power


def _shapes(powers: Array, noise: Array) -> Array:
    """Returns each frame's compressed spectrum at unit length, so that its level does not count."""
    masked = powers + noise
    shapes = (masked / masked.sum(axis=1, keepdims=True) + _LEAST_SHARE) ** _COMPRESSION
    shapes -= shapes.mean(axis=1, keepdims=True)
    return np.asarray(shapes / (np.linalg.norm(shapes, axis=1, keepdims=True) + 1e-20))


def _distance(shapes: Array, codebook: Array) -> float:
    """Returns the geometric mean of each frame's cosine distance to its nearest in `codebook`."""
    distances = 1 - (shapes @ codebook.T).max(axis=1)
    return float(np.exp(np.mean(np.log(distances.clip(_LEAST_DISTANCE)))))


def relative_distance(powers: Array, noise: Array, phrases: list[Array]) -> float:
    """Returns a sound's distance to the subject's `phrases`, over their distance to each other.

    It is about 1 for the subject. All arrays are as `band_powers` gives them. The sound's noise is
    added to the phrases too, so that a soft sound is not distant for what the noise hides of it.
    """
    known = [_shapes(phrase, noise) for phrase in phrases]
    between_halves = [_distance(one[: len(one) // 2], one[len(one) // 2 :]) for one in known]
    usual = float(np.median(between_halves))
    if len(known) > 1:
        between_phrases = [
            _distance(one, np.concatenate(known[:index] + known[index + 1 :]))
            for index, one in enumerate(known)
        ]
        usual = max(float(np.median(between_phrases)), _LEAST_USUAL_SHARE * usual)
    return _distance(_shapes(powers, noise), np.concatenate(known)) / usual
