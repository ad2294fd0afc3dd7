"""Composes a background from a seed, as a list of events that always renders to the same audio."""

import functools
import hashlib
import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from prober.audio import decoding, levels
from prober.audio.scratch_file import BLOCK_FRAMES, DiskBuffer, ScratchFile
from prober.audio.sound import DEVICE_RATE_HZ, RATE_HZ, Samples48k, Sound, resample
from prober.config.sounds import Augmentation, Background, Synthetic
from prober.errors import AudioError, InputError
from prober.files import Stored, TypesOnly, sha256
from prober.stimulus.delivery import deliver
from prober.stimulus.synthetic import generate

MIN_LOOP_S = 30.0  # so that short stems do not repeat in step with each other
MAX_LOOP_S = 6 * 3600.0  # takes 4 GB of disk while it plays
_MIN_SOURCE_S = 0.1
_STEM_LUFS = -26.0  # the loudness that every source is brought to
_GAP_S = (0.2, 0.5)  # between the items of a programme
_RAMP_FRAMES = 240  # 5 ms


class Source(Stored):
    """A file, or a synthetic sound with its seed."""

    file: Path | None = None
    sha256: str | None = None
    sound: Synthetic | None = None
    seed: int = 0
    duration_s: float | None = None
    delivery: TypesOnly[Augmentation] = Augmentation()

    @classmethod
    def of(cls, path: Path, delivery: Augmentation) -> "Source":
        return cls(file=path, sha256=sha256(path), delivery=delivery)

    def content(self) -> str:
        """Returns what tells its sound from any other, whatever file holds it."""
        rest = self.model_dump_json(exclude={"file", "sha256"}, exclude_defaults=True)
        return decoding.samples_sha256(self.file) + rest if self.file else rest

    def sounds(self) -> Iterator[Sound]:
        """Yields its audio in mono blocks, at its own rate and without the augmentation."""
        if self.file:
            return decoding.blocks(self.file)
        assert self.sound and self.duration_s
        return iter([Sound(generate(self.sound, self.duration_s, self.seed), DEVICE_RATE_HZ)])

    def blocks(self) -> Iterator[Samples48k]:
        """Yields its audio in blocks, augmented."""
        return deliver(self.sounds(), self.delivery)


class SoundEvent(Stored):
    """The first `n_frames` of a source, from frame `start` of the loop on. Frames are at 48 kHz."""

    source: Source
    start: int
    n_frames: int
    gain_db: float


@dataclass(frozen=True)
class Soundscape:
    """A loop of `n_frames` at 48 kHz. An event that runs past its end goes on at its start."""

    n_frames: int
    events: list[SoundEvent]


class _Measured(NamedTuple):
    n_frames: int
    lufs: float


@functools.lru_cache(maxsize=4096)
def _measured(source: Source) -> _Measured:
    """Measures a source. Its loudness is the mean power of its blocks' integrated loudness."""
    import pyloudnorm

    meter = pyloudnorm.Meter(RATE_HZ)
    n_frames = 0
    energy = 0.0
    for block in source.blocks():
        n_frames += len(block)
        if len(block) > _RAMP_FRAMES and block.std() > 0:
            # The meter gates out all below -70 LUFS, so the block is measured at unit RMS. A short
            # one is repeated, to fill the meter's window.
            narrow = resample(block / block.std(), DEVICE_RATE_HZ, RATE_HZ)
            lufs = meter.integrated_loudness(np.resize(narrow, max(len(narrow), RATE_HZ)))
            energy += len(block) * float(block.var()) * levels.power_of(lufs)
        if n_frames > MAX_LOOP_S * DEVICE_RATE_HZ:
            break
    if n_frames < _MIN_SOURCE_S * DEVICE_RATE_HZ or not energy:
        remedy = f"Use {_MIN_SOURCE_S:g} s or more."
        raise AudioError(source.file, f"holds too little sound for a background. {remedy}")
    return _Measured(n_frames, levels.power_db(energy / n_frames))


@dataclass(frozen=True)
class _Layer:
    """Sources that play one after another, again and again."""

    sources: list[Source]
    gaps: list[int]  # the frames of silence after each source
    gain_db: float = 0.0

    @property
    def n_frames(self) -> int:
        return sum(_measured(source).n_frames for source in self.sources) + sum(self.gaps)

    def events(self, start: int, n_loop: int) -> Iterator[SoundEvent]:
        """Yields the events that go once around a loop of `n_loop` frames, from frame `start`."""
        n_done = 0
        for source, gap in itertools.cycle(zip(self.sources, self.gaps, strict=True)):
            n_frames, lufs = _measured(source)
            yield SoundEvent(
                source=source,
                start=(start + n_done) % n_loop,
                n_frames=min(n_frames, n_loop - n_done),
                gain_db=round(_STEM_LUFS - lufs + self.gain_db, 2),
            )
            n_done += n_frames + gap
            if n_done >= n_loop:
                return


def _recorded_layers(
    background: Background, clips: dict[str, Source], random: np.random.Generator
) -> list[_Layer]:
    """Returns a layer for each file and clip, and one for the programme in a random order."""
    how = background.delivery

    def of_file(path: Path) -> Source:
        return Source.of(path, how)

    def of_clip(name: str) -> Source:
        pitch = how.pitch_semitones + clips[name].delivery.pitch_semitones
        delivery = how.model_copy(update={"pitch_semitones": pitch})
        return clips[name].model_copy(update={"delivery": delivery})

    stems = [*map(of_file, background.files), *map(of_clip, background.clips)]
    layers = [_Layer([source], gaps=[0]) for source in stems]
    own_files = decoding.files_in(background.folder) if background.folder else []
    programme = [*map(of_clip, background.programme), *map(of_file, own_files)]
    if programme:
        gaps = (random.uniform(*_GAP_S, len(programme)) * DEVICE_RATE_HZ).astype(int).tolist()
        shuffled = [programme[index] for index in random.permutation(len(programme))]
        layers.append(_Layer(shuffled, gaps))
    return layers


def compose(
    background: Background, clips: dict[str, Source], random: np.random.Generator
) -> Soundscape:
    """Lays out a loop whose layers are matched in loudness, and each begin at a random place.

    The loop is as long as its longest layer, and at least `MIN_LOOP_S`.

    Raises:
        InputError: If a source holds too little sound, or the loop would be over `MAX_LOOP_S`.
    """
    layers = _recorded_layers(background, clips, random)
    n_loop = max([round(MIN_LOOP_S * DEVICE_RATE_HZ), *(layer.n_frames for layer in layers)])
    if n_loop > MAX_LOOP_S * DEVICE_RATE_HZ:
        longest = max(layers, key=lambda layer: layer.n_frames)
        place = background.folder or longest.sources[0].file
        problem = f"longer than {MAX_LOOP_S / 3600:g} hours."
        raise InputError(f"{place}: {problem} Split it over several runs.")
    for sound, gain_db in background.sounds.items():
        seed = int(random.integers(2**31))
        source = Source(sound=sound, seed=seed, duration_s=MIN_LOOP_S, delivery=background.delivery)
        layers.append(_Layer([source], gaps=[0], gain_db=gain_db))
    events: list[SoundEvent] = []
    for layer in layers:
        events += layer.events(int(random.integers(n_loop)), n_loop)
    return Soundscape(n_loop, events)


def render(soundscape: Soundscape, scratch: ScratchFile) -> DiskBuffer:
    """Mixes the events, each with ramped ends, into one mono loop at 48 kHz in a scratch file."""

    @functools.lru_cache(maxsize=1)
    def in_memory(source: Source) -> list[Samples48k]:
        return list(source.blocks())  # a short source is repeated often, and decoded once

    track = scratch.blank(soundscape.n_frames)
    for event in soundscape.events:
        is_short = _measured(event.source).n_frames <= 2 * BLOCK_FRAMES
        blocks = in_memory(event.source) if is_short else event.source.blocks()
        n_done = 0
        for whole in blocks:
            block = whole[: event.n_frames - n_done]
            frames = np.arange(n_done, n_done + len(block))
            ramps = np.minimum(np.minimum(frames, event.n_frames - frames) / _RAMP_FRAMES, 1)
            gains = (ramps * levels.amplitude_of(event.gain_db)).astype(np.float32)
            track.add(event.start + n_done, block * gains)
            n_done += len(block)
            if n_done >= event.n_frames:
                break
    return track


def audio_sha256(track: DiskBuffer) -> str:
    digest = hashlib.sha256()
    for block in track.blocks():
        digest.update(block.tobytes())
    return digest.hexdigest()
