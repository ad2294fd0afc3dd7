"""The clips and backgrounds of a suite, loaded and ready to play."""

import zlib
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from prober.audio import levels
from prober.audio.sound import DEVICE_RATE_HZ, RATE_HZ, Sound, Span, faded, read_mono
from prober.config.suite import Suite
from prober.errors import InputError
from prober.files import sha256
from prober.stimulus import voices

# Kept around a clip's support, so that soft consonants outside it are still played.
CLIP_MARGIN_S = 0.2
MIN_CLIP_S = 0.1  # shorter than any word: a click, or a file cut off
MAX_CLIP_S = 120.0
MIN_LOOP_S = 30.0  # so that short stems do not repeat in step with each other
_STEM_LUFS = -26.0
_RAMP_FRAMES = 240


@dataclass(frozen=True)
class Fixture:
    """A clip at the device's rate, without its silent lead-in and tail."""

    sound: Sound
    support: Span

    @classmethod
    def from_file(cls, path: Path) -> "Fixture":
        whole = read_mono(path)
        span = levels.support_span(whole.at(RATE_HZ))
        if not MIN_CLIP_S <= span.duration_s <= MAX_CLIP_S:
            raise InputError(
                f"{path}: holds {span.duration_s:.2f} s of sound. Use a clip of {MIN_CLIP_S:g} to {MAX_CLIP_S:g} s."
            )
        padded = np.pad(whole.at(DEVICE_RATE_HZ), round(2 * CLIP_MARGIN_S * DEVICE_RATE_HZ))
        kept = Span(span.start_s + CLIP_MARGIN_S, span.end_s + 3 * CLIP_MARGIN_S)
        samples = faded(padded[kept.indices(DEVICE_RATE_HZ)], _RAMP_FRAMES)
        return cls(Sound(samples, DEVICE_RATE_HZ), Span(CLIP_MARGIN_S, CLIP_MARGIN_S + span.duration_s))


@dataclass(frozen=True)
class Fixtures:
    clips: dict[str, Fixture]
    backgrounds: dict[str, Sound]  # each a loop
    sha256: dict[str, str]


def seeded(seed: int, name: str) -> np.random.Generator:
    """A generator for one named thing, which does not change when other things are added."""
    return np.random.default_rng([seed, zlib.crc32(name.encode())])


def mix_loop(stems: list[Sound], random: np.random.Generator) -> Sound:
    """Stems matched in loudness, each looped from a random offset, and summed."""
    import pyloudnorm

    n_frames = round(max(MIN_LOOP_S, *(stem.duration_s for stem in stems)) * DEVICE_RATE_HZ)
    meter = pyloudnorm.Meter(DEVICE_RATE_HZ)
    mix = np.zeros(n_frames, np.float32)
    for stem in stems:
        once = faded(stem.at(DEVICE_RATE_HZ), _RAMP_FRAMES)
        # Unit RMS first: the meter gates out all below -70 LUFS.
        looped = np.resize(np.roll(once / once.std(), random.integers(len(once))), n_frames)
        mix += looped * levels.amplitude_of(_STEM_LUFS - meter.integrated_loudness(looped))
    return Sound(faded(mix, _RAMP_FRAMES), DEVICE_RATE_HZ)


def clip_files(suite: Suite) -> dict[str, Path]:
    """Each clip's file, spoken from its text where it has none."""
    files = {name: clip.file for name, clip in suite.clips.items() if clip.file}
    by_voice: dict[str, dict[str, str]] = defaultdict(dict)
    for name, clip in suite.clips.items():
        if clip.text and not clip.file:
            by_voice[clip.voice or voices.default_voice(suite.language)][name] = clip.text
    for voice, texts in by_voice.items():
        spoken = voices.speak(texts.values(), voice)
        files |= {name: spoken[text] for name, text in texts.items()}
    return files


def load(suite: Suite) -> Fixtures:
    files = clip_files(suite)
    hashes = {f"clips/{name}": sha256(path) for name, path in files.items()}
    backgrounds = {}
    for name, background in suite.backgrounds.items():
        stems = [*background.files, *(files[clip] for clip in background.clips)]
        hashes |= {f"backgrounds/{name}/{index}": sha256(path) for index, path in enumerate(stems)}
        backgrounds[name] = mix_loop([read_mono(path) for path in stems], seeded(suite.seed, name))
    return Fixtures({name: Fixture.from_file(path) for name, path in files.items()}, backgrounds, hashes)
