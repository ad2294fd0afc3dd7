"""A calibration: how one rig sounded in one room. It is stored as JSON, responses included."""

import base64
from datetime import datetime
from functools import cached_property
from typing import Literal

import numpy as np

from prober.audio.sound import RATE_HZ, Array
from prober.config.room import SOUND_M_PER_S, Site
from prober.files import Stored
from prober.measure import impulse_response as responses
from prober.measure.acoustics import Acoustics
from prober.measure.reverb_model import ReverbModel

MAX_STEADY_GAIN_SPAN_DB = 1.5  # a linear path holds its gain to a few tenths

LevelBasis = Literal["calibrated", "estimate", "uncalibrated", "unreliable"]


class Geometry(Stored):
    distance_m: float
    beside: Literal["subject", "loudspeaker"]
    gap_m: float

    @classmethod
    def of(cls, site: Site) -> "Geometry":
        microphone = site.room.microphone
        return cls(distance_m=site.distance_m, beside=microphone.beside, gap_m=microphone.gap)

    @property
    def loudspeaker_to_microphone_m(self) -> float:
        return self.distance_m if self.beside == "subject" else self.gap_m

    @property
    def subject_to_microphone_m(self) -> float:
        return self.gap_m if self.beside == "subject" else self.distance_m

    @property
    def to_subject_s(self) -> float:
        """How much later our sound reaches the subject than the microphone."""
        return (self.distance_m - self.loudspeaker_to_microphone_m) / SOUND_M_PER_S

    @property
    def from_subject_s(self) -> float:
        return self.subject_to_microphone_m / SOUND_M_PER_S


class Wiring(Stored):
    """The channels in use, counted from 0."""

    talker: int
    background: int
    others: tuple[int, ...] = ()  # loudspeakers of single speakers
    microphone: int
    loopback: int | None = None  # a cable from the talker's output
    tap: int | None = None  # a cable from the subject's output

    @property
    def n_inputs(self) -> int:
        return max(self.microphone, self.loopback or 0, self.tap or 0) + 1

    @classmethod
    def of(cls, site: Site) -> "Wiring":
        audio = site.room.audio
        return cls(
            talker=audio.talker_channel,
            background=audio.background_channel,
            others=tuple(sorted(set(audio.loudspeakers) - {audio.talker_channel, audio.background_channel})),
            microphone=audio.microphone_channel,
            loopback=audio.loopback_channel,
            tap=audio.tap_channel,
        )


class LevelReference(Stored):
    """An absolute level that a tester measured."""

    created: datetime
    source: Literal["meter", "calibrator"]  # a meter stood at the subject; a calibrator sat on the microphone
    offset_db: float  # from the microphone's dBFS to dB SPL


class Conditions(Stored):
    """A calibration's figures, as a run record repeats them."""

    created: datetime
    geometry: Geometry
    wiring: Wiring
    devices: dict[str, str]
    device_delay_ms: float
    drift_ppm: float
    floor_dbfs: float
    acoustics: Acoustics  # from the talker's loudspeaker to the subject
    flight_ms: float | None = None  # from the loopback to the microphone
    level_reference: LevelReference | None = None
    gain_span_db: float = 0.0  # between the talker's highest and lowest gain, from soft to loud noise or over time
    by_ear_db: float = 0.0  # with no known sensitivity: added to the output, to stay as loud as the tester set it
    faint_gain_db: float = 0.0  # how much more gain faint sound gets than the responses say

    @property
    def gain_varies(self) -> bool:
        return self.gain_span_db > MAX_STEADY_GAIN_SPAN_DB


def pack(samples: Array) -> str:
    return base64.b64encode(samples.astype("<f4").tobytes()).decode()


class Calibration(Conditions):
    schema_version: int = 1
    floor_spectrum: list[float]  # power in each bin of `spectra.STFT_32MS`
    packed_responses: dict[int, str]  # by output channel: 16 kHz float32, base64

    @cached_property
    def responses(self) -> dict[int, Array]:
        """From each loudspeaker to the microphone."""
        return {
            channel: np.frombuffer(base64.b64decode(text), "<f4") for channel, text in self.packed_responses.items()
        }

    @cached_property
    def subject_path(self) -> ReverbModel:
        """Of the subject's voice at the microphone, estimated from the talker's."""
        geometry, talker = self.geometry, self.responses[self.wiring.talker]
        return ReverbModel.of(
            responses.rescale_distance(talker, geometry.loudspeaker_to_microphone_m, geometry.subject_to_microphone_m),
            # Sound does not show whether a gain varies in the loudspeaker or in the microphone.
            self.gain_span_db if self.gain_varies else 0.0,
        )

    def response_at_subject(self, channel: int) -> Array:
        geometry = self.geometry
        return responses.rescale_distance(
            self.responses[channel], geometry.loudspeaker_to_microphone_m, geometry.distance_m
        )

    def later_s(self, channel: int) -> float:
        """How much later than the talker's a loudspeaker's sound reaches the microphone."""
        first, own = (responses.direct_sound_index(self.responses[one]) for one in (self.wiring.talker, channel))
        return (own - first) / RATE_HZ

    def conditions(self) -> Conditions:
        return Conditions(**{name: getattr(self, name) for name in Conditions.model_fields})
