"""Finds the audio of each clip of a suite: in its file, in a pack, or by speaking its text."""

import zlib
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from prober.config.sounds import Augmentation, Clip
from prober.config.suite import Suite
from prober.errors import InputError
from prober.stimulus import voices
from prober.stimulus.packs import Packs
from prober.stimulus.soundscape import Source

Origin = Literal["file", "pack", "unpublished pack", "stand-in", "synthesised"]


@dataclass(frozen=True)
class ClipSource:
    source: Source
    origin: Origin
    text: str | None = None
    voice: str | None = None

    @property
    def identity(self) -> str:
        """A hash of its audio, or what its audio follows from."""
        source = self.source
        pitch = f" pitch {source.delivery.pitch_semitones:g}" if source.delivery.pitch_semitones else ""
        return (source.sha256 or f"{source.sound} {source.duration_s:g}s seed {source.seed}") + pitch


def _check_stand_in(name: str, clip: Clip, allowed: bool) -> None:
    if not (allowed and clip.text):
        other = " Or add --stand-ins, which speaks other words as a labelled, different corpus." if clip.text else ""
        raise InputError(f"The clip '{name}' needs '{clip.pack}' from a pack. Run `prober fixtures fetch`.{other}")


def gather(
    suite: Suite, packs: Packs | None = None, stand_ins: bool = False, instead: Mapping[str, str] | None = None
) -> dict[str, ClipSource]:
    """`instead` names the voices to use in place of others."""
    packed = packs.clips() if packs else {}
    entries: dict[str, ClipSource] = {}
    by_voice: dict[str, dict[str, str]] = defaultdict(dict)
    for name, clip in suite.clips.items():
        if clip.file:
            entries[name] = ClipSource(Source.of(clip.file, Augmentation()), "file", clip.text)
        elif clip.sound:
            source = Source(sound=clip.sound, duration_s=clip.duration_s, seed=zlib.crc32(name.encode()))
            entries[name] = ClipSource(source, "synthesised")
        elif packs and clip.pack in packed:
            pack, found = packed[clip.pack]
            origin: Origin = "pack" if pack.published else "unpublished pack"
            entries[name] = ClipSource(Source.of(packs.file(pack, found), Augmentation()), origin, found.text)
        elif not clip.is_set:
            if clip.pack:
                _check_stand_in(name, clip, stand_ins)
            voice = clip.voice or suite.speaker_of(name).voice or voices.default_voice(suite.language)
            by_voice[(instead or {}).get(voice, voice)][name] = str(clip.text)
    for voice, texts in by_voice.items():
        spoken = voices.speak(texts.values(), voice)
        for name, text in texts.items():
            source = Source.of(spoken[text], Augmentation(pitch_semitones=suite.speaker_of(name).pitch_semitones))
            entries[name] = ClipSource(source, "stand-in" if suite.clips[name].pack else "synthesised", text, voice)
    return entries


def spoken_hashes(entries: dict[str, ClipSource]) -> dict[str, str]:
    return {f"{one.voice}|{one.text}": str(one.source.sha256) for one in entries.values() if one.voice}
