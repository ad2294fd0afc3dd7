"""Seeded sounds that need no recording: music, coloured noise, hum and knocks."""

import numpy as np
from scipy import signal

from prober.audio.sound import DEVICE_RATE_HZ, Array, Samples48k
from prober.config.sounds import Synthetic
from prober.stimulus.noise import band_noise

_SLOPES = {Synthetic.WHITE: 0.0, Synthetic.PINK: 1.0, Synthetic.BROWN: 2.0}
_HUM_HZ = 120.0  # as in Robby's own test of the speech pause
_PENTATONIC = (0, 3, 5, 7, 10, 12, 15)  # semitones over the root
_ATTACK_S = 0.004


def _mix_in(into: Samples48k, at_s: float, sound: Samples48k) -> None:
    start = round(at_s * DEVICE_RATE_HZ)
    into[start : start + len(sound)] += sound[: max(len(into) - start, 0)]


def _decaying(duration_s: float, decay_s: float) -> tuple[Array, Array]:
    """Returns sample times, and an envelope that rises quickly, decays, and ends at 0."""
    time_s = np.arange(round(duration_s * DEVICE_RATE_HZ)) / DEVICE_RATE_HZ
    attack = np.minimum(time_s / _ATTACK_S, 1)
    return time_s, attack * np.exp(-time_s / decay_s) * (1 - time_s / duration_s)


def _note(pitch_hz: float, duration_s: float) -> Samples48k:
    time_s, envelope = _decaying(duration_s, duration_s / 2)
    harmonics = sum(np.sin(2 * np.pi * n * pitch_hz * time_s) / n**1.5 for n in range(1, 6))
    return np.asarray(envelope * harmonics)


def _burst(random: np.random.Generator, decay_s: float, pole: float) -> Samples48k:
    """Returns decaying noise through a one-pole low-pass: white at a `pole` of 0, dull near 1."""
    _, envelope = _decaying(5 * decay_s, decay_s)
    noise = signal.lfilter([1], [1, -pole], random.standard_normal(len(envelope)))
    return np.asarray(envelope * noise / noise.std())


def _add_music(samples: Samples48k, random: np.random.Generator) -> None:
    """Adds a pentatonic melody, a bass and drums, in bars of four beats."""
    beat_s = random.uniform(0.22, 0.3)
    root_hz = random.uniform(196, 294)
    for beat, at_s in enumerate(np.arange(0, len(samples) / DEVICE_RATE_HZ, beat_s)):
        melody_hz = root_hz * 2 ** (random.choice(_PENTATONIC) / 12)
        _mix_in(samples, at_s, _note(melody_hz, 2 * beat_s))
        _mix_in(samples, at_s, 0.3 * _burst(random, decay_s=0.12, pole=0.0))
        if beat % 4 == 0:
            bass_hz = root_hz / 2 * 2 ** (random.choice(_PENTATONIC[:4]) / 12)
            _mix_in(samples, at_s, _note(bass_hz, 4 * beat_s))
        if beat % 4 == 2:
            _mix_in(samples, at_s, 0.5 * _burst(random, decay_s=0.06, pole=0.9))


def generate(sound: Synthetic, duration_s: float, seed: int) -> Samples48k:
    """Returns that sound with unit RMS. The same seed gives the same samples."""
    if sound in _SLOPES:
        return band_noise(duration_s, seed, low_hz=60, high_hz=7500, slope=_SLOPES[sound])
    samples = np.zeros(round(duration_s * DEVICE_RATE_HZ))
    random = np.random.default_rng(seed)
    if sound is Synthetic.MUSIC:
        _add_music(samples, random)
    elif sound is Synthetic.HUM:
        phase = 2 * np.pi * _HUM_HZ * np.arange(len(samples)) / DEVICE_RATE_HZ
        samples += sum(np.sin(n * phase) / n**2 for n in range(1, 5))
    else:  # knocks
        intervals_s = random.uniform(0.8, 2.6, round(duration_s / 0.8))
        for at_s in np.cumsum([0.05, *intervals_s]):
            strength = random.uniform(0.6, 1)
            _mix_in(samples, at_s, strength * _burst(random, decay_s=0.035, pole=0.97))
    return np.asarray(samples / samples.std(), np.float32)
