"""Seeded sounds that need no recording: music, coloured noise, hum and knocks."""

import numpy as np
from scipy import signal

from prober.audio.sound import DEVICE_RATE_HZ, Array
from prober.config.sounds import Synthetic
from prober.stimulus.noise import band_noise

_SLOPES = {Synthetic.WHITE: 0.0, Synthetic.PINK: 1.0, Synthetic.BROWN: 2.0}
_HUM_HZ = 120.0  # as in Robby's own test of the speech pause
_PENTATONIC = (0, 3, 5, 7, 10, 12, 15)


def _strike(into: Array, at_s: float, sound: Array) -> None:
    start = round(at_s * DEVICE_RATE_HZ)
    into[start : start + len(sound)] += sound[: max(len(into) - start, 0)]


def _decaying(duration_s: float, decay_s: float) -> tuple[Array, Array]:
    time_s = np.arange(round(duration_s * DEVICE_RATE_HZ)) / DEVICE_RATE_HZ
    return time_s, np.minimum(time_s / 0.004, 1) * np.exp(-time_s / decay_s) * (1 - time_s / duration_s)


def _note(pitch_hz: float, duration_s: float) -> Array:
    time_s, envelope = _decaying(duration_s, duration_s / 2)
    return np.asarray(envelope * sum(np.sin(2 * np.pi * n * pitch_hz * time_s) / n**1.5 for n in range(1, 6)))


def _burst(random: np.random.Generator, decay_s: float, pole: float) -> Array:
    _, envelope = _decaying(5 * decay_s, decay_s)
    noise = signal.lfilter([1], [1, -pole], random.standard_normal(len(envelope)))
    return np.asarray(envelope * noise / noise.std())


def _music(samples: Array, random: np.random.Generator) -> None:
    """Melody, bass and drums."""
    beat_s, root_hz = random.uniform(0.22, 0.3), random.uniform(196, 294)
    for beat, at_s in enumerate(np.arange(0, len(samples) / DEVICE_RATE_HZ, beat_s)):
        _strike(samples, at_s, _note(root_hz * 2 ** (random.choice(_PENTATONIC) / 12), 2 * beat_s))
        _strike(samples, at_s, 0.3 * _burst(random, 0.12, 0.0))
        if beat % 4 == 0:
            _strike(samples, at_s, _note(root_hz / 2 * 2 ** (random.choice(_PENTATONIC[:4]) / 12), 4 * beat_s))
        if beat % 4 == 2:
            _strike(samples, at_s, 0.5 * _burst(random, 0.06, 0.9))


def generate(sound: Synthetic, duration_s: float, seed: int) -> Array:
    """48 kHz samples with unit RMS."""
    if sound in _SLOPES:
        return band_noise(duration_s, seed, 60, 7500, _SLOPES[sound])
    samples, random = np.zeros(round(duration_s * DEVICE_RATE_HZ)), np.random.default_rng(seed)
    if sound is Synthetic.MUSIC:
        _music(samples, random)
    elif sound is Synthetic.HUM:
        phase = 2 * np.pi * _HUM_HZ * np.arange(len(samples)) / DEVICE_RATE_HZ
        samples += sum(np.sin(n * phase) / n**2 for n in range(1, 5))
    else:
        for at_s in np.cumsum([0.05, *random.uniform(0.8, 2.6, round(duration_s / 0.8))]):
            _strike(samples, at_s, random.uniform(0.6, 1) * _burst(random, 0.035, 0.97))
    return np.asarray(samples / samples.std(), np.float32)
