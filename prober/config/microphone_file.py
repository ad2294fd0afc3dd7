"""Reads the frequency response from the file of a measurement microphone (miniDSP UMIK, Dayton).

The sensitivity in its first line is not used. Published ways to turn it into dB SPL differ by
13 dB, and the system's input gain shifts it further.
"""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from prober.errors import InputError
from prober.files import read_text

MAX_DEVIATION_DB = 30.0  # more is no measurement microphone, or the columns are other ones
_NEEDED_FROM_HZ = 100.0
_NEEDED_TO_HZ = 7000.0
_MAX_FREQUENCY_HZ = 1e6
_REFERENCE_HZ = 1000.0  # where sensitivities are given
_QUOTED_REMARK = re.compile(r'"[^"]*[A-Za-z]{2}[^"]*"')
_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"


@dataclass(frozen=True)
class MicrophoneResponse:
    frequencies_hz: NDArray[Any]
    deviations_db: NDArray[Any]

    def at(self, frequencies_hz: NDArray[Any]) -> NDArray[Any]:
        """Returns the response in dB relative to 1 kHz, interpolated over log frequency."""
        wanted = np.log(np.r_[frequencies_hz, _REFERENCE_HZ].clip(1))
        deviations_db = np.interp(wanted, np.log(self.frequencies_hz.clip(1)), self.deviations_db)
        return np.asarray(deviations_db[:-1] - deviations_db[-1])


def _fields(line: str) -> list[str]:
    """Splits a row into columns. Where blanks or semicolons part them, a comma is a decimal one."""
    line = line.replace('"', "").replace("−", "-").strip(" \t;,\xa0")
    apart = re.split(r"\s*;\s*|\s*,\s+|\s+,\s*|\s+", line)
    return [field.replace(",", ".") for field in apart] if len(apart) > 1 else line.split(",")


def read_response(path: Path) -> MicrophoneResponse:
    """Reads rows of frequency and level, and skips the lines that begin with no number.

    Raises:
        InputError: If a row is malformed or implausible, or the rows do not span the speech band.
    """
    remedy = "Use the file as its maker gave it."
    rows: list[tuple[float, float]] = []
    for number, line in enumerate(read_text(path).splitlines(), 1):
        fields = _fields(line)
        if _QUOTED_REMARK.fullmatch(line.strip()) or not re.fullmatch(_NUMBER, fields[0]):
            continue
        place = f"{path}, line {number}"
        if len(fields) < 2 or not re.fullmatch(_NUMBER, fields[1]):
            raise InputError(f"{place}: not a frequency and a level. {remedy}")
        frequency_hz, deviation_db = float(fields[0]), float(fields[1])
        previous_hz = rows[-1][0] if rows else 0
        rises = previous_hz <= frequency_hz < _MAX_FREQUENCY_HZ
        if not rises or abs(deviation_db) > MAX_DEVIATION_DB:
            rule = f"frequencies must rise, and levels lie within {MAX_DEVIATION_DB:g} dB of 0."
            raise InputError(f"{place}: {rule} {remedy}")
        rows.append((frequency_hz, deviation_db))
    if not rows or rows[0][0] > _NEEDED_FROM_HZ or rows[-1][0] < _NEEDED_TO_HZ:
        raise InputError(
            f"{path}: has no rows from {_NEEDED_FROM_HZ:g} to {_NEEDED_TO_HZ:g} Hz. "
            "Download the microphone's file again."
        )
    frequencies_hz, deviations_db = np.array(rows).T
    return MicrophoneResponse(frequencies_hz, deviations_db)
