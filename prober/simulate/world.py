"""A simulated room behind the same interface as a sound card: loudspeakers, air, noise, delay and drift."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import soxr
from scipy import signal

from prober.audio.duplex import CapturedBlock, Duplex
from prober.audio.levels import amplitude_of
from prober.audio.sound import DEVICE_RATE_HZ, RATE_HZ, Array
from prober.config.room import Site
from prober.measure.calibration import Geometry, Wiring
from prober.simulate.acoustics import SOURCES, Convolver, Paths, shoebox
from prober.simulate.changes import Walker, changed
from prober.simulate.delay import DelayLine, Link, LinkDelay
from prober.simulate.loudspeaker import Compressor, Loudspeaker
from prober.simulate.subject import Subject

SENSITIVITY_DBFS = -18.0  # of the simulated microphone at 94 dB SPL, unless the room file names one
LOUDSPEAKER_DB_SPL = 97.0  # direct sound at 1 m, at full scale
_BLOCK = 800
_RESAMPLING_S = 0.2  # what the resamplers and one block hold back at most; part of the round trip


@dataclass(frozen=True)
class Scene:
    paths: Paths
    wiring: Wiring
    sensitivity_dbfs: float = SENSITIVITY_DBFS
    floor_db_spl: float = 32.0
    subject_db_spl: float = 63.0  # direct sound at 1 m
    delay_s: float = 0.1
    drift_ppm: float = 25.0
    # Sound that is neither ours nor the subject's, looped: 16 kHz, at 1 m, where 1.0 is 94 dB SPL.
    elsewhere: Array | None = field(default=None, repr=False)
    # An ordinary room, and ordinary gear. All of it is off by default.
    warmer_k: float = 0.0  # than the air for which `paths` hold; negative for cooler air
    moved_share: float = 0.0  # of the reflected energy, which arrives by other paths since things were moved
    walker_share: float = 0.0  # of the reflected energy, which somebody who walks about scatters to the microphone
    compressor: Compressor | None = None  # in each of our loudspeakers
    mute_under_dbfs: float | None = None  # our loudspeakers mute what is fainter
    link: Link | None = None  # between the sound card and our loudspeakers; it adds to `delay_s`


def _through(loudspeakers: list[Loudspeaker], channels: list[Array]) -> list[Array]:
    gain = amplitude_of(LOUDSPEAKER_DB_SPL - 94)
    return [loudspeaker(channel) * gain for loudspeaker, channel in zip(loudspeakers, channels, strict=True)]


class SimulatedDevice:
    buffer_s = _RESAMPLING_S

    def __init__(self, scene: Scene, subject: Subject | None = None, seed: int = 0) -> None:
        self.names = {"output": "simulated loudspeaker", "input": "simulated microphone"}
        self._scene, self._subject = scene, subject
        self._random = np.random.default_rng(seed)
        paths = changed(scene.paths, scene.warmer_k, scene.moved_share)
        to_microphone = [paths.to_microphone[source] for source in SOURCES]
        self._to_microphone = Convolver(to_microphone, _BLOCK)
        self._walker = Walker(to_microphone, scene.walker_share, _BLOCK) if scene.walker_share else None
        self._loudspeakers = [Loudspeaker(scene.compressor, scene.mute_under_dbfs) for _ in range(2)]
        self._plain_loudspeakers = [Loudspeaker(None, scene.mute_under_dbfs) for _ in range(2)]
        self._link_delay = LinkDelay(scene.link, seed) if scene.link else None
        self._link_lines = [DelayLine(scene.link.longest_s) for _ in range(2)] if scene.link else []
        # The subject cancels its own echo perfectly.
        heard_by_subject = [source for source in SOURCES if source != "subject"]
        self._to_subject = Convolver([paths.to_subject[source] for source in heard_by_subject], _BLOCK)
        self._down = soxr.ResampleStream(DEVICE_RATE_HZ, RATE_HZ, 2)
        self._up = soxr.ResampleStream(RATE_HZ, DEVICE_RATE_HZ * (1 + scene.drift_ppm * 1e-6), scene.wiring.n_inputs)
        self._to_play = np.zeros((0, 2), np.float32)
        n_delay = round((scene.delay_s + self.buffer_s) * DEVICE_RATE_HZ)
        self._recorded = np.zeros((n_delay, scene.wiring.n_inputs), np.float32)
        self._n_done = 0
        self._to_say_elsewhere = np.zeros(0, np.float32)
        # Ventilation and traffic: most of a room's noise lies under 300 Hz.
        rumble = signal.lfilter([1], [1, -0.9], self._random.standard_normal(31 * RATE_HZ))
        self._floor = (rumble / rumble.std() * amplitude_of(scene.floor_db_spl - 94)).astype(np.float32)

    def say_elsewhere(self, samples: Array) -> None:
        """Once, from now on, in the units of the scene's `elsewhere`."""
        self._to_say_elsewhere = samples

    def link_delay_s(self, time_s: float) -> float:
        """The truth: by how much the link held up our sound, `time_s` after the device was opened."""
        return float(self._link_delay.at(np.array([time_s]))[0]) if self._link_delay else 0.0

    def exchange(self, played: Array) -> CapturedBlock:
        wiring = self._scene.wiring
        second = played[:, sorted({wiring.background, *wiring.others} - {wiring.talker})].sum(
            axis=1
        )  # all stand in one place
        narrow = self._down.resample_chunk(np.c_[played[:, wiring.talker], second].astype(np.float32))
        self._to_play = np.r_[self._to_play, narrow]
        while len(self._to_play) >= _BLOCK:
            block, self._to_play = self._to_play[:_BLOCK], self._to_play[_BLOCK:]
            self._recorded = np.r_[self._recorded, self._up.resample_chunk(self._inputs(block))]
        heard, self._recorded = self._recorded[: len(played)], self._recorded[len(played) :]
        return CapturedBlock(np.pad(heard, ((0, len(played) - len(heard)), (0, 0))).clip(-1, 1))

    def _radiated(self, played: Array, times_s: Array) -> list[Array]:
        """A 16 kHz block of (samples, 2) through the link and both loudspeakers, at 1 m, where 1.0 is 94 dB SPL."""
        channels = list(played.T)
        if self._link_delay:
            delays_s = self._link_delay.at(times_s)
            channels = [line(channel, delays_s) for line, channel in zip(self._link_lines, channels, strict=True)]
        return _through(self._loudspeakers, channels)

    def _for_the_subject(self, played: Array, radiated: list[Array]) -> list[Array]:
        """As `_radiated`, without the link and the compressor.

        The subject recognises a clip by its waveform. Unlike a real assistant, it would miss most prompts behind a
        crossover's phase or a wandering rate. So it reacts earlier than its script says, by `link_delay_s`.
        """
        if self._scene.link or self._scene.compressor:
            return _through(self._plain_loudspeakers, list(played.T))
        return radiated

    def _inputs(self, played: Array) -> Array:
        """One block through the air, in units where 1.0 is 94 dB SPL, and into the sound card."""
        scene, here = self._scene, np.arange(self._n_done, self._n_done + _BLOCK)
        self._n_done += _BLOCK
        talker, background = self._radiated(played, here / RATE_HZ)
        silence = np.zeros(_BLOCK, np.float32)
        elsewhere = silence if scene.elsewhere is None else scene.elsewhere.take(here, mode="wrap")
        person, self._to_say_elsewhere = np.split(self._to_say_elsewhere, [_BLOCK])
        elsewhere = elsewhere + np.pad(person, (0, _BLOCK - len(person)))
        said = silence
        if self._subject:
            noise = self._floor.take(here + 7 * RATE_HZ, mode="wrap")
            ours = self._for_the_subject(played, [talker, background])
            said = self._subject.respond(self._to_subject([*ours, elsewhere]) + noise)
        sources = [talker, background, said * amplitude_of(scene.subject_db_spl - 94), elsewhere]
        air = self._to_microphone(sources) + self._floor.take(here, mode="wrap")
        if self._walker:
            air += self._walker(sources, here / RATE_HZ)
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
    quiet = (site.room.character or site.name) == "quiet"
    sensitivity_dbfs = site.room.microphone.dbfs_at_94_db_spl
    return Scene(
        paths or shoebox(0.3 if quiet else 0.7, Geometry.of(site)),
        Wiring.of(site),
        SENSITIVITY_DBFS if sensitivity_dbfs is None else sensitivity_dbfs,
        floor_db_spl=30.0 if quiet else 35.0,
    )


def empty_room(site: Site) -> Callable[[], Duplex]:
    return lambda: SimulatedDevice(scene_for(site))
