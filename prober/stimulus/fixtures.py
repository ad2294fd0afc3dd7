"""The clips and backgrounds of a suite, ready to play. Their samples lie on disk."""

import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from prober.audio import levels
from prober.audio.decoding import read_mono
from prober.audio.scratch_file import DiskBuffer, ScratchFile
from prober.audio.sound import DEVICE_RATE_HZ, RATE_HZ, Sound, Span, faded
from prober.config.sounds import MAX_CLIP_S, pause_s
from prober.config.step import Step
from prober.config.suite import Suite
from prober.errors import AudioError, InputError
from prober.stimulus import corpus, soundscape
from prober.stimulus.corpus import ClipSource
from prober.stimulus.delivery import delivered
from prober.stimulus.soundscape import Soundscape

# Kept around a clip's support, so that soft consonants outside it are still played.
CLIP_MARGIN_S = 0.2
MIN_CLIP_S = 0.1  # shorter than any word: a click, or a file cut off
USUAL_PAUSE_S = 0.25  # between clips of one prompt, as between spoken sentences
_RAMP_FRAMES = 240


@dataclass(frozen=True)
class Fixture:
    """A clip at the device's rate, without its silent lead-in and tail."""

    sound: Sound
    support: Span
    last_pause: Span | None = None  # of a prompt that is joined from several clips

    @classmethod
    def of(cls, whole: Sound, what: object) -> "Fixture":
        span = levels.support_span(whole.at(RATE_HZ))
        if not MIN_CLIP_S <= span.duration_s <= MAX_CLIP_S:
            raise AudioError(
                what, f"holds {span.duration_s:.2f} s of sound. Use a clip of {MIN_CLIP_S:g} to {MAX_CLIP_S:g} s."
            )
        padded = np.pad(whole.at(DEVICE_RATE_HZ), round(2 * CLIP_MARGIN_S * DEVICE_RATE_HZ))
        kept = Span(span.start_s + CLIP_MARGIN_S, span.end_s + 3 * CLIP_MARGIN_S)
        samples = faded(padded[kept.indices(DEVICE_RATE_HZ)], _RAMP_FRAMES)
        return cls(Sound(samples, DEVICE_RATE_HZ), Span(CLIP_MARGIN_S, CLIP_MARGIN_S + span.duration_s))

    @classmethod
    def from_file(cls, path: Path) -> "Fixture":
        return cls.of(read_mono(path), path)


class Clips(Mapping[str, Fixture]):
    def __init__(self, scratch: ScratchFile) -> None:
        self._scratch = scratch
        self._stored: dict[str, tuple[DiskBuffer, Span, Span | None]] = {}

    def add(self, name: str, fixture: Fixture) -> None:
        self._stored[name] = self._scratch.store(fixture.sound.samples), fixture.support, fixture.last_pause

    def duration_s(self, name: str | None) -> float:
        return self._stored[name][1].duration_s if name else 0.0

    def __getitem__(self, name: str) -> Fixture:
        track, support, last_pause = self._stored[name]
        return Fixture(Sound(track.read(0, track.n_frames), DEVICE_RATE_HZ), support, last_pause)

    def __contains__(self, name: object) -> bool:
        return name in self._stored

    def __iter__(self) -> Iterator[str]:
        return iter(self._stored)

    def __len__(self) -> int:
        return len(self._stored)


@dataclass(frozen=True)
class Fixtures:
    entries: dict[str, ClipSource]
    clips: Clips  # by a clip's name, and by a step's `prompt`
    soundscapes: dict[str, Soundscape]
    backgrounds: dict[str, DiskBuffer]  # each a loop; live ones are not here
    recipes: dict[str, str]  # what, beside its files and the seed, makes each background

    @property
    def sha256(self) -> dict[str, str]:
        hashes = {f"clips/{name}": entry.identity for name, entry in self.entries.items()}
        for name, one in self.soundscapes.items():
            files = sorted({event.source.sha256 for event in one.events if event.source.sha256})
            hashes |= {f"backgrounds/{name}/{index}": value for index, value in enumerate(files)}
        return hashes | {f"backgrounds/{name}": recipe for name, recipe in self.recipes.items()}


def seeded(seed: int, name: str) -> np.random.Generator:
    """A generator for one named thing, which does not change when other things are added."""
    return np.random.default_rng([seed, zlib.crc32(name.encode())])


def _clip(name: str, entry: ClipSource) -> Fixture:
    source = entry.source
    whole = read_mono(source.file) if source.file else next(source.sounds())
    return Fixture.of(delivered(whole, source.delivery), source.file or name)


def _prompt(step: Step, clips: Clips) -> Fixture:
    """Its clips at one level, with each pause lying between their supports."""
    samples, end_s, gap_s, last_pause = np.zeros(0, np.float32), CLIP_MARGIN_S, 0.0, None
    for item in step.say:
        if (asked_s := pause_s(item)) is not None:
            gap_s = asked_s
            continue
        part = Fixture.of(delivered(clips[item].sound, step.delivery), item)
        dry = part.sound.at(RATE_HZ)
        start = round((end_s + gap_s - CLIP_MARGIN_S) * DEVICE_RATE_HZ)
        last_pause = Span(end_s, end_s + gap_s) if len(samples) else None
        end_s, gap_s = end_s + gap_s + part.support.duration_s, USUAL_PAUSE_S
        if end_s > MAX_CLIP_S + CLIP_MARGIN_S:
            raise InputError(f"Step '{step.id}': its prompt is longer than {MAX_CLIP_S:g} s. Shorten it.")
        samples = np.pad(samples, (0, start + len(part.sound.samples) - len(samples)))
        samples[start:] += part.sound.samples * levels.amplitude_of(-26 - levels.rms_dbfs(dry[levels.support(dry)]))
    return Fixture(
        Sound(samples, DEVICE_RATE_HZ), levels.support_span(Sound(samples, DEVICE_RATE_HZ).at(RATE_HZ)), last_pause
    )


def load(suite: Suite, entries: dict[str, ClipSource] | None = None) -> Fixtures:
    entries = corpus.gather(suite) if entries is None else entries
    scratch = ScratchFile()
    clips = Clips(scratch)
    for name, entry in entries.items():
        clips.add(name, _clip(name, entry))
    for _, step in suite.steps():
        if step.prompt and step.prompt not in clips:
            clips.add(step.prompt, _prompt(step, clips))
    sources = {name: entry.source for name, entry in entries.items()}
    soundscapes = {
        name: soundscape.compose(background, sources, seeded(suite.seed, name))
        for name, background in suite.backgrounds.items()
        if not background.live
    }
    tracks = {name: soundscape.render(one, scratch) for name, one in soundscapes.items()}
    recipes = {
        name: suite.backgrounds[name].model_dump_json(exclude={"files", "folder"}, exclude_defaults=True)
        for name in tracks
    }
    return Fixtures(entries, clips, soundscapes, tracks, recipes)
