"""What a suite plays: speakers, clips and backgrounds."""

import re
from enum import StrEnum
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from prober.config.values import AnyCase, Number, OneOrMore, Text, Words
from prober.config.yaml_file import ExistingFile, ExistingFolder, Model, PlacedError

MAIN_SPEAKER = "main"
WAKE_PLACEHOLDER = "{wake}"
MAX_CLIP_S = 120.0

Names = Annotated[tuple[Text, ...], OneOrMore]
Semitones = Annotated[Number, Field(ge=-6, le=6)]


class Synthetic(StrEnum):
    MUSIC = "music"
    WHITE = "white"
    PINK = "pink"
    BROWN = "brown"
    HUM = "hum"
    KNOCKS = "knocks"


ESPEAK_PREFIX = "espeak:"


def _voice(text: str) -> str:
    if re.fullmatch(rf"{ESPEAK_PREFIX}\S+", text, re.IGNORECASE):
        return ESPEAK_PREFIX + text[len(ESPEAK_PREFIX) :]
    if not (parts := re.fullmatch(r"([a-z]{2,3})_([a-z]{2})-(\w+)-(\w+)", text, re.IGNORECASE)):
        raise ValueError(f"'{text}' is not a voice. Name one like en_US-john-medium or {ESPEAK_PREFIX}de.")
    return f"{parts[1].lower()}_{parts[2].upper()}-{parts[3]}-{parts[4].lower()}"


Voice = Annotated[str, AfterValidator(_voice)]


class Augmentation(Model):
    """How a sound is changed before it is played."""

    speed: Annotated[Number, Field(ge=0.75, le=1.4)] = 1
    pitch_semitones: Semitones = 0
    telephone: bool = False

    @property
    def delivery(self) -> "Augmentation":
        return Augmentation(speed=self.speed, pitch_semitones=self.pitch_semitones, telephone=self.telephone)


def pause_s(item: str) -> float | None:
    """An item of `say` such as 1s or 350ms is a pause."""
    match = re.fullmatch(r"(\d{1,5}(?:[.,]\d+)?) ?(m?s)", item.lower())
    return float(match[1].replace(",", ".")) / (1000 if match[2] == "ms" else 1) if match else None


class Speaker(Model):
    voice: Voice | None = None
    pitch_semitones: Semitones = 0  # of its synthesised clips, to make another person of one voice
    television: bool = False  # speaks from the background's loudspeaker


class Clip(Model):
    file: ExistingFile | None = None
    pack: Text | None = None
    sound: Annotated[Synthetic, AnyCase] | None = None
    folder: ExistingFolder | None = None
    each: Names = ()
    text: Words | None = None
    voice: Voice | None = None
    speaker: Text = MAIN_SPEAKER
    duration_s: Annotated[Number, Field(ge=0.5, le=MAX_CLIP_S)] | None = None

    @property
    def is_set(self) -> bool:
        return bool(self.folder or self.each)

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        sources = [key for key in ("file", "pack", "sound", "folder", "each") if getattr(self, key)]
        if not (sources or self.text):
            raise PlacedError((), "a clip needs a 'file', or a 'text' to speak. Add one.")
        if bool(self.sound) != bool(self.duration_s):
            raise PlacedError((), "'sound' and 'duration_s' go together. Give both or neither.")
        allowed = {
            "file": ("text", "speaker"),
            "pack": ("text", "voice", "speaker"),
            "sound": ("duration_s", "speaker"),
        }
        for source in sources[:1]:
            for key in sorted(self.model_fields_set - {source, *allowed.get(source, ())}):
                raise PlacedError((key,), f"'{key}' has no effect on a clip with a '{source}'. Remove one.")
        return self


class Background(Augmentation):
    files: Annotated[tuple[ExistingFile, ...], OneOrMore] = ()
    clips: Names = ()
    programme: Names = ()
    folder: ExistingFolder | None = None
    sounds: dict[Annotated[Synthetic, AnyCase], Annotated[Number, Field(ge=-60, le=20)]] = Field(default_factory=dict)
    live: bool = False

    @model_validator(mode="after")
    def _has_a_source(self) -> Self:
        if self.live and self.model_fields_set != {"live"}:
            raise PlacedError(("live",), "a live background is a real television, so it takes no other key.")
        if not (self.files or self.clips or self.programme or self.folder or self.sounds or self.live):
            raise PlacedError((), "a background needs 'files', 'clips', 'programme', 'folder' or 'sounds'. Add one.")
        return self
