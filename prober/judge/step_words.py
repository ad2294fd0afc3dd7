"""Transcribes the subject's speech in one take: each stretch between long pauses once, alone."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from prober.asr.recogniser import Transcriber, Transcript
from prober.audio.sound import Samples16k, Span
from prober.judge.events import PAUSE_S
from prober.judge.reply_events import LONGEST_FILLER_S
from prober.language.inventions import has_credit, without_inventions
from prober.measure.replies import SpeechPart, SubjectSpeech, grouped, span_of

# The probability of speech where a recogniser gives none, and writes words or does not.
_WITH_WORDS, _WITHOUT_WORDS = 0.6, 0.4

Transcripts = dict[
    tuple[float, float], Transcript
]  # by their start and end, to a tenth of a second


def _key(span: Span) -> tuple[float, float]:
    return round(span.start_s, 1), round(span.end_s, 1)


def probability_of_words(
    transcribe: Transcriber,
    language: str | None,
    known: Transcripts,
    span: Span,
    samples: Samples16k,
) -> float:
    """Says how likely it is that a sound is speech. Its transcript is added to `known`."""
    if _key(span) not in known:
        known[_key(span)] = transcribe(samples, language)
    heard = known[_key(span)]
    if heard.speech_probability is not None:
        return heard.speech_probability
    return _WITH_WORDS if without_inventions(heard.text) else _WITHOUT_WORDS


@dataclass
class StepWords:
    speech: SubjectSpeech
    transcribe: Transcriber
    language: str
    detect_language: bool
    all_wanted: bool  # else only what is short enough to be a filler is transcribed
    known: Transcripts = field(default_factory=dict)

    def _of_stretch(self, stretch: list[SpeechPart]) -> Transcript:
        span = span_of(stretch)
        key = _key(span)
        if key not in self.known and (self.all_wanted or span.duration_s <= LONGEST_FILLER_S):
            heard = self.transcribe(self.speech.samples(span), self.language, self.detect_language)
            text = without_inventions(heard.text)
            invented = not text and has_credit(heard.text)
            self.known[key] = replace(heard, text=text, invented=invented)
        return self.known.get(key, Transcript(""))

    def transcript_of_all(self, speeches: list[Sequence[SpeechPart]]) -> Transcript:
        """Join the transcripts of several runs of parts into one.

        Its confidence is their geometric mean by length of text, and its language the longest's.
        """
        stretches = [stretch for parts in speeches for stretch in grouped(parts, PAUSE_S)]
        transcripts = [self._of_stretch(stretch) for stretch in stretches]
        heard = [one for one in transcripts if one.text]
        if not heard:
            return Transcript("", invented=any(one.invented for one in transcripts))
        rated = [(one.confidence, len(one.text)) for one in heard if one.confidence]
        confidence = None
        if rated:
            confidences, lengths = np.array(rated).T
            confidence = float(np.exp(np.average(np.log(confidences), weights=lengths)))
        longest = max(heard, key=lambda one: len(one.text))
        return Transcript(" ".join(one.text for one in heard), confidence, longest.language)

    def transcript(self, parts: Sequence[SpeechPart]) -> Transcript:
        return self.transcript_of_all([parts])

    def text(self, parts: Sequence[SpeechPart]) -> str:
        return self.transcript(parts).text
