"""How like the subject a sound is, by its short-time spectra, which hold a voice's pitch, timbre and acoustic path.

The method is that of speaker recognition by vector quantisation (Soong and others, 1985), with the subject's own frames
as the codebook: each loud frame of a sound is given its distance to the nearest of them. It says little of sounds under
half a second, and of a voice that shares the subject's pitch and place.
"""

import numpy as np

from prober.audio.sound import Array, Span
from prober.measure.activity import Activity
from prober.measure.spectra import STFT_32MS, smooth_power

_N_BANDS, _BAND_HZ = 64, (90.0, 7000.0)  # on the mel scale, whose lowest bands part a voice's harmonics
_MAX_FRAMES = 120  # of one phrase
_COMPRESSION, _LEAST_SHARE = 0.15, 3e-5  # the exponent on a band's share of a frame's power, and what is added first
# A subject that says one sentence again and again is no nearer to its next sentence than this share of the distance
# between two halves of one.
_LEAST_USUAL_SHARE = 0.7


def _mel_bands() -> Array:
    """(bins, bands) triangles."""
    edges_hz = np.geomspace(_BAND_HZ[0] + 700, _BAND_HZ[1] + 700, _N_BANDS + 2) - 700
    triangles = [np.interp(STFT_32MS.frequencies_hz, edges_hz[band : band + 3], (0, 1, 0)) for band in range(_N_BANDS)]
    return np.stack(triangles, axis=1).astype(np.float32)


_BANDS = _mel_bands()


def band_powers(activity: Activity, span: Span) -> tuple[Array, Array]:
    """The (frames, bands) powers of the loud frames in `span`, and the noise in each band, against their mean power."""
    frames = span.indices(STFT_32MS.per_s)
    noise = (activity.noise[frames] + activity.bystander / 10) @ _BANDS
    powers = (smooth_power(activity.powers[frames], 3, 1) @ _BANDS - 2 * noise).clip(1e-20)
    level = powers.sum(axis=1)
    loud = np.flatnonzero(STFT_32MS.loud_frames(level))
    kept = loud[:: max(-(-len(loud) // _MAX_FRAMES), 2)]
    return powers[kept] / level[kept].mean(), noise[kept].mean(axis=0) / level[kept].mean()


def _shapes(powers: Array, noise: Array) -> Array:
    """Rows of unit length, in which the level no longer counts."""
    masked = powers + noise
    shapes = (masked / masked.sum(axis=1, keepdims=True) + _LEAST_SHARE) ** _COMPRESSION
    shapes -= shapes.mean(axis=1, keepdims=True)
    return np.asarray(shapes / (np.linalg.norm(shapes, axis=1, keepdims=True) + 1e-20))


def _distance(shapes: Array, codebook: Array) -> float:
    """The geometric mean of each row's cosine distance to its nearest."""
    return float(np.exp(np.mean(np.log((1 - (shapes @ codebook.T).max(axis=1)).clip(1e-4)))))


def strangeness(powers: Array, noise: Array, phrases: list[Array]) -> float:
    """A sound's distance to the subject's `phrases`, over their distance to each other. All are `band_powers`.

    The sound's noise is added to the phrases too, so that a soft sound is not strange for what the noise hides of it.
    """
    known = [_shapes(phrase, noise) for phrase in phrases]
    halves = [_distance(one[: len(one) // 2], one[len(one) // 2 :]) for one in known]
    usual = float(np.median(halves))
    if len(known) > 1:
        others = [_distance(one, np.concatenate(known[:at] + known[at + 1 :])) for at, one in enumerate(known)]
        usual = max(float(np.median(others)), _LEAST_USUAL_SHARE * usual)
    return _distance(_shapes(powers, noise), np.concatenate(known)) / usual
