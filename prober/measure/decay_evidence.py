"""For each 4 ms around an utterance: how its sound compares with a room that only decays.

The null model is that of Habets, Gannot and Cohen (2009). In each bin, the power of a frame in which nothing fresh
leaves the subject is the reverberation of the frames before it, plus noise. All evidence is in dB, either against that
model or against the level at which the support of the subject's speech ends.
"""

import itertools
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from prober.audio.sound import Array, Span
from prober.measure.activity import Activity
from prober.measure.reverb_model import ReverbModel
from prober.measure.spectra import STFT_16MS, STFT_32MS, power, smooth, smooth_power

_EDGES_HZ = (100, 600, 1500, 3500, 7500)  # voicing, the first formants, the higher ones, and hiss
_BANDS = [STFT_16MS.band(low, high) for low, high in itertools.pairwise(_EDGES_HZ)]
_ALL = slice(_BANDS[0].start, _BANDS[-1].stop)
# The subject may send more or less into the room than our loudspeaker does. In each band, the first of these factors
# on the reverberation is taken that explains the quietest twelfth of the frames, which in speech is pure decay.
_LIVENESS = (0.6, 1.2, 2.5, 5.0)
_DECAY_QUANTILE, _DECAY_DB = 0.08, -1.0
_BEFORE_S, _AFTER_S = 0.8, 0.45  # around an utterance: for the reverberation to build up, and for a soft last sound
_SHORTEST_S = 1.85  # a shorter utterance says too little of the room, and is taken with the speech before it
_TONE_LEAD_S, _TONE_START = 0.08, Span(0.04, 0.2)  # a tone may begin this early, and has its spectrum here
_EXCESS_DB, _LEVEL_DB = (-6, 15), (-15, 30)  # beyond these, more says no more

COLUMNS = (
    *(f"excess over the decay, from {hz} Hz" for hz in _EDGES_HZ[:-1]),
    *(f"level, from {hz} Hz" for hz in _EDGES_HZ[:-1]),
    "excess over the decay",
    "excess over the decay and a bystander",
    "kurtosis",
    "level",
    "level of the fresh sound",
    "level of the reverberation",
    "level of the noise, the residual echo and any tone",
    "level of a bystander",
)


@dataclass(frozen=True)
class DecayEvidence:
    start_s: float  # of the first frame
    columns_db: Array  # (`STFT_16MS` frames, `COLUMNS`)

    def frame(self, time_s: float) -> int:
        return int(np.clip(round((time_s - self.start_s) * STFT_16MS.per_s), 0, len(self.columns_db) - 1))


def _db(ratio: Array, limits_db: tuple[int, int]) -> Array:
    return np.asarray(10 * np.log10(ratio.clip(*10 ** (np.array(limits_db, np.float32) / 10))))


def _mean_excess_db(heard: Array, expected: Array, floor: Array, weights: Array) -> Array:
    """Over the last axis, which is the bins. It shrinks to nothing where few of them carry the voice."""
    weighted_db = weights * _db((heard + floor) / (expected + floor), _EXCESS_DB)
    return np.asarray(weighted_db.sum(axis=-1) / (weights.sum(axis=-1) + 1))


def _kurtosis_db(whitened: Array) -> Array:
    """Over 12 ms, against that of Gaussian noise. Direct sound has the glottal pulses, and reverberation none."""
    squares = STFT_16MS.inverse(whitened, len(whitened) * STFT_16MS.hop) ** 2 + 1e-12
    moments = np.stack([one.reshape(len(whitened), -1).mean(axis=1) for one in (squares, squares**2)], axis=1)
    second, fourth = smooth(moments, 3, 1).T
    return _db(fourth / (3 * second**2), _EXCESS_DB)


def _noise(activity: Activity, window: Span, powers: Array) -> Array:
    """In the frames of `powers`. A tone counts as noise, so that the bins beside its partials decide."""
    first = window.indices(STFT_32MS.per_s).start
    coarse = np.minimum(first + np.arange(len(powers)) * STFT_16MS.hop // STFT_32MS.hop, len(activity.noise) - 1)
    noise = 2 * activity.noise[coarse, ::2]
    for tone in (span.shifted(-window.start_s) for span in activity.tones if span.overlaps(window)):
        frames = Span(tone.start_s - _TONE_LEAD_S, tone.end_s).indices(STFT_16MS.per_s)
        at_start = powers[_TONE_START.shifted(tone.start_s).indices(STFT_16MS.per_s)].max(axis=0, initial=0)
        sounding = Span(tone.start_s + _TONE_START.start_s, tone.end_s).indices(STFT_16MS.per_s)
        noise[frames] += at_start
        noise[sounding] += powers[sounding]
    return np.asarray(noise)


def decay_evidence(activity: Activity, utterance: Span, path: ReverbModel, threshold: float) -> DecayEvidence:
    """`threshold` is the power at which the support of the subject's direct sound ends."""
    utterance = Span(max(min(utterance.start_s, utterance.end_s - _SHORTEST_S), 0), utterance.end_s)
    first = max(round((utterance.start_s - _BEFORE_S) * STFT_32MS.per_s), 0)
    window = Span(first / STFT_32MS.per_s, utterance.end_s + _AFTER_S)
    spectra = STFT_16MS.forward(activity.residual[window.indices()])
    powers = power(spectra)
    noise, bystander = _noise(activity, window, powers), (2 * activity.bystander[::2]).astype(np.float32)
    voice = (powers - noise).clip(0)
    heard = smooth_power(powers, 1, 3)
    floor = noise + bystander / 10 + 1e-4 * powers.max(axis=0)
    around = smooth_power(heard, 5, 3)
    nearby = ndimage.maximum_filter1d(around, 7, axis=0)
    weights = nearby / (nearby + 10 * floor)

    spoken = utterance.shifted(-window.start_s).indices(STFT_16MS.per_s)
    candidates = path.reverberation(smooth(voice, 1, 3), _LIVENESS)
    late, excess_db = np.zeros_like(powers), []
    for band in _BANDS:
        for candidate in candidates:
            late[:, band] = candidate[:, band]
            band_db = _mean_excess_db(heard[:, band], late[:, band] + noise[:, band], floor[:, band], weights[:, band])
            if np.quantile(band_db[spoken], _DECAY_QUANTILE) <= _DECAY_DB:
                break
        excess_db.append(band_db)

    # Half of the path's colour is undone, since the other half may be our loudspeaker's.
    uncoloured = path.magnitude_response.astype(np.float32) ** -0.5
    uncoloured *= (voice[spoken].sum() + 1e-20) / ((voice[spoken] @ uncoloured).sum() + 1e-20)

    def level_db(some_powers: Array, band: slice = _ALL) -> Array:
        return _db(some_powers[..., band] @ uncoloured[band] / threshold, _LEVEL_DB)

    votes = (weights * (STFT_16MS.frequencies_hz.clip(100) / 1000).astype(np.float32) ** -0.5)[:, _ALL]
    columns = [
        *excess_db,
        *(level_db(voice, band) for band in _BANDS),
        *(
            _mean_excess_db(heard[:, _ALL], expected[:, _ALL], floor[:, _ALL], votes)
            for expected in (late + noise, late + noise + bystander)
        ),
        _kurtosis_db(spectra * weights / np.sqrt(around + floor)),
        level_db(voice),
        level_db((heard - 1.5 * (late + noise) - bystander).clip(0)),
        level_db(late),
        level_db(noise),
        np.full(len(powers), level_db(bystander)),
    ]
    return DecayEvidence(window.start_s, np.stack(columns, axis=1).astype(np.float32))
