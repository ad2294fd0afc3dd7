"""Dry sounds for planted takes, each drawn from a random generator: voices, and what is no voice.

All are one channel at 16 kHz, with unit RMS over their support.
"""

import numpy as np
from planted_rooms import filtered
from scipy import ndimage, signal

from prober.audio import levels
from prober.audio.sound import DEVICE_RATE_HZ, RATE_HZ, faded, resample
from prober.config.sounds import Synthetic
from prober.stimulus import synthetic


def log_uniform(random, low, high):
    return float(np.exp(random.uniform(np.log(low), np.log(high))))


def _times_s(duration_s):
    return np.arange(round(duration_s * RATE_HZ)) / RATE_HZ


def _unit(samples):
    return np.float32(
        samples / levels.amplitude_of(levels.rms_dbfs(samples[levels.support(samples)]))
    )


def _wandering(random, n_samples, per_s):
    """A smooth random curve with unit deviation, which takes so many new values in a second."""
    values = random.standard_normal(round(n_samples / RATE_HZ * per_s) + 3)
    positions = np.arange(n_samples // 16 + 1) * 16 * per_s / RATE_HZ
    coarse = ndimage.map_coordinates(values, [positions], order=2, mode="nearest")
    return np.interp(np.arange(n_samples) / 16, np.arange(len(coarse)), coarse)


def _with_own_room(random, samples, level_db, decay_s):
    """Recordings bring a little of a room, and sound designers add one."""
    time_s = _times_s(5 * decay_s)
    room = random.standard_normal(len(time_s)) * np.exp(-time_s / decay_s)
    room *= levels.amplitude_of(level_db) / np.linalg.norm(room)
    room[0] += 1
    return signal.oaconvolve(samples, room)


def _whispered(random, speech):
    """Noise under the speech's spectral envelope, without its lowest octaves."""
    powers = np.abs(signal.stft(speech, nperseg=256)[2]) ** 2
    envelope = np.sqrt(ndimage.uniform_filter1d(powers, 5, axis=0).clip(0))
    whisper = signal.istft(envelope * np.exp(2j * np.pi * random.random(envelope.shape)))[1]
    return filtered(whisper, np.array([-30, -28, -20, -8, 0, 3, 3, 3]) * random.uniform(0.5, 1.2))


def _formants(random, source):
    """Resonances in a row, as a vocal tract has them."""
    wide = random.uniform(1, 3)
    for low_hz, high_hz in ((300, 950), (700, 2200), (2300, 3200), (3300, 4500), (4800, 6500)):
        pole = np.exp(
            (2j * random.uniform(low_hz, high_hz) - wide * random.uniform(60, 140))
            * np.pi
            / RATE_HZ
        )
        source = signal.lfilter([abs(1 - pole) ** 2], np.poly([pole, pole.conjugate()]), source)
    return source / source.std()


def _vocalisation(random, pitch_hz):
    """A drawn-out vowel, a laugh, a sigh or a gasp: a glottal source and breath, under formants."""
    time_s = _times_s(log_uniform(random, 0.15, 1.3))
    n_samples = len(time_s)
    semitones = log_uniform(random, 0.3, 3) * _wandering(random, n_samples, random.uniform(1, 5))
    semitones += random.normal(-4, 6) * (time_s - time_s.mean())
    semitones += log_uniform(random, 0.01, 0.3) * _wandering(random, n_samples, 30)  # jitter
    pitches_hz = (pitch_hz * log_uniform(random, 0.7, 2.3) * 2 ** (semitones / 12)).clip(60, 1100)
    phase = 2 * np.pi * np.cumsum(pitches_hz) / RATE_HZ
    slope = random.uniform(0.7, 3)
    harmonics = range(1, int(min(7000 / pitches_hz.max(), 30)) + 1)
    voiced = sum(np.sin(number * phase) / number**slope for number in harmonics)
    breath = np.diff(random.standard_normal(n_samples + 1)) + random.standard_normal(n_samples) / 2
    breath_db = random.uniform(-45, -5) if random.random() < 0.65 else random.uniform(-5, 35)
    glide = time_s / time_s[-1] * random.random()
    breath_gain = 10 ** ((breath_db + random.uniform(0, 20) * glide) / 20)
    vowels = []
    for seed in random.integers(1 << 30, size=2):
        tone, noise = (_formants(np.random.default_rng(seed), one) for one in (voiced, breath))
        vowels.append(tone + breath_gain * noise)
    rising = np.minimum(time_s / log_uniform(random, 0.008, 0.15), 1)
    falling = np.minimum(time_s[::-1] / time_s[-1] / random.uniform(0.1, 1), 1)
    swell_db = random.uniform(0.3, 3) * _wandering(random, n_samples, 7)
    envelope = rising * falling ** random.uniform(0.5, 2) * 10 ** (swell_db / 20)
    if random.random() < 0.25:  # a laugh
        envelope *= (np.sin(2 * np.pi * random.uniform(4, 7) * time_s) + 0.2).clip(0.03)
    return _unit((vowels[0] * (1 - glide) + vowels[1] * glide) * envelope)


class Speaker:
    """One of `voices`, which are lists of sentences, at a pitch and in a colour of its own."""

    def __init__(self, random, voices):
        self._random = random
        self._sentences = voices[random.integers(len(voices))]
        self._speed = log_uniform(random, 0.7, 1.3 if random.random() < 0.7 else 2.1)
        self._colour_db = random.normal(0, 4, 8)
        if random.random() < 0.15:  # a telephone's band
            self._colour_db += np.array([-30, -20, -5, 0, 0, 0, -10, -45])
        self._room = random.integers(1 << 30), random.uniform(-40, -8), random.uniform(0.005, 0.05)

    def _sentence(self):
        random = self._random
        sentence = self._sentences[random.integers(len(self._sentences))]
        if random.random() < 0.3:  # a word or a few
            sentence = faded(sentence[: round(log_uniform(random, 0.3, 1.5) * RATE_HZ)], 800)
        sentence = resample(sentence, RATE_HZ * self._speed * random.uniform(0.9, 1.1), RATE_HZ)
        if random.random() < 0.4:  # a lively melody, by a speed that wanders
            speeds = 2 ** (random.uniform(0, 0.2) * _wandering(random, len(sentence), 3))
            positions = np.cumsum(speeds)
            sentence = ndimage.map_coordinates(sentence, [positions[positions < len(sentence)]])
        stress_db = random.uniform(0, 5) * _wandering(random, len(sentence), 5)
        return _unit(sentence * 10 ** (stress_db / 20))

    def says(self, duration_s, lively=True):
        """Returns sentences for about that long. If `lively`, it may whisper, laugh or sigh."""
        random, pieces = self._random, []
        whispers = lively and random.random() < 0.15
        while sum(map(len, pieces)) < duration_s * RATE_HZ:
            if lively and random.random() < (0.12 if pieces else 0.4):
                gain = levels.amplitude_of(random.uniform(-18, 5))
                pieces.append(gain * _vocalisation(random, 190 * self._speed))
                pieces.append(np.zeros(round(log_uniform(random, 0.02, 1.3) * RATE_HZ)))
            sentence = self._sentence()
            pieces.append(_unit(_whispered(random, sentence)) if whispers else sentence)
            pieces.append(np.zeros(round(log_uniform(random, 0.03, 0.9) * RATE_HZ)))
        seed, level_db, decay_s = self._room
        said = np.concatenate(pieces[:-1])
        said = _with_own_room(np.random.default_rng(seed), said, level_db, decay_s)
        return _unit(filtered(said, self._colour_db + random.normal(0, 2, 8)))


def _notes(random, duration_s):
    """An earcon or a tune: notes or chords of one timbre, struck or held, and sometimes swept."""
    timbres = (
        [1],
        [1, 2],
        [1, 3, 5, 7],
        [1, 2.76, 5.4],
        [1, 4, 9.2],
        np.arange(1, 9),
        np.arange(1, 20),
    )
    ratios = np.array(timbres[random.integers(len(timbres))], float)
    strengths = ratios ** -random.uniform(0.5, 2.5) * random.uniform(0.3, 1, len(ratios))
    root_hz, beat_s = log_uniform(random, 80, 1800), log_uniform(random, 0.05, 0.45)
    decay_s, attack_s = log_uniform(random, 0.015, 2), log_uniform(random, 0.001, 0.08)
    sweep = 0  # in octaves a second
    if len(ratios) == 1 and random.random() < 0.5:
        sweep = random.choice([-1, 1]) * log_uniform(random, 2, 20)
    time_s = _times_s(min(log_uniform(random, 0.7, 6) * beat_s, duration_s))
    envelope = np.minimum(time_s / attack_s, 1) * np.exp(-time_s / decay_s)
    n_voices = random.choice([1, 1, 2, 3, 4])
    samples = np.zeros(round(duration_s * RATE_HZ))
    for at_s in np.arange(0, duration_s * random.uniform(0.3, 1), beat_s):
        for _ in range(n_voices):
            pitches_hz = root_hz * 2 ** (
                random.integers(-5, 13) / 12 + (sweep * time_s).clip(-1, 1)
            )
            phase = 2 * np.pi * np.cumsum(pitches_hz) / RATE_HZ
            audible = ratios * pitches_hz.max() < 7500
            note = strengths[audible] @ np.sin(np.outer(ratios[audible], phase))
            rest = samples[round(at_s * RATE_HZ) :][: len(note)]
            rest += faded(note * envelope, 40)[: len(rest)]
    if random.random() < 0.5:
        samples = _with_own_room(random, samples, random.uniform(-15, 3), random.uniform(0.02, 0.2))
    if random.random() < 0.25:  # a tremolo, or two strings that beat
        samples *= 1 + random.uniform(0.1, 0.7) * np.sin(
            np.arange(len(samples)) * random.uniform(10, 60) / RATE_HZ
        )
    return samples[: round(duration_s * RATE_HZ)]


def _noises(random, duration_s):
    """Knocks, clicks, typing, a fan or a swish."""
    time_s = _times_s(duration_s)
    envelope = signal.windows.tukey(len(time_s), random.uniform(0.02, 1))
    is_struck = random.random() < 0.7
    if is_struck:
        strikes = (random.random(len(time_s)) < log_uniform(random, 0.5, 30) / RATE_HZ) * 1.0
        strikes[20] = 1
        strikes *= 10 ** (random.normal(0, 0.2, len(time_s)))
        pole = np.exp(-1 / RATE_HZ / log_uniform(random, 0.002, 0.08))
        envelope = signal.lfilter([1], [1, -pole], strikes)
    noise = random.standard_normal(len(time_s)) * envelope
    for _ in range(random.integers(4) if is_struck else 0):
        peak = signal.iirpeak(log_uniform(random, 100, 5000), log_uniform(random, 5, 80), RATE_HZ)
        noise += random.uniform(2, 15) * signal.lfilter(*peak, noise)
    return filtered(noise, random.normal(0, 4, 8) + np.linspace(1, -1, 8) * random.normal(4, 10))


def no_voice(random, duration_s):
    """Returns an earcon, music or a noise."""
    draw = random.random()
    if draw < 0.6:
        samples = _notes(random, duration_s)
        if random.random() < 0.45:  # with percussion, or a swish
            samples = _unit(samples) + log_uniform(random, 0.03, 1) * _unit(
                _noises(random, duration_s)
            )
    elif draw < 0.7:
        music = synthetic.generate(Synthetic.MUSIC, duration_s, random.integers(1 << 30))
        samples = resample(music, DEVICE_RATE_HZ * random.uniform(0.6, 1.3), RATE_HZ)
    else:
        samples = _noises(random, duration_s)
    return _unit(filtered(faded(samples, 16), random.normal(0, 3, 8)))
