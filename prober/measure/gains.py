"""The gain that brings each sound to its level at the subject, and the limits that no sound may pass."""

from dataclasses import dataclass

import numpy as np
from scipy import fft

from prober.audio import levels
from prober.audio.sound import DEVICE_RATE_HZ, RATE_HZ, Array, Sound, resample
from prober.config.microphone_file import read_response
from prober.config.room import Room
from prober.errors import InputError, RigError
from prober.measure.acoustics import Weighting, weights
from prober.measure.calibration import Calibration, LevelBasis, LevelReference
from prober.measure.response import LEAD, through
from prober.measure.spectra import power
from prober.outcomes import Reason
from prober.stimulus import noise
from prober.stimulus.fixtures import Fixture

UNCALIBRATED_DBFS = -26.0  # the customary level of speech, with room for its peaks
SPEECH_CREST_DB = 18.0  # how far the peaks of ordinary speech lie over its RMS
BACKGROUND_LEAD_S = 0.6  # the background plays this long before a prompt's file begins
_QUIETEST_MARKER_DBFS = -70.0  # well over the steps of a 16-bit output


def spl_offset_db(room: Room, reference: LevelReference | None) -> float | None:
    """What to add to the microphone's dBFS to get dB SPL, if that is known. A measurement beats the room file."""
    if reference:
        return reference.offset_db
    sensitivity = room.microphone.dbfs_at_94_db_spl
    return None if sensitivity is None else 94 - sensitivity


def microphone_correction(room: Room, frequencies_hz: Array) -> Array:
    """The factor on amplitude that undoes the microphone's own response."""
    if room.microphone.response_file is None:
        return np.ones(len(frequencies_hz))
    return np.asarray(10 ** (-read_response(room.microphone.response_file).at(frequencies_hz) / 20))


def _corrected(response: Array, room: Room) -> Array:
    n_fft = len(response) + RATE_HZ
    correction = microphone_correction(room, fft.rfftfreq(n_fft, 1 / RATE_HZ))
    return np.asarray(fft.irfft(fft.rfft(response, n_fft) * correction, n_fft)[: len(response)])


def check_ceiling(room: Room, what: str, db_spl: float) -> None:
    if db_spl > room.ceiling_db_spl:
        raise InputError(
            f"{what} would reach {db_spl:.1f} dB SPL, above the ceiling of {room.ceiling_db_spl:g}. "
            "Lower its level, raise its snr_db, or raise ceiling_db_spl in the room file on purpose."
        )


@dataclass(frozen=True)
class Mix:
    """The gains of one step."""

    prompt: float = 0.0
    cue: float = 0.0
    background: float = 0.0


class Gains:
    def __init__(self, calibration: Calibration, room: Room) -> None:
        self._calibration, self._room = calibration, room
        self._offset_db = spl_offset_db(room, calibration.level_reference)
        self._paths = {
            channel: _corrected(calibration.response_at_subject(channel), room) for channel in calibration.responses
        }
        self._talker, self._background = calibration.wiring.talker, calibration.wiring.background
        self._loudest_second_dbfs: dict[int, float] = {}

    @property
    def basis(self) -> LevelBasis:
        if self._offset_db is None:
            return "uncalibrated"
        reference = self._calibration.level_reference
        at_subject = self._calibration.geometry.beside == "subject" or (reference and reference.source == "meter")
        return "calibrated" if at_subject else "estimate"

    @property
    def headroom_db(self) -> float:
        """How much louder than the talker's level the loudspeaker can play speech."""
        return levels.PEAK_LIMIT_DBFS - SPEECH_CREST_DB - self.talker_noise_dbfs()

    def db_spl(self, level_dbfs: float) -> float | None:
        return None if self._offset_db is None else level_dbfs + self._offset_db

    def _arriving(self, samples: Array, channel: int) -> Array:
        """48 kHz samples at the subject, in the microphone's units."""
        narrow = resample(samples, DEVICE_RATE_HZ, RATE_HZ)
        # Above 8 kHz the path was not measured. Count that part as if it went through like the rest.
        unmeasured = levels.amplitude_of(levels.rms_dbfs(samples) - levels.rms_dbfs(narrow))
        return through(self._paths[channel], narrow) * unmeasured

    def _noise_path_db(self, samples: Array) -> float:
        return levels.rms_dbfs(self._arriving(samples, self._talker)) - levels.rms_dbfs(samples)

    def talker_noise_dbfs(self) -> float:
        """The output level at which pink noise is as loud as the talker."""
        if self._offset_db is None:
            return UNCALIBRATED_DBFS
        return self._room.talker_db_spl - self._offset_db - self._noise_path_db(noise.period())

    def noise_at_subject_dbfs(self, level_dbfs: float, weighting: Weighting) -> float:
        """What a meter at the subject reads of pink noise, in the microphone's units."""
        arriving = self._arriving(np.tile(noise.period(), 2), self._talker)
        steady = arriving[len(arriving) // 2 - LEAD : -LEAD]
        powers = power(fft.rfft(steady))
        kept = np.sum(powers * weights(fft.rfftfreq(len(steady), 1 / RATE_HZ), weighting)) / powers.sum()
        return level_dbfs + levels.rms_dbfs(steady) + levels.power_db(kept)

    def marker_gain(self) -> float:
        """For a marker as loud as the room's floor. Robby reacts to sounds 8 dB over it."""
        level_dbfs = self._calibration.floor_dbfs - self._noise_path_db(noise.marker(0))
        return levels.amplitude_of(max(level_dbfs, _QUIETEST_MARKER_DBFS))

    def loudest_marker_gain(self) -> float:
        return levels.amplitude_of(min(self.talker_noise_dbfs() - 6, UNCALIBRATED_DBFS))

    def _speech(self, clip: Fixture, db_spl: float) -> tuple[float, float, Array]:
        """A clip's gain, the level in dBFS at which it then arrives, and its support."""
        dry = clip.sound.at(RATE_HZ)
        support = levels.support(dry)
        arriving_dbfs = levels.rms_dbfs(self._arriving(clip.sound.samples, self._talker)[support])
        if self._offset_db is None:
            wide_dbfs = levels.rms_dbfs(clip.sound.samples) - levels.rms_dbfs(dry) + levels.rms_dbfs(dry[support])
            gain_db = UNCALIBRATED_DBFS + db_spl - self._room.talker_db_spl - wide_dbfs
        else:
            gain_db = db_spl - self._offset_db - arriving_dbfs
        return levels.amplitude_of(gain_db), arriving_dbfs + gain_db, support

    def mix(
        self,
        what: str,
        db_spl: float,
        prompt: Fixture | None,
        cue: Fixture | None = None,
        background: tuple[Sound, int, float] | None = None,
    ) -> Mix:
        """`background` is a loop, the frame at which it starts, and the SNR. `what` names the step."""
        check_ceiling(self._room, what, db_spl)
        if prompt:
            prompt_gain, talker_dbfs, support = self._speech(prompt, db_spl)
        else:
            prompt_gain, support = 0.0, np.ones(5 * RATE_HZ, bool)
            noise_dbfs = self.talker_noise_dbfs() + db_spl - self._room.talker_db_spl
            talker_dbfs = noise_dbfs + self._noise_path_db(noise.period())
        cue_gain = self._speech(cue, db_spl)[0] if cue else 0.0
        peaks = {self._talker: 0.0, self._background: 0.0}
        for clip, gain in ((prompt, prompt_gain), (cue, cue_gain)):
            if clip:
                peaks[self._talker] = max(peaks[self._talker], gain * float(np.abs(clip.sound.samples).max()))
        background_gain = 0.0
        if background:
            loop, offset, snr_db = background
            gain_db = talker_dbfs - snr_db - self._under_prompt_dbfs(loop, offset, support)
            loudest_db = self._loudest_second(loop) + gain_db - talker_dbfs
            check_ceiling(self._room, what, db_spl + levels.power_db(1 + levels.power_of(loudest_db)))
            background_gain = levels.amplitude_of(gain_db)
            peaks[self._background] += background_gain * float(np.abs(loop.samples).max())
        if (over_db := levels.amplitude_db(max(peaks.values())) - levels.PEAK_LIMIT_DBFS) > 0:
            finding = f"{what} needs {over_db:.1f} dB more than the output can give without clipping."
            raise RigError(Reason.LOUDSPEAKER_TOO_WEAK, finding)
        return Mix(prompt_gain, cue_gain, background_gain)

    def _under_prompt_dbfs(self, loop: Sound, offset: int, support: Array) -> float:
        n_lead = round(BACKGROUND_LEAD_S * RATE_HZ)
        frames = np.arange((n_lead + len(support)) * DEVICE_RATE_HZ // RATE_HZ)
        arriving = self._arriving(loop.samples.take(offset + frames, mode="wrap"), self._background)
        return levels.rms_dbfs(arriving[n_lead:][support])

    def _loudest_second(self, loop: Sound) -> float:
        if id(loop) not in self._loudest_second_dbfs:
            loudest = levels.moving_power(self._arriving(loop.samples, self._background), 1.0).max()
            self._loudest_second_dbfs[id(loop)] = levels.power_db(loudest)
        return self._loudest_second_dbfs[id(loop)]
