"""The residual echo: what cancelling leaves of our own sound, and how that is told from other sound.

Its power in each cell of `STFT_32MS` is modelled as a sum of three parts of the estimated echo, each times a ratio
that is learnt from the recording for each band: the echo in that cell, its reverberant decay, and its distortion.
"""

import itertools

import numpy as np
from scipy import signal

from prober.audio.levels import SILENCE_POWER
from prober.audio.sound import Array, Span
from prober.measure.spectra import STFT_32MS, power, smooth_power

_N_BINS = len(STFT_32MS.frequencies_hz)
_BAND_EDGES = (0, 10, 20, 40, 80, 160, _N_BINS)  # octaves from 300 Hz
_DECAY_PER_FRAME = 0.85  # a reverberation time of 0.7 s
_MIN_RATIOS = (10 ** (-35 / 10), 10 ** (-45 / 10), 10 ** (-50 / 10))  # a path that was steady will not stay so
_USUAL_RATIOS = (10 ** (-20 / 10), 10 ** (-30 / 10), 10 ** (-35 / 10))  # of real computers
_MAX_RATIO = 10.0  # where the path could hardly be fitted, the estimate is a small part of the true echo
_DOUBLE_TALK = 4.0  # a frame with this much more than the model expects holds other sound, and teaches nothing
_HEADROOM = 1.5  # the model is raised by this, since a mean is exceeded half of the time
_N_UPDATES = 10
_THINNING = 3  # neighbouring cells are alike, so every third in each direction is enough to learn from
_MAX_BURST = 30.0  # on real computers, single moments leave up to 15 dB more than is usual
_SUDDEN_CHANGE = 0.1  # of the echo in a cell: what is left when a real path moves by 1 dB and 15 degrees
_CELL_MARGIN = 5.0  # residual echo rarely exceeds its expected power in a cell by this much

# (3, bins): the factor on each part of the echo.
USUAL_RATIOS: Array = np.repeat(np.array(_USUAL_RATIOS, np.float32)[:, None], _N_BINS, axis=1)


def echo_parts(echo: Array) -> Array:
    """(3, frames, bins) powers, from 16 kHz samples of the estimated echo."""
    # A moving path leaves its traces beside the frequencies and moments that caused them.
    near = smooth_power(power(STFT_32MS.forward(echo)), 5, 5)
    decay = signal.lfilter(*np.array([[1 - _DECAY_PER_FRAME, 0], [1, -_DECAY_PER_FRAME]], np.float32), near, axis=0)
    distortion = smooth_power(near, 1, 31) + near.mean(axis=1, keepdims=True)
    return np.stack([near, decay, distortion], dtype=np.float32)


def expected_powers(parts: Array, ratios: Array) -> Array:
    return np.asarray(np.einsum("ptb,pb->tb", parts, ratios))


def _fit_band(parts: Array, powers: Array, floor: Array, ratios: Array) -> Array:
    """Multiplicative updates for the Itakura-Saito divergence (Févotte, Bertin and Durrieu, 2009)."""
    columns, observed = parts.reshape(len(parts), -1), powers.ravel()
    floors = np.broadcast_to(floor, powers.shape).ravel()
    for _ in range(_N_UPDATES):
        weights = 1 / (floors + ratios.astype(np.float32) @ columns)
        # Clipping keeps a few cells of other sound from outweighing all the rest.
        excess = np.minimum(observed * weights, 2 * _DOUBLE_TALK)
        ratios = ratios * (columns @ (weights * excess)) / (columns @ weights)
        ratios = np.clip(ratios, np.divide(_MIN_RATIOS, _HEADROOM), _MAX_RATIO)
    return ratios


def learn_ratios(parts: Array, residual_powers: Array, floor: Array, surest: Span) -> Array | None:
    """From a residual in `STFT_32MS` powers and its floor. None if our sound was too faint in `surest` to tell.

    `surest` is where we play and the subject is mostly silent. Its quieter half teaches a first model, and all of
    it that this explains then teaches the final one.
    """
    cells = (slice(None, None, _THINNING),) * 2
    parts, powers, floor = parts[:, *cells], smooth_power(residual_powers, 3, 3)[cells], floor[::_THINNING]
    echo = parts[0].sum(axis=1)
    inside = np.zeros(len(echo), bool)
    inside[surest.indices(STFT_32MS.per_s / _THINNING)] = True
    inside &= parts[1].sum(axis=1) + echo > floor.sum()
    loud = inside & (echo >= 0.01 * echo[inside].max(initial=0))
    if not loud.any():
        return None
    left = powers.sum(axis=1) / (echo + floor.sum())
    teaching = loud & (left <= np.median(left[loud]))
    edges = [-(-edge // _THINNING) for edge in _BAND_EDGES]
    bands = [slice(low, high) for low, high in itertools.pairwise(edges)]
    ratios = np.tile(_USUAL_RATIOS, (len(bands), 1))
    for _ in range(2):
        for band, row in zip(bands, ratios, strict=True):
            row[:] = _fit_band(parts[:, teaching, band], powers[teaching, band], floor[band], row)
        expected = floor + expected_powers(parts, np.repeat(ratios.T, np.diff(edges), axis=1))
        excess = np.maximum(np.mean(powers / expected, axis=1), powers.sum(axis=1) / expected.sum(axis=1))
        teaching |= inside & (excess < _DOUBLE_TALK)
    return np.asarray(_HEADROOM * np.repeat(ratios.T, np.diff(_BAND_EDGES), axis=1), np.float32)


def over_residual_echo_db(smoothed: Array, floor: Array, expected: Array, echo: Array) -> Array:
    """For each frame: the power that no residual echo explains, over the most that it does explain.

    All are `STFT_32MS` powers. Cancelling is better at some moments than at others, and what it leaves has the
    spectrum of our own sound. So the expected residual is first raised, in each frame, to what its typical cell shows.
    """
    total = expected.sum(axis=1) + SILENCE_POWER
    weights = np.sqrt(expected) * expected / (expected + floor)
    log_excess = np.sum(weights * np.log(smoothed / (expected + floor)), axis=1) / (weights.sum(axis=1) + 1e-30)
    factor = np.clip(np.exp(log_excess), 1, _MAX_BURST)
    explained = floor + np.maximum(_CELL_MARGIN * factor[:, None] * expected, _SUDDEN_CHANGE * echo)
    unexplained = (smoothed - explained).clip(0).sum(axis=1)
    return np.asarray(10 * np.log10((unexplained + SILENCE_POWER) / (factor * total)))
