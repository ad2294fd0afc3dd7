"""A simulated room behind the same interface as a sound card.

Played sound is resampled to 16 kHz, and goes in blocks of 50 ms through the link, the loudspeakers
and the room's impulse responses. The subject's voice and the room's noise are added. The sum is
resampled to 48 kHz on a clock that drifts, delayed, and clipped at full scale.

Sound in the air is one channel at 16 kHz in pascals, so that an RMS of 1 is 94 dB SPL. That of a
source is its direct sound at 1 m. Left out are all sound over 8 kHz, the microphone's own noise
and frequency response, and the subject's own echo.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import soxr
from scipy import signal

from prober.audio.duplex import CapturedBlock, Duplex
from prober.audio.levels import amplitude_of
from prober.audio.sound import DEVICE_RATE_HZ, RATE_HZ, Array, Frames48k, Samples16k
from prober.config.room import Site
from prober.measure.conditions import Geometry, Wiring
from prober.simulate.acoustics import SOURCES, Convolver, Paths, shoebox
from prober.simulate.changes import Walker, changed
from prober.simulate.delay import DelayLine, Link, LinkDelay
from prober.simulate.loudspeaker import Compressor, Loudspeaker
from prober.simulate.subject import Subject

SENSITIVITY_DBFS = -18.0  # of the microphone at 94 dB SPL, unless the room file names one
LOUDSPEAKER_DB_SPL = 97.0  # direct sound at 1 m, at full scale
_BLOCK = 800
_RESAMPLING_S = 0.2  # what the resamplers and one block hold back at most; part of the round trip
_SUBJECT_NOISE_OFFSET = 7 * RATE_HZ  # the subject hears another part of the looped noise


def pascals_of(db_spl: float) -> float:
    """Returns the RMS pressure of a sound level."""
    return amplitude_of(db_spl - 94)


@dataclass(frozen=True)
class Scene:
    """All that defines a simulated room and the gear in it."""

    paths: Paths
    wiring: Wiring
    sensitivity_dbfs: float = SENSITIVITY_DBFS
    floor_db_spl: float = 32.0
    subject_db_spl: float = 63.0  # direct sound at 1 m
    delay_s: float = 0.1
    drift_ppm: float = 25.0
    # Sound that is neither ours nor the subject's, looped, in pascals at 1 m. Each has its place.
    elsewhere: Samples16k | None = field(default=None, repr=False)  # such as a television
    person: Samples16k | None = field(default=None, repr=False)
    # An ordinary room, and ordinary gear. All of it is off by default.
    warmer_k: float = 0.0  # than the air for which `paths` hold; negative for cooler air
    moved_share: float = 0.0  # of the reflected energy, which moved things send by other paths
    walker_share: float = 0.0  # of the reflected energy, which a walker scatters to the microphone
    compressor: Compressor | None = None  # in each of our loudspeakers
    mute_under_dbfs: float | None = None  # our loudspeakers mute what is fainter
    link: Link | None = None  # between the sound card and our loudspeakers; it adds to `delay_s`


def _through(loudspeakers: list[Loudspeaker], channels: list[Samples16k]) -> list[Samples16k]:
    gain = pascals_of(LOUDSPEAKER_DB_SPL)
    pairs = zip(loudspeakers, channels, strict=True)
    return [loudspeaker(channel) * gain for loudspeaker, channel in pairs]


def _room_noise(db_spl: float, seed: int) -> Samples16k:
    """Returns 31 s of ventilation and traffic, which lie mostly under 300 Hz."""
    white = np.random.default_rng(seed).standard_normal(31 * RATE_HZ)
    rumble = signal.lfilter([1], [1, -0.9], white)
    return np.asarray(rumble / rumble.std() * pascals_of(db_spl), np.float32)


class SimulatedDevice:
    """A `Duplex` in `scene`, with a loudspeaker for the talker and one for the background.

    It runs as fast as it can, and the same `seed` gives the same samples.
    """

    buffer_s = _RESAMPLING_S

    def __init__(self, scene: Scene, subject: Subject | None = None, seed: int = 0) -> None:
        self.names = {"output": "simulated loudspeaker", "input": "simulated microphone"}
        self._scene = scene
        self._subject = subject

        paths = changed(scene.paths, scene.warmer_k, scene.moved_share)
        to_microphone = [paths.to_microphone[source] for source in SOURCES]
        self._to_microphone = Convolver(to_microphone, _BLOCK)
        # The subject cancels its own echo perfectly.
        to_subject = [paths.to_subject[source] for source in SOURCES if source != "subject"]
        self._to_subject = Convolver(to_subject, _BLOCK)
        self._walker: Walker | None = None
        if scene.walker_share:
            self._walker = Walker(to_microphone, scene.walker_share, _BLOCK)
        self._floor = _room_noise(scene.floor_db_spl, seed)
        self._to_be_said = np.zeros(0, np.float32)

        mute_dbfs = scene.mute_under_dbfs
        self._loudspeakers = [Loudspeaker(scene.compressor, mute_dbfs) for _ in range(2)]
        self._plain_loudspeakers = [Loudspeaker(None, mute_dbfs) for _ in range(2)]
        self._link_delay = LinkDelay(scene.link, seed) if scene.link else None
        self._link_lines = [DelayLine(scene.link.longest_s) for _ in range(2)] if scene.link else []

        input_rate_hz = DEVICE_RATE_HZ * (1 + scene.drift_ppm * 1e-6)
        self._down = soxr.ResampleStream(DEVICE_RATE_HZ, RATE_HZ, 2)
        self._up = soxr.ResampleStream(RATE_HZ, input_rate_hz, scene.wiring.n_inputs)
        self._to_play = np.zeros((0, 2), np.float32)
        n_delay = round((scene.delay_s + self.buffer_s) * DEVICE_RATE_HZ)
        self._recorded = np.zeros((n_delay, scene.wiring.n_inputs), np.float32)
        self._n_done = 0

    def say_as_person(self, samples: Samples16k) -> None:
        """Plays `samples`, in pascals at 1 m, once from the place of the scene's `person`."""
        self._to_be_said = samples

    def link_delay_s(self, time_s: float) -> float:
        """Returns the link's true delay, `time_s` after the device was opened."""
        return float(self._link_delay.at(np.array([time_s]))[0]) if self._link_delay else 0.0

    def exchange(self, played: Frames48k) -> CapturedBlock:
        wiring = self._scene.wiring
        # Every loudspeaker but the talker's stands in one place.
        others = sorted({wiring.background, *wiring.others} - {wiring.talker})
        pair = np.column_stack([played[:, wiring.talker], played[:, others].sum(axis=1)])
        narrow = self._down.resample_chunk(pair.astype(np.float32))
        self._to_play = np.concatenate([self._to_play, narrow])
        while len(self._to_play) >= _BLOCK:
            block, self._to_play = self._to_play[:_BLOCK], self._to_play[_BLOCK:]
            wide = self._up.resample_chunk(self._inputs(block))
            self._recorded = np.concatenate([self._recorded, wide])
        heard, self._recorded = self._recorded[: len(played)], self._recorded[len(played) :]
        if n_missing := len(played) - len(heard):
            heard = np.pad(heard, ((0, n_missing), (0, 0)))
        return CapturedBlock(heard.clip(-1, 1))

    def _radiated(self, played: Array, times_s: Array) -> list[Samples16k]:
        """Sends a 16 kHz block of (samples, 2) through the link and both loudspeakers."""
        channels = list(played.T)
        if self._link_delay:
            delays_s = self._link_delay.at(times_s)
            pairs = zip(self._link_lines, channels, strict=True)
            channels = [line(channel, delays_s) for line, channel in pairs]
        return _through(self._loudspeakers, channels)

    def _for_the_subject(self, played: Array, radiated: list[Samples16k]) -> list[Samples16k]:
        """Returns what `_radiated` would without the link and the compressor.

        The subject recognises a clip by its waveform. Unlike a real assistant, it would miss most
        prompts behind a crossover's phase or a wandering rate. So it reacts earlier than its
        script says, by `link_delay_s`.
        """
        if self._scene.link or self._scene.compressor:
            return _through(self._plain_loudspeakers, list(played.T))
        return radiated

    def _others(self, indices: Array) -> list[Samples16k]:
        """Returns the next block from elsewhere, and from the person."""
        elsewhere, person = (
            np.zeros(_BLOCK, np.float32) if loop is None else loop.take(indices, mode="wrap")
            for loop in (self._scene.elsewhere, self._scene.person)
        )
        said, self._to_be_said = self._to_be_said[:_BLOCK], self._to_be_said[_BLOCK:]
        person[: len(said)] += said
        return [elsewhere, person]

    def _inputs(self, played: Array) -> Array:
        """Turns a 16 kHz block of (samples, 2) into one of (samples, inputs), in full scale."""
        scene = self._scene
        indices = np.arange(self._n_done, self._n_done + _BLOCK)
        self._n_done += _BLOCK
        talker, background = self._radiated(played, indices / RATE_HZ)
        others = self._others(indices)
        said = np.zeros(_BLOCK, np.float32)
        if self._subject:
            noise = self._floor.take(indices + _SUBJECT_NOISE_OFFSET, mode="wrap")
            ours = self._for_the_subject(played, [talker, background])
            said = self._subject.respond(self._to_subject([*ours, *others]) + noise)
        sources = [talker, background, said * pascals_of(scene.subject_db_spl), *others]
        air = self._to_microphone(sources) + self._floor.take(indices, mode="wrap")
        if self._walker:
            air += self._walker(sources, indices / RATE_HZ)
        inputs = np.zeros((_BLOCK, scene.wiring.n_inputs), np.float32)
        inputs[:, scene.wiring.microphone] = air * amplitude_of(scene.sensitivity_dbfs)
        if scene.wiring.loopback is not None:
            inputs[:, scene.wiring.loopback] = played[:, 0] / 2
        if scene.wiring.tap is not None:
            inputs[:, scene.wiring.tap] = said / 20
        return inputs

    def close(self) -> None:
        pass


def scene_for(site: Site, paths: Paths | None = None) -> Scene:
    """Returns a quiet or a reflective room, as `site` says, with good gear in it."""
    quiet = (site.room.character or site.name) == "quiet"
    sensitivity_dbfs = site.room.microphone.dbfs_at_94_db_spl
    return Scene(
        paths or shoebox(0.3 if quiet else 0.7, Geometry.of(site)),
        Wiring.of(site),
        SENSITIVITY_DBFS if sensitivity_dbfs is None else sensitivity_dbfs,
        floor_db_spl=30.0 if quiet else 35.0,
    )


def empty_room(site: Site) -> Callable[[], Duplex]:
    """Returns a function that opens a device in the site's room, with no subject in it."""
    return lambda: SimulatedDevice(scene_for(site))
