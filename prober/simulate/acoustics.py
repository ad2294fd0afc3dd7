"""The impulse responses of a simulated room, and their convolution with a stream.

They come from the image source method in a shoebox room, or from one measured response. Each is
one channel at 16 kHz that begins when the sound leaves its source. The shoebox has point sources,
an omnidirectional microphone and walls that absorb all frequencies alike. It leaves out furniture
and the absorption of the air.
"""

import functools
import math
from dataclasses import dataclass

import numpy as np
from scipy import fft

from prober.audio.sound import RATE_HZ, Array, Samples16k
from prober.config.room import SOUND_M_PER_S
from prober.measure.conditions import Geometry

SOURCES = ("talker", "background", "subject", "elsewhere", "person")
# A shoebox of image sources rings this much longer than Sabine's formula says.
_SABINE_EXCESS = 1.2
# The direct sound is the first pulse that reaches this fraction of the largest sample. That is over
# the first side lobe of a band-limited pulse, which is 0.22.
_DIRECT_FRACTION = 0.3
_N_RISE = 8  # 0.5 ms: a loudspeaker's pulse reaches its peak within this
# Between these times after its peak, direct sound gives way to reflections: a detour of about 1 m.
_DIRECT_S = (0.0025, 0.00375)
_SPEECH_BAND_HZ = slice(300, 4000)  # indexes a spectrum with bins of 1 Hz


@dataclass(frozen=True)
class Paths:
    """The impulse responses from each of `SOURCES` to the microphone and to the subject.

    They include the time of flight, and direct sound from 1 m has a gain of 1.
    """

    to_microphone: dict[str, Samples16k]
    to_subject: dict[str, Samples16k]


def _places(geometry: Geometry) -> dict[str, Array]:
    """Returns the (x, y, z) of each source and of the microphone, in metres."""
    # Off the room's axes, so that reflections do not arrive in pairs.
    along, across = np.array([0.96, 0.28, 0.0]), np.array([-0.28, 0.96, 0.0])
    talker = np.array([1.3, 1.1, 1.15])
    subject = talker + geometry.distance_m * along
    beside = subject if geometry.beside == "subject" else talker
    to_background = geometry.distance_m * (0.2 * along + 0.6 * across)
    return {
        "talker": talker,
        "background": talker + to_background + (0, 0.3, -0.2),
        "subject": subject,
        "elsewhere": subject + np.array([0.9, 2.2, 0.4]),
        "person": talker + np.array([0.5, 2.4, 0.45]),
        "microphone": beside + geometry.gap_m * across,
    }


@functools.cache
def shoebox(reverberation_s: float, geometry: Geometry) -> Paths:
    """Simulates a rectangular room with an RT60 of `reverberation_s`, by random image sources."""
    import pyroomacoustics

    places = _places(geometry)
    size_m = np.maximum(np.max(list(places.values()), axis=0) + 1.1, (6.1, 4.7, 2.8))
    absorption, order = pyroomacoustics.inverse_sabine(reverberation_s / _SABINE_EXCESS, size_m)
    pyroomacoustics.random.seed(0)
    room = pyroomacoustics.ShoeBox(
        size_m,
        fs=RATE_HZ,
        materials=pyroomacoustics.Material(absorption),
        max_order=order,
        use_rand_ism=True,
        max_rand_disp=0.1,
    )
    for source in SOURCES:
        room.add_source(places[source])
    # The subject's ear is a centimetre over its mouth: a path of no length has no gain.
    room.add_microphone_array(np.c_[places["microphone"], places["subject"] + (0, 0, 0.01)])
    room.compute_rir()

    # The interpolating filter of pyroomacoustics delays every response by half its length.
    n_lead = pyroomacoustics.constants.get("frac_delay_length") // 2

    def paths(receiver: int, place: Array) -> dict[str, Array]:
        found = {}
        for index, source in enumerate(SOURCES):
            # Every image is displaced at random, the source itself too.
            displaced = room.sources[index].images[:, room.sources[index].orders.argmin()]
            flown_m = float(np.linalg.norm(displaced - room.mic_array.R[:, receiver]))
            arrival = n_lead + round(flown_m / room.c * RATE_HZ)
            distance_m = float(np.linalg.norm(places[source] - place))
            found[source] = _with_flight(room.rir[receiver][index], arrival, distance_m)
        return found

    return Paths(paths(0, places["microphone"]), paths(1, places["subject"]))


def direct_index(response: Samples16k) -> int:
    """Returns the index at which the first strong pulse peaks. A later one may be larger."""
    magnitude = np.abs(response)
    rising = int(np.flatnonzero(magnitude >= _DIRECT_FRACTION * magnitude.max())[0])
    return rising + int(magnitude[rising : rising + _N_RISE].argmax())


def direct_and_reflected(response: Samples16k) -> tuple[Samples16k, Samples16k]:
    """Splits `response` by a linear cross-fade into two responses that sum to it."""
    since_direct_s = (np.arange(len(response)) - direct_index(response)) / RATE_HZ
    reflected = response * np.interp(since_direct_s, _DIRECT_S, (0, 1))
    return response - reflected, reflected


def _with_flight(response: Samples16k, arrival: int, distance_m: float) -> Samples16k:
    """Shifts `response` so that its direct sound, now at index `arrival`, flies `distance_m`."""
    n_late = arrival - round(distance_m / SOUND_M_PER_S * RATE_HZ)
    shifted = response[n_late:] if n_late >= 0 else np.pad(response, (-n_late, 0))
    return np.asarray(shifted, np.float32)


def measured(response: Samples16k, geometry: Geometry) -> Paths:
    """Derives every path from one response that was measured at the geometry's distance.

    The direct sound falls with 1 / distance, and the reflections are equally strong everywhere.
    """
    direct, _ = direct_and_reflected(response)
    spectrum = fft.rfft(direct[:RATE_HZ], RATE_HZ)
    speech_gain = np.sqrt(np.mean(np.abs(spectrum[_SPEECH_BAND_HZ]) ** 2))
    direct, reflected = direct_and_reflected(response / speech_gain / geometry.distance_m)
    places = _places(geometry)

    def paths(receiver: str) -> dict[str, Array]:
        found = {}
        for index, source in enumerate(SOURCES):
            distance_m = max(float(np.linalg.norm(places[source] - places[receiver])), 0.01)
            # Each source gets other reflections of the same strength and decay.
            reflections = np.pad(reflected, (11 * index, 0))[: len(reflected)] * (-1) ** index
            mixed = direct * geometry.distance_m / distance_m + reflections
            found[source] = _with_flight(mixed, direct_index(response), distance_m)
        return found

    return Paths(paths("microphone"), paths("subject"))


class Convolver:
    """Sums several sources, each through its own response, at one receiver.

    The method is uniformly partitioned overlap-add convolution, which adds no delay. A call takes
    a block of `n_block` samples for each of `paths`, and returns one such block.
    """

    def __init__(self, paths: list[Samples16k], n_block: int) -> None:
        n_parts = math.ceil(max(map(len, paths)) / n_block)
        padded = np.stack([np.pad(path, (0, n_parts * n_block - len(path))) for path in paths])
        parts = padded.reshape(len(paths), n_parts, n_block).astype(np.float32)
        self._filters = fft.rfft(parts, 2 * n_block)
        self._pending = np.zeros((n_parts, n_block + 1), np.complex64)
        self._overlap = np.zeros(n_block, np.float32)

    def __call__(self, blocks: list[Samples16k]) -> Samples16k:
        for block, filters in zip(blocks, self._filters, strict=True):
            if block.any():
                self._pending += filters * fft.rfft(block.astype(np.float32), 2 * len(block))
        now, later = fft.irfft(self._pending[0]).reshape(2, -1)
        self._pending[:-1] = self._pending[1:]
        self._pending[-1] = 0
        result = now + self._overlap
        self._overlap = later
        return np.asarray(result)
