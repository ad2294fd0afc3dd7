"""Impulse responses for planted takes, at 16 kHz, with the direct sound at `LEAD`."""

import numpy as np
from scipy import fft, signal

from prober.audio import levels
from prober.audio.sound import RATE_HZ
from prober.measure.convolution import LEAD

OCTAVES_HZ = 62.5 * 2 ** np.arange(8)


def filtered(samples, gains_db):
    """Applies one gain for each of `OCTAVES_HZ`, with zero phase."""
    n_fft = fft.next_fast_len(len(samples) + 512)
    hz = fft.rfftfreq(n_fft, 1 / RATE_HZ).clip(1)
    gains = 10 ** (np.interp(np.log2(hz), np.log2(OCTAVES_HZ), gains_db) / 20)
    return fft.irfft(fft.rfft(samples, n_fft) * gains, n_fft)[: len(samples)]


def arriving(samples, response):
    return signal.oaconvolve(samples, response)[LEAD : LEAD + len(samples)]


class StatisticalRoom:
    """Polack's model: a few single reflections, then noise that decays at each band's own rate."""

    def __init__(self, random):
        self._random = random
        middle_s = np.exp(random.uniform(np.log(0.2), np.log(1.0)))
        scatter = np.exp(random.normal(0, 0.12, 4))
        self._reverberations_s = middle_s * np.array([1.15, 1.0, 0.9, 0.7]) * scatter
        self._room_db = random.normal(0, 2, 8) + np.linspace(1, -1, 8) * random.uniform(-1, 7)

    def response(self, direct_to_reverberant_db):
        random = self._random
        time_s = np.arange(round(self._reverberations_s[1] * RATE_HZ)) / RATE_HZ
        # Reflections grow denser with time, and a sparse one is the stronger for it.
        density = np.minimum((time_s / random.uniform(0.02, 0.12)) ** 2 + 0.01, 1)
        pulses = random.standard_normal(len(time_s))
        pulses[random.random(len(time_s)) >= density] = 0
        pulses /= np.sqrt(density)
        # A table, a wall or a window gives a reflection that stands out, and that repeats a cut
        # some time after it.
        delays_s = np.exp(random.uniform(np.log(0.003), np.log(0.13), 6))
        strengths = random.normal(0, random.uniform(3, 14), 6)
        strengths *= np.sqrt(self._reverberations_s[1] / 0.5)
        pulses[(delays_s * RATE_HZ).astype(int)] += strengths
        pulses[time_s <= random.uniform(0.001, 0.008)] = 0
        low_passes = [signal.butter(2, hz, fs=RATE_HZ) for hz in (400, 1500, 4000)]
        low_passed = [signal.lfilter(*low_pass, pulses) for low_pass in low_passes]
        bands = np.diff([np.zeros_like(pulses), *low_passed, pulses], axis=0)
        room = np.sum(bands * 10 ** (-3 * time_s / self._reverberations_s[:, None]), axis=0)
        room = filtered(np.pad(room, (LEAD, 0)), self._room_db + random.normal(0, 1, 8))
        room *= levels.amplitude_of(-direct_to_reverberant_db) / np.linalg.norm(room)
        room[LEAD] += 1
        colour_db = random.normal(0, 2.5, 8)
        colour_db -= random.uniform(0, 10) * np.array([2, 1, 0.2, 0, 0, 0, 0, 0])
        return filtered(room, colour_db)


class MeasuredRoom:
    """Responses of one real room, each with its direct sound at `LEAD`."""

    def __init__(self, random, responses):
        self._random = random
        self._responses = responses

    def response(self, direct_to_reverberant_db):
        measured = self._responses[self._random.integers(len(self._responses))]
        direct = np.where(np.arange(len(measured)) < LEAD + 40, measured, 0)
        room = (measured - direct) / np.linalg.norm(measured - direct)
        room_gain = levels.amplitude_of(-direct_to_reverberant_db)
        return direct / np.linalg.norm(direct) + room * room_gain
