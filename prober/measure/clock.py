"""Where in the recording our own sound arrives: device delay, clock drift, and lost samples."""

from dataclasses import dataclass

import numpy as np
from scipy import signal

from prober.audio.sound import DEVICE_RATE_HZ, RATE_HZ, Array, Span, resample
from prober.measure.spectra import Frames, power, smooth_power

MAX_DELAY_S = 3.0  # a second of Bluetooth or network, our own buffers, and room to spare
# In standard deviations of the correlation. Unrelated noise and speech reach about 5.
MIN_SCORE = 8.0
# Arrivals further than this from one steady clock mean lost samples. It is 17 cm of air.
MAX_SLIP_S = 0.0005
MAX_DRIFT_PPM = 1000.0  # ten times a cheap crystal's tolerance
_DRIFT_SCATTER_PPM = 20.0  # how far a crystal moves with temperature, for when a take says little
_WHITENING = Frames(512, 256)
_SINC_TAPS = np.arange(-16, 17)


@dataclass(frozen=True)
class Clock:
    """Sound played at `t` reaches the recording at `delay_s + t * (1 + drift)`."""

    delay_s: float
    drift_ppm: float

    def heard_s(self, played_s: float) -> float:
        return self.delay_s + played_s * (1 + self.drift_ppm * 1e-6)

    def counted_from(self, origin_s: float) -> "Clock":
        """The same clock, when both sides count their time from `origin_s`."""
        return Clock(self.heard_s(origin_s) - origin_s, self.drift_ppm)


@dataclass(frozen=True)
class Sighting:
    """A known sound, found in the recording `lag_s` later than expected."""

    time_s: float
    lag_s: float
    score: float

    @property
    def found(self) -> bool:
        return self.score >= MIN_SCORE


def _sinc(offsets: Array) -> Array:
    return np.asarray(np.sinc(offsets) * np.cos(np.pi * offsets / (len(_SINC_TAPS) + 1)) ** 2)


def retime(heard: Array, clock: Clock) -> Array:
    """A 48 kHz recording, moved onto the played signal's time line, at 16 kHz."""
    whole, fraction = divmod(clock.delay_s * DEVICE_RATE_HZ, 1)
    start = int(whole)
    rest = np.pad(heard[max(start, 0) :], (max(-start, 0), 0))
    if len(rest) < len(_SINC_TAPS):
        return np.zeros(0, np.float32)
    shifted = np.convolve(rest, _sinc(_SINC_TAPS + fraction).astype(np.float32), "same")
    return resample(shifted, DEVICE_RATE_HZ * (1 + clock.drift_ppm * 1e-6), RATE_HZ)


def whiten(samples: Array) -> Array:
    """Give every moment and frequency the same weight, so that a loud voice cannot hide a faint marker."""
    spectra = _WHITENING.forward(samples)
    level = smooth_power(power(spectra), 3, 5)
    # Below -70 dB of the loudest there is only rounding, which must not be raised.
    spectra /= np.sqrt(level + 1e-7 * level.mean(axis=1).max())
    spectra[:, (_WHITENING.frequencies_hz < 150) | (_WHITENING.frequencies_hz > 7000)] = 0
    return _WHITENING.inverse(spectra, len(samples))


def _correlation(known: Array, heard: Array, span: Span, lags: Span) -> tuple[Array, int]:
    """The correlation at each lag, and the first lag in samples."""
    piece = span.indices()
    first = round(lags.start_s * RATE_HZ)
    start = piece.start + first
    n_wanted = len(known[piece]) + round(lags.duration_s * RATE_HZ)
    window = np.pad(heard[max(start, 0) : max(start + n_wanted, 0)], (max(-start, 0), 0))
    window = np.pad(window, (0, max(n_wanted - len(window), 0)))
    return signal.fftconvolve(window, known[piece][::-1], "valid"), first


def _spread(correlation: Array) -> float:
    overlapping = correlation[np.abs(correlation) > 1e-5 * np.abs(correlation).max()]
    return float(np.sqrt(np.mean(overlapping**2))) if len(overlapping) else np.inf


def sight(known: Array, heard: Array, span: Span, lags: Span) -> Sighting:
    """Look for `span` of one whitened signal in another, to a hundredth of a sample."""
    middle_s = (span.start_s + span.end_s) / 2
    correlation, first = _correlation(known, heard, span, lags)
    peak = int(np.abs(correlation).argmax())
    around = np.pad(correlation, len(_SINC_TAPS))[peak + len(_SINC_TAPS) + _SINC_TAPS]
    offsets = np.linspace(-1, 1, 201)
    fine = np.abs(_sinc(offsets[:, None] - _SINC_TAPS) @ around)
    lag_s = (first + peak + offsets[fine.argmax()]) / RATE_HZ
    return Sighting(middle_s, float(lag_s), float(fine.max() / _spread(correlation)))


def score_in_place(known: Array, heard: Array, span: Span) -> float:
    """How clearly `span` of one whitened signal is in another, exactly where it belongs."""
    correlation, first = _correlation(known, heard, span, Span(-0.2, 0.2))
    return float(correlation[-first] / _spread(correlation))


@dataclass(frozen=True)
class Fit:
    clock: Clock
    misfit_s: float  # of the sighting that fits worst

    @property
    def slipped(self) -> bool:
        return self.misfit_s > MAX_SLIP_S


def fit(expected: Clock, sightings: list[Sighting]) -> Fit:
    """The steady clock through sightings that were made on `expected`'s time line.

    Where no steady clock fits, samples were lost, and the clock is the one after the loss.
    """
    found = [sighting for sighting in sightings if sighting.found]
    if not found:
        return Fit(expected, 0.0)
    times_s, lags_s, scores = np.array([(s.time_s, s.lag_s, s.score) for s in found]).T
    weights = scores / 1e-4  # a sighting scatters by about 0.1 ms divided by its score
    rows = np.vstack([np.c_[weights, weights * times_s], [0, 1e6 / _DRIFT_SCATTER_PPM]])
    (offset_s, slope), *_ = np.linalg.lstsq(rows, np.r_[weights * lags_s, 0])
    misfit_s = float(np.abs(lags_s - offset_s - slope * times_s).max())
    if abs(slope) * 1e6 > MAX_DRIFT_PPM:
        misfit_s = float(np.ptp(lags_s))
    if misfit_s > MAX_SLIP_S:
        offset_s, slope = lags_s[-1], 0.0
    return Fit(Clock(expected.heard_s(float(offset_s)), expected.drift_ppm + float(slope) * 1e6), misfit_s)
