"""Holds speech against the words that it should say: a suite's clean clips, and prompts that people speak."""

from collections.abc import Iterator

import jiwer

from prober.asr.recogniser import Transcriber
from prober.audio.sound import RATE_HZ, Array
from prober.files import Stored
from prober.language.text import normalise
from prober.stimulus.fixtures import Fixtures

MAX_CLIP_WER = 0.35  # the test protocol's limit for a request that was understood
MAX_LIVE_WER = 0.5  # a person is heard through the room, and may slip


class Audited(Stored):
    clip: str
    sha256: str
    text: str
    heard: str
    wer: float
    doubtful: bool


def _aligned(text: str, heard: str, language: str) -> jiwer.WordOutput:
    return jiwer.process_words(" ".join(normalise(text, language)), " ".join(normalise(heard, language)))


def audit(fixtures: Fixtures, transcribe: Transcriber, language: str) -> Iterator[Audited]:
    for name, entry in fixtures.entries.items():
        if entry.text:
            heard = transcribe(fixtures.clips[name].sound.at(RATE_HZ), language).text
            wer = round(_aligned(entry.text, heard, language).wer, 2)
            yield Audited(
                clip=name, sha256=entry.identity, text=entry.text, heard=heard, wer=wer, doubtful=wer > MAX_CLIP_WER
            )


def which_says(words: str, transcribe: Transcriber, language: str, candidates: list[Array]) -> int | None:
    """The candidate that says the words best, and ends where they do."""
    aligned = [_aligned(words, transcribe(speech, language).text, language) for speech in candidates]
    fitting = [
        (one.wer, index)
        for index, one in enumerate(aligned)
        if one.wer <= MAX_LIVE_WER and one.alignments[0][-1].type in ("equal", "substitute")
    ]
    return min(fitting)[1] if fitting else None
