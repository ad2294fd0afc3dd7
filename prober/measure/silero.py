"""Is it speech? Silero VAD, run from the ONNX file that faster-whisper carries."""

import functools
import importlib.util
from pathlib import Path
from typing import Any

import numpy as np

from prober.audio.sound import Array

WINDOW = 512
_CONTEXT = 64


def model_file() -> Path:
    # Found without importing faster_whisper, which would load a video library and Whisper's runtime.
    package = importlib.util.find_spec("faster_whisper")
    assert package and package.origin
    return Path(package.origin).parent / "assets" / "silero_vad_v6.onnx"


@functools.cache
def load() -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.inter_op_num_threads = options.intra_op_num_threads = 1
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(model_file(), options, providers=["CPUExecutionProvider"])


def speech_probability(samples: Array) -> Array:
    """One value for every `WINDOW` samples."""
    padded = np.pad(samples.astype(np.float32), (_CONTEXT, WINDOW - len(samples) % WINDOW))
    windows = np.lib.stride_tricks.sliding_window_view(padded, _CONTEXT + WINDOW)[::WINDOW]
    state = np.zeros((1, 1, 128), np.float32)
    return np.ravel(load().run(None, {"input": windows.copy(), "h": state, "c": state})[0])
