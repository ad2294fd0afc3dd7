"""What a loudspeaker does to its sound: it may mute, compress and distort it, and it saturates at full scale."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import signal

from prober.audio.levels import SILENCE_POWER, amplitude_of, power_of
from prober.audio.sound import RATE_HZ, Array

_FRAME = 32  # 2 ms: gains are worked out once a frame, which is shorter than any attack
_FRAME_S = _FRAME / RATE_HZ
_DETECTOR_S = 0.005  # averages over a period of a voice's pitch, so that the gain does not follow the waveform
_MUTE_HOLD_S = 0.3  # an amplifier stays on through the gaps between words
_UNMUTE_S = 0.01  # and comes back with a ramp, so as not to click
_BIAS = 0.2  # of the saturation level: a cone that rests off centre gives even harmonics as well as odd ones
_NO_DC = signal.butter(1, 100, "high", fs=RATE_HZ, output="sos")  # a cone radiates no steady displacement


@dataclass(frozen=True)
class Compressor:
    """Over the threshold, a band's level rises by 1 dB for each `ratio` dB. There is no make-up gain.

    The small driver that it protects distorts what is left.
    """

    threshold_dbfs: float = -42.0  # RMS in each band; a prompt is played some 10 dB over this
    ratio: float = 3.0
    crossovers_hz: tuple[float, ...] = ()  # rising; none for a single band
    attack_s: float = 0.008
    release_s: float = 0.15
    saturation_dbfs: float | None = -24.0  # the driver's peak; a tone at the threshold gets 2 % of harmonics


def _share_per_frame(time_constant_s: float) -> float:
    """How much of the way to its target a one-pole smoother goes in a frame."""
    return 1 - math.exp(-_FRAME_S / time_constant_s)


def _frame_powers(block: Array) -> list[float]:
    return [float(power) for power in np.mean(block.reshape(-1, _FRAME) ** 2, axis=1)]


def _ramped(gains: list[float]) -> Array:
    """A gain for each sample, from the gains at the edges of the frames."""
    edges = np.arange(len(gains)) * _FRAME
    return np.asarray(np.interp(np.arange(edges[-1]), edges, gains))


def _band_sections(crossovers_hz: tuple[float, ...], band: int) -> Array:
    """One band of a fourth-order Linkwitz-Riley crossover, as biquads. The bands sum to an all-pass."""
    sections = [np.array([1.0, 0, 0, 1, 0, 0])]
    for index, crossover_hz in enumerate(crossovers_hz):
        (butterworth,) = signal.butter(2, crossover_hz, "high" if index < band else "low", fs=RATE_HZ, output="sos")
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
        self._power, self._reduction_db = 0.0, 0.0

    def __call__(self, block: Array) -> Array:
        compressor = self._compressor
        # The offset keeps a decaying filter out of the subnormal numbers, which are slow.
        band, self._filter_state = signal.sosfilt(self._sections, block + SILENCE_POWER, zi=self._filter_state)
        detector, attack, release = map(_share_per_frame, (_DETECTOR_S, compressor.attack_s, compressor.release_s))
        gains = [10 ** (-self._reduction_db / 20)]
        for power in _frame_powers(band):
            self._power += detector * (power - self._power)
            over_db = max(10 * math.log10(self._power + SILENCE_POWER) - compressor.threshold_dbfs, 0)
            missing_db = over_db * (1 - 1 / compressor.ratio) - self._reduction_db
            self._reduction_db += missing_db * (attack if missing_db > 0 else release)
            gains.append(10 ** (-self._reduction_db / 20))
        return np.asarray(band * _ramped(gains))


class _Saturation:
    """A biased tanh curve with a gain of 1 for soft sound. Harmonics over 8 kHz fold back into the band."""

    def __init__(self, peak_dbfs: float) -> None:
        self._peak = amplitude_of(peak_dbfs)
        self._filter_state = np.zeros((len(_NO_DC), 2))

    def __call__(self, block: Array) -> Array:
        curved = (np.tanh(block / self._peak + _BIAS) - np.tanh(_BIAS)) * self._peak * np.cosh(_BIAS) ** 2
        added, self._filter_state = signal.sosfilt(_NO_DC, curved - block + SILENCE_POWER, zi=self._filter_state)
        return np.asarray(block + added)


class _Mute:
    """A noise gate with a hold time. It starts closed."""

    def __init__(self, under_dbfs: float) -> None:
        self._least_power = power_of(under_dbfs)
        self._power, self._faint_s, self._gain = 0.0, math.inf, 0.0

    def __call__(self, block: Array) -> Array:
        gains, detector = [self._gain], _share_per_frame(_DETECTOR_S)
        for power in _frame_powers(block):
            self._power += detector * (power - self._power)
            self._faint_s = self._faint_s + _FRAME_S if self._power < self._least_power else 0.0
            step = _FRAME_S / _UNMUTE_S if self._faint_s < _MUTE_HOLD_S else -_FRAME_S / _UNMUTE_S
            self._gain = min(max(self._gain + step, 0.0), 1.0)
            gains.append(self._gain)
        return np.asarray(block * _ramped(gains))


class Loudspeaker:
    """Takes and gives blocks of one 16 kHz channel, in full scale. A block is a whole number of 2 ms frames."""

    def __init__(self, compressor: Compressor | None = None, mute_under_dbfs: float | None = None) -> None:
        self._mute = None if mute_under_dbfs is None else _Mute(mute_under_dbfs)
        self._bands: list[_CompressedBand] = []
        self._saturation: _Saturation | None = None
        if compressor and compressor.saturation_dbfs is not None:
            self._saturation = _Saturation(compressor.saturation_dbfs)
        if compressor:
            self._bands = [_CompressedBand(compressor, band) for band in range(len(compressor.crossovers_hz) + 1)]

    def __call__(self, block: Array) -> Array:
        if self._mute:
            block = self._mute(block)
        if self._bands:
            block = np.sum([band(block) for band in self._bands], axis=0)
        if self._saturation:
            block = self._saturation(block)
        return np.asarray(np.tanh(block), np.float32)
