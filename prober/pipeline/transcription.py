"""What turns a run's speech into words, and judges its rubrics."""

from collections.abc import Callable
from dataclasses import dataclass

from prober.asr.recogniser import Transcriber, Transcript
from prober.audio.sound import Array
from prober.pipeline.rubric import RubricJudge
from prober.results.record import ModelVersion


@dataclass(frozen=True)
class Transcription:
    make: Callable[[], Transcriber]  # called in another process
    models: dict[str, ModelVersion]
    rubrics: RubricJudge | None = None


def _no_words(speech: Array, language: str | None, detect_language: bool = False) -> Transcript:
    return Transcript("")


def _no_transcriber() -> Transcriber:
    return _no_words


NO_TRANSCRIPTION = Transcription(_no_transcriber, {})  # for suites that expect no words
