"""The paths that sound takes in a simulated room: from image sources, or from a measured response."""

import functools
from dataclasses import dataclass

import numpy as np
from scipy import fft

from prober.audio.sound import RATE_HZ, Array
from prober.config.room import SOUND_M_PER_S
from prober.measure.calibration import Geometry

SOURCES = ("talker", "background", "subject", "elsewhere")
_SABINE_EXCESS = 1.2  # a shoebox of image sources rings this much longer than Sabine's formula says
_DIRECT_FRACTION = 0.3  # of the largest sample: over the first side lobe of a band-limited pulse, which is 0.22
_N_RISE = 8  # 0.5 ms: a loudspeaker's pulse reaches its peak within this
_DIRECT_S = (0.0025, 0.00375)  # after its peak, direct sound gives way to reflections: a detour of about a metre


@dataclass(frozen=True)
class Paths:
    """Responses with their flight time, in which direct sound from 1 m has a gain of 1."""

    to_microphone: dict[str, Array]
    to_subject: dict[str, Array]


def _places(geometry: Geometry) -> dict[str, Array]:
    """Off the room's axes, so that reflections do not arrive in pairs."""
    along, across = np.array([0.96, 0.28, 0.0]), np.array([-0.28, 0.96, 0.0])
    talker = np.array([1.3, 1.1, 1.15])
    subject = talker + geometry.distance_m * along
    beside = subject if geometry.beside == "subject" else talker
    return {
        "talker": talker,
        "background": talker + geometry.distance_m * (0.2 * along + 0.6 * across) + (0, 0.3, -0.2),
        "subject": subject,
        "elsewhere": subject + np.array([0.9, 2.2, 0.4]),
        "microphone": beside + geometry.gap_m * across,
    }


@functools.cache
def shoebox(reverberation_s: float, geometry: Geometry) -> Paths:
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

    n_lead = pyroomacoustics.constants.get("frac_delay_length") // 2  # of its interpolating filter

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


def direct_index(response: Array) -> int:
    """Of the peak of the first strong pulse in a 16 kHz response. Reflections may add up to a larger one."""
    magnitude = np.abs(response)
    rising = int(np.flatnonzero(magnitude >= _DIRECT_FRACTION * magnitude.max())[0])
    return rising + int(magnitude[rising : rising + _N_RISE].argmax())


def direct_and_reflected(response: Array) -> tuple[Array, Array]:
    """Two responses that sum to the 16 kHz `response`, parted by a linear cross-fade."""
    since_direct_s = (np.arange(len(response)) - direct_index(response)) / RATE_HZ
    reflected = response * np.interp(since_direct_s, _DIRECT_S, (0, 1))
    return response - reflected, reflected


def _with_flight(response: Array, arrival: int, distance_m: float) -> Array:
    """`response`, moved so that its direct sound, now at `arrival`, comes after the flight over `distance_m`."""
    late = arrival - round(distance_m / SOUND_M_PER_S * RATE_HZ)
    return np.asarray(np.pad(response[max(late, 0) :], (max(-late, 0), 0)), np.float32)


def measured(response: Array, geometry: Geometry) -> Paths:
    """Every path from one response that was measured at the geometry's distance."""
    direct, _ = direct_and_reflected(response)
    speech_gain = np.sqrt(np.mean(np.abs(fft.rfft(direct[:RATE_HZ], RATE_HZ)[300:4000]) ** 2))
    near, room = direct_and_reflected(response / speech_gain / geometry.distance_m)
    places = _places(geometry)

    def paths(receiver: str) -> dict[str, Array]:
        found = {}
        for index, source in enumerate(SOURCES):
            distance_m = max(float(np.linalg.norm(places[source] - places[receiver])), 0.01)
            # Each source gets other reflections of the same strength and decay.
            mixed = near * geometry.distance_m / distance_m + np.pad(room, (11 * index, 0))[: len(room)] * (-1) ** index
            found[source] = _with_flight(mixed, direct_index(response), distance_m)
        return found

    return Paths(paths("microphone"), paths("subject"))


class Convolver:
    """Several sources through their responses into one receiver, a block at a time and without delay."""

    def __init__(self, paths: list[Array], n_block: int) -> None:
        n_parts = -(-max(map(len, paths)) // n_block)
        padded = np.stack([np.pad(path, (0, n_parts * n_block - len(path))) for path in paths])
        parts = padded.reshape(len(paths), n_parts, n_block).astype(np.float32)
        self._filters = fft.rfft(parts, 2 * n_block)
        self._pending = np.zeros((n_parts, n_block + 1), np.complex64)
        self._overlap = np.zeros(n_block, np.float32)

    def __call__(self, blocks: list[Array]) -> Array:
        for block, filters in zip(blocks, self._filters, strict=True):
            if block.any():
                self._pending += filters * fft.rfft(block.astype(np.float32), 2 * len(block))
        now, later = fft.irfft(self._pending[0]).reshape(2, -1)
        self._pending = np.roll(self._pending, -1, axis=0)
        self._pending[-1] = 0
        result, self._overlap = now + self._overlap, later
        return np.asarray(result)
