"""The calibration file of a measurement microphone (miniDSP UMIK, Dayton): its frequency response.

The sensitivity in its first line is not used. Published ways to turn it into dB SPL differ by 13 dB, and
the system's input gain shifts it further.
"""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from prober.config.yaml_file import read_text
from prober.errors import InputError

MAX_DEVIATION_DB = 30.0  # more is no measurement microphone, or the columns are other ones
_NEEDED_HZ = (100.0, 7000.0)
_QUOTED_REMARK = re.compile(r'"[^"]*[A-Za-z]{2}[^"]*"')
_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"


@dataclass(frozen=True)
class MicrophoneResponse:
    frequencies_hz: NDArray[Any]
    deviations_db: NDArray[Any]

    def at(self, frequencies_hz: NDArray[Any]) -> NDArray[Any]:
        """In dB against 1 kHz, where sensitivities are given."""
        wanted = np.log(np.r_[frequencies_hz, 1000.0].clip(1))
        deviations_db = np.interp(wanted, np.log(self.frequencies_hz.clip(1)), self.deviations_db)
        return np.asarray(deviations_db[:-1] - deviations_db[-1])


def _fields(line: str) -> list[str]:
    """Where blanks or semicolons part the columns, a comma is a decimal one."""
    line = line.replace('"', "").replace("−", "-").strip(" \t;,\xa0")
    apart = re.split(r"\s*;\s*|\s*,\s+|\s+,\s*|\s+", line)
    return [field.replace(",", ".") for field in apart] if len(apart) > 1 else line.split(",")


def read_response(path: Path) -> MicrophoneResponse:
    rows: list[tuple[float, float]] = []
    for number, line in enumerate(read_text(path).splitlines(), 1):
        fields = _fields(line)
        if _QUOTED_REMARK.fullmatch(line.strip()) or not re.fullmatch(_NUMBER, fields[0]):
            continue
        place = f"{path}, line {number}"
        if len(fields) < 2 or not re.fullmatch(_NUMBER, fields[1]):
            raise InputError(f"{place}: not a frequency and a level. Use the file as its maker gave it.")
        frequency_hz, deviation_db = float(fields[0]), float(fields[1])
        if not (rows[-1][0] if rows else 0) <= frequency_hz < 1e6 or abs(deviation_db) > MAX_DEVIATION_DB:
            raise InputError(
                f"{place}: frequencies must rise, and levels lie within {MAX_DEVIATION_DB:g} dB of 0. "
                "Use the file as its maker gave it."
            )
        rows.append((frequency_hz, deviation_db))
    if not rows or rows[0][0] > _NEEDED_HZ[0] or rows[-1][0] < _NEEDED_HZ[1]:
        raise InputError(
            f"{path}: has no rows from {_NEEDED_HZ[0]:g} to {_NEEDED_HZ[1]:g} Hz. Download the microphone's file again."
        )
    frequencies_hz, deviations_db = np.array(rows).T
    return MicrophoneResponse(frequencies_hz, deviations_db)
