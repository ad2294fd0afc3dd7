"""Tells the subject's speech from other people's."""

from dataclasses import dataclass

from prober.audio.sound import Span
from prober.measure.activity import Activity, Utterance


@dataclass(frozen=True)
class Voice:
    peak_dbfs: float


@dataclass(frozen=True)
class Attribution:
    subject: list[Utterance]
    unattributed: list[Span]
    voice: Voice | None


def attribute(
    activity: Activity, known: Voice | None, listened: Span, gate_dbfs: float, bystander: bool
) -> Attribution:
    return Attribution(activity.utterances, [], None)


def typical(voices: list[Voice]) -> Voice | None:
    return None
