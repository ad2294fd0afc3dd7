"""Whisper as a `Recogniser`.

Given several sentences, Whisper writes a repeated one only once, and now and then skips others. So its words are
aligned with the speech, and where a piece has too few of them or too many, each piece is transcribed alone.
"""

import functools
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from prober.asr import pieces, whisper_files
from prober.asr.recogniser import Transcriber, Transcript
from prober.audio import levels
from prober.audio.sound import RATE_HZ, Array
from prober.errors import InputError
from prober.language.languages import language_of

_SURE_OF_LANGUAGE = 0.8
_LETTERS_PER_S = (7, 30)  # German and English speech has 11 to 19, and a piece that was skipped has none
_LETTERS_PER_DIGIT = 4


def find_weights(model: str, home: Path, announce_download: Callable[[str], None] | None) -> Path:
    if not (folder := whisper_files.local_model(model, home)):
        if not announce_download:
            raise InputError(f"Whisper '{model}' is not on this machine. Run `prober models` once, with internet.")
        folder = whisper_files.fetched_model(model, announce_download)
    return folder / "model.bin"


def load(weights: Path) -> Transcriber:
    return Whisper(weights.parent)


def knows_language(language: str, model: str) -> bool:
    from faster_whisper.tokenizer import _LANGUAGE_CODES

    english_only = model.rstrip("/").endswith(".en") or "distil-" in model
    return language == "en" if english_only else language in _LANGUAGE_CODES


def _fits_the_speech(segments: list[Any], parts: list[Array]) -> bool:
    """Whether the aligned words give each of the consecutive `parts` as many letters as people speak."""
    words = [word for segment in segments for word in segment.words]
    letters = [sum(_LETTERS_PER_DIGIT if one.isdigit() else one.isalpha() for one in word.word) for word in words]
    edges_s = np.cumsum([0, *map(len, parts)]) / RATE_HZ
    counts, _ = np.histogram([(word.start + word.end) / 2 for word in words], edges_s, weights=letters)
    per_s = counts / [levels.support_span(part).duration_s for part in parts]
    return bool(np.all((per_s >= _LETTERS_PER_S[0]) & (per_s <= _LETTERS_PER_S[1])))


def _text(segments: list[Any]) -> str:
    return " ".join(segment.text.strip() for segment in segments).strip()


class Whisper:
    def __init__(self, folder: Path) -> None:
        from faster_whisper import WhisperModel

        n_cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        try:
            self._model = WhisperModel(str(folder), device="cpu", compute_type="int8", cpu_threads=min(n_cores, 4))
        except Exception as error:  # its runtime raises whatever the damage leads to
            raise InputError(f"{folder}: Whisper cannot be loaded ({error}). Delete it to fetch it again.") from None
        # The encoder takes most of the time, and detecting the language would run it again on the same features.
        encode = self._model.encode
        cached = functools.lru_cache(1)(
            lambda data, shape: encode(np.frombuffer(data, np.float32).reshape(shape).copy())
        )
        self._model.encode = lambda features: cached(features.astype(np.float32).tobytes(), features.shape)

    def _segments(self, samples: Array, language: str | None, aligned: bool) -> list[Any]:
        found, _ = self._model.transcribe(
            samples,
            language=language,
            temperature=0,  # the same audio must give the same words
            condition_on_previous_text=False,
            no_speech_threshold=None,  # it is speech, though Whisper doubts a single word
            without_timestamps=not aligned,
            word_timestamps=aligned,
        )
        return list(found)

    def _all_segments(self, samples: Array, language: str | None) -> list[Any]:
        parts = pieces.at_pauses(samples)
        if len(parts) > 1 and _fits_the_speech(together := self._segments(samples, language, aligned=True), parts):
            return together
        return [segment for part in parts for segment in self._segments(part, language, aligned=False)]

    def _spoken_language(self, samples: Array) -> str | None:
        if not self._model.model.is_multilingual:
            return None
        # Without their last frame, these are the features that `transcribe` encodes.
        spoken, sureness, _ = self._model.detect_language(features=self._model.feature_extractor(samples)[:, :-1])
        return spoken if sureness >= _SURE_OF_LANGUAGE else None

    def __call__(self, speech: Array, language: str | None, detect_language: bool = False) -> Transcript:
        """Give it nothing but speech: Whisper invents subtitles for noise."""
        samples = (0.5 * speech / np.abs(speech).max()).astype(np.float32)
        spoken = self._spoken_language(samples) if detect_language else None
        segments = self._all_segments(samples, spoken or language)
        # Told a language, Whisper translates into it. So another one is kept only where its words bear it out.
        if spoken and language and spoken != language and language_of(_text(segments)) != spoken:
            segments = self._all_segments(samples, language)
        if not (text := _text(segments)):
            return Transcript("", None, spoken)
        weights = [len(segment.tokens) + 1 for segment in segments]
        return Transcript(
            text, float(np.exp(np.average([one.avg_logprob for one in segments], weights=weights))), spoken
        )
