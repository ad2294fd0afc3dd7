"""The gain that brings each sound to its level at the subject, and the limits that no sound may pass."""

from dataclasses import dataclass

import numpy as np
from scipy import fft

from prober.audio import levels
from prober.audio.scratch_file import DiskBuffer
from prober.audio.sound import DEVICE_RATE_HZ, RATE_HZ, Array, resample
from prober.config.microphone_file import read_response
from prober.config.room import Room
from prober.errors import InputError, RigError
from prober.measure.acoustics import Weighting, weights
from prober.measure.calibration import Calibration, LevelBasis, LevelReference
from prober.measure.convolution import LEAD, through
from prober.measure.spectra import power
from prober.outcomes import Reason
from prober.plan.plan import PlannedStep
from prober.stimulus import noise
from prober.stimulus.fixtures import Fixture, Fixtures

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
class LeveledClip:
    """A clip, and its level at the subject."""

    clip: Fixture
    db_spl: float
    channel: int | None = None  # else the talker's


@dataclass(frozen=True)
class LeveledBackground:
    """A background, and its level at the subject: during the prompt's support, or else on the whole."""

    loop: DiskBuffer
    offset: int
    db_spl: float
    under_prompt: bool = True


@dataclass(frozen=True)
class Mix:
    """The gains of one step."""

    prompt: float = 0.0
    cue: float = 0.0
    background: float = 0.0
    headroom_db: float = 0.0  # how much all of them may be raised, under the ceiling and the peak limit


class Gains:
    def __init__(self, calibration: Calibration, room: Room) -> None:
        self._calibration, self._room = calibration, room
        self._offset_db = spl_offset_db(room, calibration.level_reference)
        self._paths = {
            channel: _corrected(calibration.response_at_subject(channel), room) for channel in calibration.responses
        }
        self._talker, self._background = calibration.wiring.talker, calibration.wiring.background
        self._scanned: dict[DiskBuffer, tuple[float, float, float]] = {}

    @property
    def basis(self) -> LevelBasis:
        if self._calibration.gain_varies:
            return "unreliable"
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
            return UNCALIBRATED_DBFS + self._calibration.by_ear_db
        return self._room.talker_db_spl - self._offset_db - self._noise_path_db(noise.period())

    def noise_at_subject_dbfs(self, level_dbfs: float, weighting: Weighting) -> float:
        """What a meter at the subject reads of pink noise, in the microphone's units."""
        arriving = self._arriving(np.tile(noise.period(), 2), self._talker)
        steady = arriving[len(arriving) // 2 - LEAD : -LEAD]
        powers = power(fft.rfft(steady))
        kept = np.sum(powers * weights(fft.rfftfreq(len(steady), 1 / RATE_HZ), weighting)) / powers.sum()
        return level_dbfs + levels.rms_dbfs(steady) + levels.power_db(kept)

    def talker_at_microphone_dbfs(self) -> float:
        """Of a marker's noise that is played as loud as the talker."""
        marker = resample(noise.marker(0), DEVICE_RATE_HZ, RATE_HZ)
        return self.talker_noise_dbfs() + levels.rms_dbfs(through(self._calibration.responses[self._talker], marker))

    def marker_gain(self) -> float:
        """For a marker as loud as the room's floor. Robby reacts to sounds 8 dB over it."""
        level_dbfs = self._calibration.floor_dbfs - self._noise_path_db(noise.marker(0))
        level_dbfs -= self._calibration.faint_gain_db
        return levels.amplitude_of(max(level_dbfs, _QUIETEST_MARKER_DBFS))

    def loudest_marker_gain(self) -> float:
        return levels.amplitude_of(min(self.talker_noise_dbfs() - 6, UNCALIBRATED_DBFS))

    def _speech(self, voiced: LeveledClip) -> tuple[float, float, Array]:
        """A clip's gain, the level in dBFS at which it then arrives, and its support."""
        sound = voiced.clip.sound
        dry = sound.at(RATE_HZ)
        support = levels.support(dry)
        channel = self._talker if voiced.channel is None else voiced.channel
        arriving_dbfs = levels.rms_dbfs(self._arriving(sound.samples, channel)[support])
        if self._offset_db is None:
            # The talker's volume was set by ear, and other loudspeakers are matched to it.
            by_talker_dbfs = levels.rms_dbfs(self._arriving(sound.samples, self._talker)[support])
            wide_dbfs = levels.rms_dbfs(sound.samples) - levels.rms_dbfs(dry) + levels.rms_dbfs(dry[support])
            gain_db = self.talker_noise_dbfs() + voiced.db_spl - self._room.talker_db_spl - wide_dbfs
            gain_db += by_talker_dbfs - arriving_dbfs
        else:
            gain_db = voiced.db_spl - self._offset_db - arriving_dbfs
        return levels.amplitude_of(gain_db), arriving_dbfs + gain_db, support

    def mix(
        self,
        what: str,
        prompt: LeveledClip | None,
        cue: LeveledClip | None = None,
        bed: LeveledBackground | None = None,
    ) -> Mix:
        """`what` names the step."""
        peaks, gains, under = dict.fromkeys(self._paths, 0.0), [], None
        voices_db_spl = [voiced.db_spl for voiced in (prompt, cue) if voiced]
        loudest_db_spl = max(voices_db_spl, default=0)
        check_ceiling(self._room, what, loudest_db_spl)
        for voiced in (prompt, cue):
            gains.append(0.0)
            if voiced:
                gains[-1], arriving_dbfs, support = self._speech(voiced)
                channel = self._talker if voiced.channel is None else voiced.channel
                peaks[channel] = max(peaks[channel], gains[-1] * float(np.abs(voiced.clip.sound.samples).max()))
                under = (arriving_dbfs - voiced.db_spl, support) if voiced is prompt else under
        gains.append(0.0)
        if bed:
            mean_dbfs, loudest_dbfs, peak = self._scan(bed.loop)
            to_dbfs = self.talker_noise_dbfs() + self._noise_path_db(noise.period()) - self._room.talker_db_spl
            if under and bed.under_prompt:
                to_dbfs, mean_dbfs = under[0], self._under_prompt_dbfs(bed, under[1])
            together = levels.power_of(bed.db_spl + loudest_dbfs - mean_dbfs) + levels.power_of(loudest_db_spl)
            loudest_db_spl = levels.power_db(together)
            check_ceiling(self._room, what, loudest_db_spl)
            gains[-1] = levels.amplitude_of(bed.db_spl + to_dbfs - mean_dbfs)
            peaks[self._background] += gains[-1] * peak
        if (over_db := levels.amplitude_db(max(peaks.values())) - levels.PEAK_LIMIT_DBFS) > 0:
            finding = f"{what} needs {over_db:.1f} dB more than the output can give without clipping."
            raise RigError(Reason.LOUDSPEAKER_TOO_WEAK, finding)
        prompt_gain, cue_gain, background_gain = gains
        return Mix(prompt_gain, cue_gain, background_gain, min(-over_db, self._room.ceiling_db_spl - loudest_db_spl))

    def _under_prompt_dbfs(self, bed: LeveledBackground, support: Array) -> float:
        n_lead = round(BACKGROUND_LEAD_S * RATE_HZ)
        samples = bed.loop.read(bed.offset, (n_lead + len(support)) * DEVICE_RATE_HZ // RATE_HZ)
        return levels.rms_dbfs(self._arriving(samples, self._background)[n_lead:][support])

    def _scan(self, loop: DiskBuffer) -> tuple[float, float, float]:
        """The level at which all of it arrives, that of its loudest second, and its peak as played."""
        if loop not in self._scanned:
            energy, loudest, peak, before = 0.0, 0.0, 0.0, loop.read(-DEVICE_RATE_HZ, DEVICE_RATE_HZ)
            for block in loop.blocks():
                arriving = self._arriving(np.r_[before, block], self._background)
                energy += len(block) * float(np.mean(arriving[RATE_HZ - 1 :] ** 2))
                loudest = max(loudest, levels.moving_power(arriving, 1.0).max())
                peak, before = max(peak, float(np.abs(block).max())), block[-DEVICE_RATE_HZ:]
            self._scanned[loop] = levels.power_db(energy / loop.n_frames), levels.power_db(loudest), peak
        return self._scanned[loop]


def step_mix(gains: Gains, fixtures: Fixtures, planned: PlannedStep) -> Mix:
    """The gains of all that a planned step plays."""
    step, prompt, cue, bed = planned.step, None, None, None
    if step.prompt and not step.live:
        prompt = LeveledClip(fixtures.clips[step.prompt], planned.prompt_db_spl, planned.channel)
    if step.cue:
        cue = LeveledClip(fixtures.clips[step.cue], planned.talker_db_spl + step.cue_level_db, planned.cue_channel)
    if loop := fixtures.backgrounds.get(step.background or ""):
        db_spl = step.background_db_spl or planned.prompt_db_spl - (step.snr_db or 0)
        bed = LeveledBackground(loop, planned.background_offset, db_spl, under_prompt=step.snr_db is not None)
    return gains.mix(f"Step '{planned.key}'", prompt, cue, bed)
