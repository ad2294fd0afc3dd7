"""Recognises known clips in sound that came through the air, and says when they ended."""

import numpy as np
from scipy import fft, ndimage, signal

from prober.audio.levels import SILENCE_POWER
from prober.audio.sound import RATE_HZ, Array, Span
from prober.stimulus.fixtures import Fixture

TEMPLATE_S = 1.0
_SHORTEST_TEMPLATE_S = 0.6
_SCORE_AT_1_S = 12.0  # other words in the same voice reach 9, and the right ones 17 in a live room
_LEAST_SCORE = 8.0  # in standard deviations of the correlation; unrelated sound reaches about 5
_LAGS_S = 0.5
_LISTEN_EVERY_S = 0.1
_SETTLE_S = 0.04  # a match this fresh may still grow
_EARLIER_PATH_S = 0.03  # the direct sound may be this much ahead of a stronger reflection
_HOP = 256  # 16 ms, and half a frame
_HANN = signal.get_window("hann", 2 * _HOP).astype(np.float32)
_NEIGHBOURS = (3, 5)  # frames and bins over which a level is taken: 48 ms and 150 Hz
_DEEPEST = 1e-7  # of the loudest frame's power: what lies 70 dB under it is rounding, and stays faint
_BAND_HZ = (150, 7000)  # above a room's rumble, and under the resamplers' edge


def _whitened(samples: Array) -> Array:
    """One 16 kHz channel, with each bin of its short-time spectrum divided by the RMS of its neighbours."""
    halves = np.pad(samples.astype(np.float32), (_HOP, _HOP + -len(samples) % _HOP)).reshape(-1, _HOP)
    spectra = fft.rfft(np.hstack([halves[:-1], halves[1:]]) * _HANN)
    powers = ndimage.uniform_filter(np.abs(spectra) ** 2, _NEIGHBOURS, mode="nearest").clip(SILENCE_POWER)
    frequencies_hz = fft.rfftfreq(2 * _HOP, 1 / RATE_HZ)
    in_band = (frequencies_hz >= _BAND_HZ[0]) & (frequencies_hz <= _BAND_HZ[1])
    frames = fft.irfft(spectra * in_band / np.sqrt(powers + _DEEPEST * powers.mean(axis=1).max())) * _HANN
    overlapped = (frames[:-1, _HOP:] + frames[1:, :_HOP]) / (_HANN[_HOP:] ** 2 + _HANN[:_HOP] ** 2)
    return np.asarray(overlapped.ravel()[: len(samples)])


class ClipDetector:
    """Knows each clip by one second of it that ends `early_s` before the clip does, to have time to react."""

    def __init__(self, clips: dict[str, Fixture], early_s: float) -> None:
        self._templates: dict[str, tuple[Array, float]] = {}
        for name, clip in clips.items():
            support = clip.support
            end_s = min(support.end_s, max(support.end_s - early_s, support.start_s + _SHORTEST_TEMPLATE_S))
            part = Span(max(end_s - TEMPLATE_S, support.start_s), end_s)
            self._templates[name] = _whitened(clip.sound.at(RATE_HZ))[part.indices()], support.end_s - end_s
        self._recent = np.zeros(round((TEMPLATE_S + _LAGS_S) * RATE_HZ), np.float32)
        self._n_heard = 0
        self._next_listen_s = 0.0

    def hear(self, block: Array, expected: list[str]) -> tuple[str, float] | None:
        """One of the `expected` clips, and when its end arrives, in seconds of all that was heard."""
        self._recent = np.r_[self._recent, block][len(block) :]
        self._n_heard += len(block)
        now_s = self._n_heard / RATE_HZ
        if now_s < self._next_listen_s or not expected:
            return None
        self._next_listen_s = now_s + _LISTEN_EVERY_S - 1e-6
        white = _whitened(self._recent)
        score, age_s, name = max((*self._match(white, name), name) for name in expected)
        needed = max(_LEAST_SCORE, _SCORE_AT_1_S * np.sqrt(len(self._templates[name][0]) / RATE_HZ))
        if score < needed or age_s < _SETTLE_S:
            return None
        self._next_listen_s = now_s + _LAGS_S  # until this match has left the window
        return name, now_s - age_s + self._templates[name][1]

    def _match(self, white: Array, name: str) -> tuple[float, float]:
        """The score, and how long ago the template's end arrived."""
        template = self._templates[name][0]
        window = white[-len(template) - round(_LAGS_S * RATE_HZ) :]
        strength = np.abs(signal.fftconvolve(window, template[::-1], "valid"))
        peak = int(strength.argmax())
        if peak < _EARLIER_PATH_S * RATE_HZ:
            return 0.0, 0.0
        start = peak - round(_EARLIER_PATH_S * RATE_HZ)
        first = start + int(np.argmax(strength[start:] >= 0.6 * strength[peak]))
        # Digital silence in the window must not make a chance match look clear.
        chance = max(np.sqrt(np.mean(strength**2)), np.linalg.norm(template) * template.std())
        return float(strength[peak] / chance), (len(strength) - 1 - first) / RATE_HZ
