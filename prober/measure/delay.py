"""How much later a known sound is in a recording than expected.

The method is generalised cross-correlation (Knapp and Carter, 1976), with both signals whitened frame by frame.
"""

from dataclasses import dataclass

import numpy as np
from scipy import fft

from prober.audio.sound import RATE_HZ, Array, Span
from prober.measure.spectra import TIGHT_STFT, power, smooth_power

MAX_DELAY_S = 3.0  # a second of Bluetooth or network, our own buffers, and room to spare
# In standard deviations of the correlation. Unrelated noise and speech reach about 5, and seldom 8.
MIN_SCORE = 8.0
SURE_SCORE = 2 * MIN_SCORE  # no stray peak gets here
SINC_TAPS = np.arange(-16, 17)


@dataclass(frozen=True)
class DelayEstimate:
    """The sound that was played around `time_s` is in the recording `lag_s` later than expected."""

    time_s: float
    lag_s: float
    score: float

    @property
    def found(self) -> bool:
        return self.score >= MIN_SCORE


def windowed_sinc(offsets: Array) -> Array:
    """The weights that interpolate between samples, for offsets in samples."""
    return np.asarray(np.sinc(offsets) * np.cos(np.pi * offsets / (len(SINC_TAPS) + 1)) ** 2)


_FRACTIONS = np.linspace(-1, 1, 201)
_INTERPOLATION = windowed_sinc(_FRACTIONS[:, None] - SINC_TAPS)


def whiten(samples: Array) -> Array:
    """16 kHz samples with the same weight on every moment and frequency, so that no loud voice hides a marker."""
    spectra = TIGHT_STFT.forward(samples)
    level = smooth_power(power(spectra), 3, 5)
    # Below -70 dB of the loudest there is only rounding, which must not be raised.
    spectra /= np.sqrt(level + 1e-7 * level.mean(axis=1).max())
    spectra[:, (TIGHT_STFT.frequencies_hz < 150) | (TIGHT_STFT.frequencies_hz > 7000)] = 0
    return TIGHT_STFT.inverse(spectra, len(samples))


def padded_window(samples: Array, start: int, n_samples: int) -> Array:
    """`n_samples` from `start` on, with zeros where that reaches outside."""
    before = min(max(-start, 0), n_samples)
    inside = samples[max(start, 0) : max(start + n_samples, 0)]
    return np.pad(inside, (before, n_samples - before - len(inside)))


def _correlation(known: Array, heard: Array, span: Span, lags: Span) -> tuple[Array, int]:
    """The correlation at each lag, and the first lag in samples."""
    piece = span.indices()
    first = round(lags.start_s * RATE_HZ)
    window = padded_window(heard, piece.start + first, len(known[piece]) + round(lags.duration_s * RATE_HZ))
    n_fft = fft.next_fast_len(len(window), real=True)  # the lags that would wrap around are not asked for
    correlation = fft.irfft(fft.rfft(window, n_fft) * fft.rfft(known[piece], n_fft).conj(), n_fft)
    return correlation[: len(window) - len(known[piece]) + 1], first


def _spread(correlation: Array) -> float:
    overlapping = correlation[np.abs(correlation) > 1e-5 * np.abs(correlation).max()]
    return float(np.sqrt(np.mean(overlapping**2))) if len(overlapping) else np.inf


def estimate_delay(known: Array, heard: Array, span: Span, lags: Span, signed: bool = False) -> DelayEstimate:
    """Look for `span` of one whitened 16 kHz signal in another, to a hundredth of a sample.

    `signed` is for a predicted echo, whose polarity is known. Under a loud voice only a narrow band may be left of it,
    and then the correlation's troughs are as deep as its peak is high.
    """
    strength = np.positive if signed else np.abs
    # Under a drifting clock, the lag is that of the moment around which the sound's energy lies.
    energy = known[span.indices()].astype(np.float64) ** 2
    centre = span.indices().start + energy @ np.arange(len(energy)) / max(energy.sum(), 1e-30)
    correlation, first = _correlation(known, heard, span, lags)
    peak = int(strength(correlation).argmax())
    around = np.pad(correlation, len(SINC_TAPS))[peak + len(SINC_TAPS) + SINC_TAPS]
    fine = strength(_INTERPOLATION @ around)
    lag_s = (first + peak + _FRACTIONS[fine.argmax()]) / RATE_HZ
    return DelayEstimate(float(centre / RATE_HZ), float(lag_s), float(fine.max() / _spread(correlation)))


def score_in_place(known: Array, heard: Array, span: Span) -> float:
    """How clearly `span` of one whitened signal is in another, within a sample of where it belongs."""
    correlation, first = _correlation(known, heard, span, Span(-0.2, 0.2))
    return float(correlation[-first - 1 : -first + 2].max() / _spread(correlation))


def moment_of_jump_s(known: Array, heard: Array, before: DelayEstimate, after: DelayEstimate) -> float:
    """When, between two estimates, the lag changed: where the first has fitted best, summed from the start."""
    between = Span(before.time_s, after.time_s).indices()
    piece = known[between]
    at_first, at_second = (
        padded_window(heard, between.start + round(estimate.lag_s * RATE_HZ), len(piece))
        for estimate in (before, after)
    )
    advantage = np.cumsum(np.r_[0, piece * (at_first - at_second)])
    return before.time_s + int(advantage.argmax()) / RATE_HZ
