"""The sounds and the level meter with which a tester checks a rig before it is calibrated."""

from collections.abc import Iterator
from contextlib import closing

import numpy as np

from prober.audio import levels
from prober.audio.sound import DEVICE_RATE_HZ, Samples48k, faded
from prober.calibration.gains import UNCALIBRATED_DBFS
from prober.config.room import Audio
from prober.run.devices import open_device
from prober.run.stream_scheduler import BLOCK, SETTLE_S, WAKE_S, StreamScheduler
from prober.stimulus import noise

SOFT_DBFS = UNCALIBRATED_DBFS - 14  # nothing is known of the volume yet
_NOTES_HZ = (523, 659, 784)
_NOTE_S = 0.4
_NOISE_S = 2.5
_DRAIN_S = 0.5  # beyond the device's buffer, so that closing it cuts nothing off
_BLOCKS_A_READING = 2


def soft_notes() -> Samples48k:
    """Three rising notes, twice, since a loudspeaker that sleeps may swallow the first time."""
    time_s = np.arange(round(_NOTE_S * DEVICE_RATE_HZ)) / DEVICE_RATE_HZ
    notes = [faded(np.sqrt(2) * np.sin(2 * np.pi * hz * time_s), BLOCK) for hz in _NOTES_HZ]
    once = np.pad(np.concatenate(notes), (0, round((WAKE_S - 3 * _NOTE_S) * DEVICE_RATE_HZ)))
    return np.asarray(np.tile(once, 2) * levels.amplitude_of(SOFT_DBFS), np.float32)


def noise_like_speech() -> Samples48k:
    """Noise at the level that speech has on a rig without an absolute level."""
    return noise.marker(0, _NOISE_S) * levels.amplitude_of(UNCALIBRATED_DBFS)


def play(audio: Audio, samples: Samples48k) -> None:
    """Plays on the talker's channel, as a run does."""
    with closing(open_device(audio)) as device:
        scheduler = StreamScheduler(device, audio)
        played = scheduler.play(samples, audio.talker_channel, 1.0)
        scheduler.advance_to(played.end_s + device.buffer_s + _DRAIN_S)


def microphone_peaks_dbfs(audio: Audio, duration_s: float) -> Iterator[float]:
    """Yields the microphone's peak ten times a second. Nothing is played or kept."""
    silence = np.zeros((_BLOCKS_A_READING * BLOCK, audio.n_outputs), np.float32)
    reading_s = len(silence) / DEVICE_RATE_HZ
    with closing(open_device(audio)) as device:
        for index in range(round((SETTLE_S + duration_s) / reading_s)):
            heard = device.exchange(silence).samples[:, audio.microphone_channel]
            if index * reading_s >= SETTLE_S:
                yield levels.power_db(float(np.abs(heard - heard.mean()).max()) ** 2)
