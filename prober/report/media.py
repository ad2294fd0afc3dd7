"""Sound as the page embeds it: audio, waveforms and spectrograms, each as a data URL.

Each image spans its samples exactly, so that a browser can stretch it along the time axis.
"""

import base64
import io

import numpy as np
import soundfile
from PIL import Image

from prober.audio import levels
from prober.audio.sound import RATE_HZ, Array, Samples16k
from prober.measure.spectra import Stft
from prober.results.excerpt import at_listening_level

_COLUMN_S = 0.003  # of a waveform: well under the error bound of any timing
_MOST_COLUMNS = 5000
_WAVEFORM_ROWS = 45
_RANGE_DB = 45.0
_LEAST_TOP_DB = 40.0  # over the floor's RMS, so that an empty room is drawn flat
_LEAST_BOTTOM_DB = 10.0  # over the floor's RMS, which is where the peaks of its noise lie
_STFT = Stft(size=256, hop=128)
_MOST_FRAMES = 1500
_SPECTROGRAM_ROWS = 80  # from 0 to 8 kHz
_SPECTROGRAM_RANGE_DB = 55.0

Colour = tuple[int, int, int]


def data_url(data: bytes, kind: str) -> str:
    return f"data:{kind};base64,{base64.b64encode(data).decode()}"


def audio(samples: Samples16k) -> str:
    data = io.BytesIO()
    soundfile.write(
        data,
        at_listening_level(samples),
        RATE_HZ,
        format="MP3",
        compression_level=0.8,
        bitrate_mode="CONSTANT",
    )
    return data_url(data.getvalue(), "audio/mpeg")


def _column_maxima(values: Array, n_columns: int) -> Array:
    """Reduces the first axis to so many equal parts."""
    starts = np.linspace(0, len(values), n_columns, endpoint=False).astype(int)
    return np.asarray(np.maximum.reduceat(values, starts))


def waveform(samples: Samples16k, floor_dbfs: float, colour: Colour) -> str:
    """Draws the peak of each 3 ms in dB, mirrored, over up to 45 dB under the highest."""
    n_columns = int(np.clip(len(samples) / RATE_HZ / _COLUMN_S, 1, _MOST_COLUMNS))
    peaks_db = 20 * np.log10(_column_maxima(np.abs(samples), n_columns) + 1e-9)
    top_db = max(peaks_db.max(), floor_dbfs + _LEAST_TOP_DB)
    bottom_db = max(top_db - _RANGE_DB, floor_dbfs + _LEAST_BOTTOM_DB)
    half_heights = np.interp(peaks_db, (bottom_db, top_db), (0, 1))
    from_middle = np.abs(np.linspace(-1, 1, _WAVEFORM_ROWS))
    image = Image.fromarray((from_middle[:, None] <= half_heights).astype(np.uint8))
    image.putpalette([255, 255, 255, *colour])
    data = io.BytesIO()
    image.save(data, "PNG", transparency=0, bits=1)
    return data_url(data.getvalue(), "image/png")


def spectrogram(samples: Samples16k, floor_dbfs: float) -> str:
    """Draws 0 to 8 kHz from the bottom up, in frames of 16 ms. Louder is darker."""
    power = np.abs(_STFT.forward(samples)) ** 2
    power = _column_maxima(power, min(len(power), _MOST_FRAMES))
    level_db = 10 * np.log10(power.T[::-1] + 1e-18)
    floor_of_a_bin_db = floor_dbfs - levels.power_db(len(level_db))
    top_db = max(level_db.max(), floor_of_a_bin_db + _LEAST_TOP_DB)
    grey = np.interp(level_db, (top_db - _SPECTROGRAM_RANGE_DB, top_db), (255, 0))
    image = Image.fromarray(grey.astype(np.uint8)).resize((len(power), _SPECTROGRAM_ROWS))
    data = io.BytesIO()
    image.save(data, "JPEG", quality=55)
    return data_url(data.getvalue(), "image/jpeg")
