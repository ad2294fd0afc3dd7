"""Changes a sound's speed, pitch and band, a block at a time."""

import itertools
from collections.abc import Iterable, Iterator

import numpy as np
import soxr
from scipy import signal

from prober.audio.sound import DEVICE_RATE_HZ, Array, Sound
from prober.config.sounds import Augmentation

_TELEPHONE = signal.butter(6, (300, 3400), "bandpass", fs=DEVICE_RATE_HZ, output="sos")
_SAME_TEMPO = 0.002  # a change this small is not heard, and stretching would roughen the voice


def _resampled(blocks: Iterable[Sound], faster: float) -> Iterator[Array]:
    stream = None
    for block in blocks:
        stream = stream or soxr.ResampleStream(block.rate_hz * faster, DEVICE_RATE_HZ, 1)
        yield stream.resample_chunk(np.ascontiguousarray(block.samples, np.float32))
    if stream:
        yield stream.resample_chunk(np.zeros(0, np.float32), last=True)


def _stretched(blocks: Iterable[Array], tempo: float) -> Iterator[Array]:
    import av

    graph = av.filter.Graph()
    source = graph.add_abuffer(sample_rate=DEVICE_RATE_HZ, format="flt", layout="mono")
    graph.link_nodes(source, graph.add("atempo", f"{tempo:.6f}"), graph.add("abuffersink")).configure()
    for block in itertools.chain((block for block in blocks if len(block)), [None]):
        frame = None
        if block is not None:
            frame = av.AudioFrame.from_ndarray(block[None], format="flt", layout="mono")
            frame.sample_rate = DEVICE_RATE_HZ
        graph.push(frame)
        pulled = [np.zeros(0, np.float32)]
        try:
            while True:
                pulled.append(graph.pull().to_ndarray()[0])
        except (BlockingIOError, EOFError):
            yield np.concatenate(pulled)


def _in_telephone_band(blocks: Iterable[Array]) -> Iterator[Array]:
    state = np.zeros((len(_TELEPHONE), 2))
    for block in filter(len, blocks):
        filtered, state = signal.sosfilt(_TELEPHONE, block, zi=state)
        yield filtered.astype(np.float32)


def deliver(blocks: Iterable[Sound], how: Augmentation) -> Iterator[Array]:
    """At 48 kHz. Resampling sets the pitch, and stretching then sets the speed."""
    higher = 2 ** (how.pitch_semitones / 12)
    changed = _resampled(blocks, higher)
    if abs(how.speed / higher - 1) > _SAME_TEMPO:
        changed = _stretched(changed, how.speed / higher)
    return _in_telephone_band(changed) if how.telephone else changed


def delivered(sound: Sound, how: Augmentation) -> Sound:
    return sound if how == Augmentation() else Sound(np.concatenate(list(deliver([sound], how))), DEVICE_RATE_HZ)
