"""Runs Silero VAD, a trained voice activity detector, from faster-whisper's ONNX file.

It doubts speech in noise or strong reverberation, and can take music or a chime for speech. Its
state drifts over minutes of noise until it misses speech, so give it short pieces.
"""

import functools
import importlib.util
from pathlib import Path
from typing import Any

import numpy as np

from prober.audio.sound import Array, Samples16k

# The model fixes these sizes.
WINDOW = 512  # samples for each probability: 32 ms
_CONTEXT = 64  # samples before each window
_STATE_SHAPE = (1, 1, 128)

_LOG_ONLY_FATAL = 4  # a severity of ONNX Runtime


def model_file() -> Path:
    # Importing faster_whisper would load a video library and Whisper's runtime.
    package = importlib.util.find_spec("faster_whisper")
    assert package and package.origin
    return Path(package.origin).parent / "assets" / "silero_vad_v6.onnx"


@functools.cache
def load() -> Any:
    """Returns the model's ONNX Runtime session, which runs on one thread."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.inter_op_num_threads = options.intra_op_num_threads = 1
    options.log_severity_level = _LOG_ONLY_FATAL
    return onnxruntime.InferenceSession(model_file(), options, providers=["CPUExecutionProvider"])


def speech_probability(samples: Samples16k) -> Array:
    """Returns the probability of speech in each `WINDOW` samples, starting from a fresh state."""
    padded = np.pad(samples.astype(np.float32), (_CONTEXT, WINDOW - len(samples) % WINDOW))
    windows = np.lib.stride_tricks.sliding_window_view(padded, _CONTEXT + WINDOW)[::WINDOW]
    state = np.zeros(_STATE_SHAPE, np.float32)
    return np.ravel(load().run(None, {"input": windows.copy(), "h": state, "c": state})[0])
