"""`timeline.jsonl`: what a run will play, one JSON object a line.

The backgrounds can be rebuilt from it.
"""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from prober.audio.scratch_file import DiskBuffer, ScratchFile
from prober.errors import InputError
from prober.files import replacing, sha256
from prober.plan.plan import Plan
from prober.stimulus.fixtures import Fixtures
from prober.stimulus.soundscape import SoundEvent, Soundscape, audio_sha256, render

TIMELINE_FILE = "timeline.jsonl"
VERSION = 1
_PLANNED_KEYS = {
    "scenario",
    "attempt",
    "speaker",
    "talker_db_spl",
    "channel",
    "cue_channel",
    "background_offset",
}


def _lines(plan: Plan, fixtures: Fixtures) -> Iterator[dict[str, Any]]:
    yield {"type": "timeline", "schema_version": VERSION, "suite": plan.suite, "seed": plan.seed}
    for name, entry in fixtures.entries.items():
        source = entry.source.model_dump(mode="json", exclude_defaults=True)
        clip = {"name": name, "origin": entry.origin, "text": entry.text, "source": source}
        yield {"type": "clip"} | clip
    for name, soundscape in fixtures.soundscapes.items():
        yield {
            "type": "background",
            "name": name,
            "n_frames": soundscape.n_frames,
            "sha256": audio_sha256(fixtures.backgrounds[name]),
        }
        for event in soundscape.events:
            keys = event.model_dump(mode="json", exclude_defaults=True)
            yield {"type": "event", "background": name} | keys
    for planned in plan.steps:
        as_written = planned.step.model_dump(exclude_defaults=True)
        of_arm = {"arm": planned.arm} if planned.arm else {}
        yield {"type": "step"} | planned.model_dump(include=_PLANNED_KEYS) | of_arm | as_written


def write(path: Path, plan: Plan, fixtures: Fixtures) -> None:
    with replacing(path) as draft, draft.open("w", encoding="utf-8") as file:
        for line in _lines(plan, fixtures):
            file.write(json.dumps(line, ensure_ascii=False) + "\n")


def read(path: Path) -> tuple[dict[str, Soundscape], dict[str, str]]:
    """Returns the events of each background, and the SHA-256 of its audio, both by its name."""
    soundscapes = {}
    hashes = {}
    try:
        for line in map(json.loads, path.read_text(encoding="utf-8").rstrip("\n").split("\n")):
            if line.get("schema_version", VERSION) > VERSION:
                raise InputError(f"{path}: written by a newer prober. Upgrade the prober.")
            if line["type"] == "background":
                soundscapes[line["name"]] = Soundscape(line["n_frames"], [])
                hashes[line["name"]] = line["sha256"]
            elif line["type"] == "event":
                soundscapes[line["background"]].events.append(SoundEvent.model_validate(line))
    except (OSError, ValueError, KeyError, AttributeError):
        raise InputError(f"{path}: is missing or damaged. Choose another run.") from None
    return soundscapes, hashes


def rebuild(path: Path) -> dict[str, DiskBuffer]:
    """Renders each background again, from the timeline and the files that it names.

    Raises:
        InputError: Unless the audio is the same as the run played.
    """
    soundscapes, hashes = read(path)
    for source in {event.source for one in soundscapes.values() for event in one.events}:
        if source.file and not (source.file.is_file() and sha256(source.file) == source.sha256):
            problem = "is missing, or no longer what the run played."
            raise InputError(f"{source.file}: {problem} Put it back.")
    tracks = {name: render(one, ScratchFile()) for name, one in soundscapes.items()}
    for name, track in tracks.items():
        if audio_sha256(track) != hashes[name]:
            remedy = "Use the library versions in the run's record."
            raise InputError(f"{path}: '{name}' comes out differently. {remedy}")
    return tracks
