"""Backgrounds. A seed composes one as a list of events, and the same events always render to the same audio."""

import functools
import hashlib
import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from prober.audio import decoding, levels
from prober.audio.scratch_file import BLOCK_FRAMES, DiskBuffer, ScratchFile
from prober.audio.sound import DEVICE_RATE_HZ, RATE_HZ, Array, Sound, resample
from prober.config.sounds import Augmentation, Background, Synthetic
from prober.errors import AudioError, InputError
from prober.files import Stored, sha256
from prober.stimulus.delivery import deliver
from prober.stimulus.synthetic import generate

MIN_LOOP_S = 30.0  # so that short stems do not repeat in step with each other
MAX_LOOP_S = 6 * 3600.0  # takes 4 GB of disk while it plays
_STEM_LUFS = -26.0
_GAP_S = (0.2, 0.5)  # between the items of a programme
_RAMP_FRAMES = 240


class Source(Stored):
    """A file, or a synthetic sound with its seed."""

    file: Path | None = None
    sha256: str | None = None
    sound: Synthetic | None = None
    seed: int = 0
    duration_s: float | None = None
    delivery: Augmentation = Augmentation()

    @classmethod
    def of(cls, path: Path, delivery: Augmentation) -> "Source":
        return cls(file=path, sha256=sha256(path), delivery=delivery)

    def sounds(self) -> Iterator[Sound]:
        if self.file:
            return decoding.blocks(self.file)
        assert self.sound and self.duration_s
        return iter([Sound(generate(self.sound, self.duration_s, self.seed), DEVICE_RATE_HZ)])

    def blocks(self) -> Iterator[Array]:
        return deliver(self.sounds(), self.delivery)


class Event(Stored):
    """The first `n_frames` of a source, from frame `start` of the loop on. Frames are at 48 kHz."""

    source: Source
    start: int
    n_frames: int
    gain_db: float


@dataclass(frozen=True)
class Soundscape:
    n_frames: int
    events: list[Event]


@functools.lru_cache(maxsize=4096)
def _measured(source: Source) -> tuple[int, float]:
    """Its length in frames and its loudness in LUFS."""
    import pyloudnorm

    meter, n_frames, energy = pyloudnorm.Meter(RATE_HZ), 0, 0.0
    for block in source.blocks():
        n_frames += len(block)
        if len(block) > _RAMP_FRAMES and block.std() > 0:
            # At unit RMS, since the meter gates out all below -70 LUFS, and long enough for its window.
            narrow = resample(block / block.std(), DEVICE_RATE_HZ, RATE_HZ)
            lufs = meter.integrated_loudness(np.resize(narrow, max(len(narrow), RATE_HZ)))
            energy += len(block) * float(block.var()) * levels.power_of(lufs)
        if n_frames > MAX_LOOP_S * DEVICE_RATE_HZ:
            break
    if n_frames < 0.1 * DEVICE_RATE_HZ or not energy:
        raise AudioError(source.file, "holds too little sound for a background. Use 0.1 s or more.")
    return n_frames, levels.power_db(energy / n_frames)


def _layer(sources: list[Source], gaps: list[int], start: int, n_loop: int, gain_db: float) -> Iterator[Event]:
    """The sources one after another, again and again, once around the loop."""
    n_done = 0
    for source, gap in itertools.cycle(zip(sources, gaps, strict=True)):
        n_frames, lufs = _measured(source)
        yield Event(
            source=source,
            start=(start + n_done) % n_loop,
            n_frames=min(n_frames, n_loop - n_done),
            gain_db=round(_STEM_LUFS - lufs + gain_db, 2),
        )
        n_done += n_frames + gap
        if n_done >= n_loop:
            return


def compose(background: Background, clips: dict[str, Source], random: np.random.Generator) -> Soundscape:
    """Layers are matched in loudness, and each begins at a random place."""
    how = background.delivery

    def changed(name: str) -> Source:
        pitch = how.pitch_semitones + clips[name].delivery.pitch_semitones
        return clips[name].model_copy(update={"delivery": how.model_copy(update={"pitch_semitones": pitch})})

    stems = [*(Source.of(path, how) for path in background.files), *map(changed, background.clips)]
    layers = [([source], [0], 0.0) for source in stems]
    own_files = decoding.files_in(background.folder) if background.folder else []
    if items := [*map(changed, background.programme), *(Source.of(path, how) for path in own_files)]:
        gaps = (random.uniform(*_GAP_S, len(items)) * DEVICE_RATE_HZ).astype(int).tolist()
        layers.append(([items[index] for index in random.permutation(len(items))], gaps, 0.0))
    lengths = [sum(_measured(source)[0] for source in sources) + sum(gaps) for sources, gaps, _ in layers]
    n_loop = max([round(MIN_LOOP_S * DEVICE_RATE_HZ), *lengths])
    if n_loop > MAX_LOOP_S * DEVICE_RATE_HZ:
        place = background.folder or layers[lengths.index(n_loop)][0][0].file
        raise InputError(f"{place}: longer than {MAX_LOOP_S / 3600:g} hours. Split it over several runs.")
    for sound, gain_db in background.sounds.items():
        source = Source(sound=sound, seed=int(random.integers(2**31)), duration_s=MIN_LOOP_S, delivery=how)
        layers.append(([source], [0], gain_db))
    events = [
        event
        for sources, gaps, gain_db in layers
        for event in _layer(sources, gaps, int(random.integers(n_loop)), n_loop, gain_db)
    ]
    return Soundscape(n_loop, events)


def render(soundscape: Soundscape, scratch: ScratchFile) -> DiskBuffer:
    @functools.lru_cache(maxsize=1)
    def held(source: Source) -> list[Array]:
        return list(source.blocks())

    track = scratch.blank(soundscape.n_frames)
    for event in soundscape.events:
        short, n_done = _measured(event.source)[0] <= 2 * BLOCK_FRAMES, 0
        for whole in held(event.source) if short else event.source.blocks():
            block = whole[: event.n_frames - n_done]
            frames = np.arange(n_done, n_done + len(block))
            ramps = np.minimum(np.minimum(frames, event.n_frames - frames) / _RAMP_FRAMES, 1)
            track.add(event.start + n_done, block * (ramps * levels.amplitude_of(event.gain_db)).astype(np.float32))
            if (n_done := n_done + len(block)) >= event.n_frames:
                break
    return track


def audio_sha256(track: DiskBuffer) -> str:
    digest = hashlib.sha256()
    for block in track.blocks():
        digest.update(block.tobytes())
    return digest.hexdigest()
