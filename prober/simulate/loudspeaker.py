"""What a loudspeaker does to its sound.

In this order: an optional noise gate, an optional multiband compressor with a driver that
distorts, and a tanh curve that saturates at full scale. It leaves out a real loudspeaker's
frequency response, its directivity and the rattle of its cabinet. Sound is one channel at 16 kHz,
with full scale at 1.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy import signal

from prober.audio.levels import SILENCE_POWER, amplitude_of, power_of
from prober.audio.sound import RATE_HZ, Array, Samples16k

_FRAME = 32  # 2 ms: gains are worked out once a frame, which is shorter than any attack
_FRAME_S = _FRAME / RATE_HZ
# The level detector averages over a period of a voice's pitch, so as not to follow the waveform.
_DETECTOR_S = 0.005
_MUTE_HOLD_S = 0.3  # an amplifier stays on through the gaps between words
_UNMUTE_S = 0.01  # and comes back with a ramp, so as not to click
# A cone that rests off centre, by this share of the saturation level, gives even harmonics too.
_BIAS = 0.2
# A cone radiates no steady displacement.
_NO_DC = signal.butter(1, 100, "high", fs=RATE_HZ, output="sos")


@dataclass(frozen=True)
class Compressor:
    """The settings of a compressor, and of the small driver that it protects.

    Over the threshold, a band's level rises by 1 dB for each `ratio` dB. There is no make-up gain.
    The driver distorts what is left.
    """

    threshold_dbfs: float = -42.0  # RMS in each band; a prompt is played some 10 dB over this
    ratio: float = 3.0
    crossovers_hz: tuple[float, ...] = ()  # rising; none for a single band
    attack_s: float = 0.008
    release_s: float = 0.15
    # The driver's peak. A tone at the threshold gets 2 % of harmonics.
    saturation_dbfs: float | None = -24.0


def _share_per_frame(time_constant_s: float) -> float:
    """Returns how much of the way to its target a one-pole smoother goes in a frame."""
    return 1 - math.exp(-_FRAME_S / time_constant_s)


def _frame_powers(block: Array) -> list[float]:
    return [float(power) for power in np.mean(block.reshape(-1, _FRAME) ** 2, axis=1)]


def _ramped(gains: list[float]) -> Array:
    """Interpolates a gain for each sample from the gains at the edges of the frames."""
    edges = np.arange(len(gains)) * _FRAME
    return np.asarray(np.interp(np.arange(edges[-1]), edges, gains))


def _band_sections(crossovers_hz: tuple[float, ...], band: int) -> Array:
    """Returns the biquads of one band of a fourth-order Linkwitz-Riley crossover.

    The bands sum to an all-pass.
    """
    sections = [np.array([1.0, 0, 0, 1, 0, 0])]
    for index, crossover_hz in enumerate(crossovers_hz):
        side = "high" if index < band else "low"
        (butterworth,) = signal.butter(2, crossover_hz, side, fs=RATE_HZ, output="sos")
        if index <= band:
            sections += [butterworth, butterworth]
        else:  # an all-pass with the phase that this crossover gives the higher bands
            poles = butterworth[3:]
            sections.append(np.r_[poles[::-1], poles])
    return np.array(sections)


class _CompressedBand:
    """A feed-forward compressor with an RMS detector, whose gain is smoothed in dB."""

    def __init__(self, compressor: Compressor, band: int) -> None:
        self._compressor = compressor
        self._sections = _band_sections(compressor.crossovers_hz, band)
        self._filter_state = np.zeros((len(self._sections), 2))
        self._power = 0.0
        self._reduction_db = 0.0

    def __call__(self, block: Array) -> Array:
        compressor = self._compressor
        # The offset keeps a decaying filter out of the subnormal numbers, which are slow.
        offset = block + SILENCE_POWER
        band, self._filter_state = signal.sosfilt(self._sections, offset, zi=self._filter_state)
        detector = _share_per_frame(_DETECTOR_S)
        attack = _share_per_frame(compressor.attack_s)
        release = _share_per_frame(compressor.release_s)
        gains = [10 ** (-self._reduction_db / 20)]
        for power in _frame_powers(band):
            self._power += detector * (power - self._power)
            level_dbfs = 10 * math.log10(self._power + SILENCE_POWER)
            over_db = max(level_dbfs - compressor.threshold_dbfs, 0)
            missing_db = over_db * (1 - 1 / compressor.ratio) - self._reduction_db
            self._reduction_db += missing_db * (attack if missing_db > 0 else release)
            gains.append(10 ** (-self._reduction_db / 20))
        return np.asarray(band * _ramped(gains))


class _Saturation:
    """A biased tanh curve with a gain of 1 for soft sound. Harmonics over 8 kHz are aliased."""

    def __init__(self, peak_dbfs: float) -> None:
        self._peak = amplitude_of(peak_dbfs)
        self._filter_state = np.zeros((len(_NO_DC), 2))

    def __call__(self, block: Array) -> Array:
        biased = np.tanh(block / self._peak + _BIAS) - np.tanh(_BIAS)
        curved = biased * self._peak * np.cosh(_BIAS) ** 2
        distortion = curved - block + SILENCE_POWER
        added, self._filter_state = signal.sosfilt(_NO_DC, distortion, zi=self._filter_state)
        return np.asarray(block + added)


class _Mute:
    """A noise gate with a hold time. It starts closed."""

    def __init__(self, under_dbfs: float) -> None:
        self._least_power = power_of(under_dbfs)
        self._power = 0.0
        self._faint_s = math.inf  # how long the level has been under the threshold
        self._gain = 0.0

    def __call__(self, block: Array) -> Array:
        detector = _share_per_frame(_DETECTOR_S)
        gains = [self._gain]
        for power in _frame_powers(block):
            self._power += detector * (power - self._power)
            self._faint_s = self._faint_s + _FRAME_S if self._power < self._least_power else 0.0
            step = _FRAME_S / _UNMUTE_S if self._faint_s < _MUTE_HOLD_S else -_FRAME_S / _UNMUTE_S
            self._gain = min(max(self._gain + step, 0.0), 1.0)
            gains.append(self._gain)
        return np.asarray(block * _ramped(gains))


class Loudspeaker:
    """One loudspeaker, which takes a stream in blocks of a whole number of 2 ms frames."""

    def __init__(
        self, compressor: Compressor | None = None, mute_under_dbfs: float | None = None
    ) -> None:
        self._mute = None if mute_under_dbfs is None else _Mute(mute_under_dbfs)
        self._bands: list[_CompressedBand] = []
        self._saturation: _Saturation | None = None
        if compressor:
            n_bands = len(compressor.crossovers_hz) + 1
            self._bands = [_CompressedBand(compressor, band) for band in range(n_bands)]
            if compressor.saturation_dbfs is not None:
                self._saturation = _Saturation(compressor.saturation_dbfs)

    def __call__(self, block: Samples16k) -> Samples16k:
        if self._mute:
            block = self._mute(block)
        if self._bands:
            block = np.sum([band(block) for band in self._bands], axis=0)
        if self._saturation:
            block = self._saturation(block)
        return np.asarray(np.tanh(block), np.float32)
