"""Changes a sound's speed, pitch and band, a block at a time."""

import itertools
from collections.abc import Iterable, Iterator

import numpy as np
import soxr
from scipy import signal

from prober.audio.sound import DEVICE_RATE_HZ, Samples48k, Sound
from prober.config.sounds import Augmentation

_TELEPHONE = signal.butter(6, (300, 3400), "bandpass", fs=DEVICE_RATE_HZ, output="sos")
_SAME_TEMPO = 0.002  # a change this small is not heard, and stretching would roughen the voice


def _resampled(blocks: Iterable[Sound], ratio: float) -> Iterator[Samples48k]:
    """Resamples so that pitch and speed both rise by `ratio`."""
    stream = None
    for block in blocks:
        if stream is None:
            stream = soxr.ResampleStream(block.rate_hz * ratio, DEVICE_RATE_HZ, 1)
        yield stream.resample_chunk(np.ascontiguousarray(block.samples, np.float32))
    if stream:
        yield stream.resample_chunk(np.zeros(0, np.float32), last=True)


def _stretched(blocks: Iterable[Samples48k], tempo: float) -> Iterator[Samples48k]:
    """Changes the speed by the factor `tempo` and keeps the pitch, with FFmpeg's atempo filter."""
    import av

    graph = av.filter.Graph()
    source = graph.add_abuffer(sample_rate=DEVICE_RATE_HZ, format="flt", layout="mono")
    atempo = graph.add("atempo", f"{tempo:.6f}")
    graph.link_nodes(source, atempo, graph.add("abuffersink")).configure()
    non_empty = (block for block in blocks if len(block))
    for block in itertools.chain(non_empty, [None]):  # None flushes the filter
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


def _in_telephone_band(blocks: Iterable[Samples48k]) -> Iterator[Samples48k]:
    state = np.zeros((len(_TELEPHONE), 2))
    for block in filter(len, blocks):
        filtered, state = signal.sosfilt(_TELEPHONE, block, zi=state)
        yield filtered.astype(np.float32)


def deliver(blocks: Iterable[Sound], how: Augmentation) -> Iterator[Samples48k]:
    """Augments consecutive mono blocks of any rate.

    Resampling sets the pitch, time stretching then sets the speed, and a Butterworth band-pass
    makes the telephone.
    """
    pitch_ratio = 2 ** (how.pitch_semitones / 12)
    tempo = how.speed / pitch_ratio
    changed = _resampled(blocks, pitch_ratio)
    if abs(tempo - 1) > _SAME_TEMPO:
        changed = _stretched(changed, tempo)
    return _in_telephone_band(changed) if how.telephone else changed


def delivered(sound: Sound, how: Augmentation) -> Sound:
    """Augments a whole mono sound. It comes back at 48 kHz, or as it is if nothing changes."""
    if how == Augmentation():
        return sound
    return Sound(np.concatenate(list(deliver([sound], how))), DEVICE_RATE_HZ)
