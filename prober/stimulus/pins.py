"""What a home remembers of its clips: each synthesised text's hash, and an audit's doubts."""

from pathlib import Path

from pydantic import Field

from prober.errors import InputError, skipping_damaged
from prober.files import Stored, read_before_replacing, read_stored, write_stored


class Pins(Stored):
    schema_version: int = 1
    spoken: dict[str, str] = Field(default_factory=dict)  # hashes by "voice|text"
    doubtful: list[str] = Field(default_factory=list)  # hashes


def _file(home: Path) -> Path:
    return home / "fixtures" / "pins.json"


def read(home: Path) -> Pins:
    """Returns a home's pins, or none if their file is missing or damaged."""
    with skipping_damaged():
        if _file(home).exists():
            return read_stored(_file(home), Pins, "The next run pins every clip anew.")
    return Pins()


def _changed(pins: Pins, spoken: dict[str, str]) -> list[str]:
    return [key for key, now in spoken.items() if pins.spoken.get(key, now) != now]


def check(home: Path, spoken: dict[str, str]) -> None:
    """Raises if the audio of a text has changed."""
    changed = _changed(read(home), spoken)
    if changed:
        voice, _, text = changed[0].partition("|")
        raise InputError(
            f"{_file(home)}: {text[:60]!r} in the voice {voice} is no longer the audio that "
            "earlier runs played. Restore the cache, or accept the new audio with "
            "`prober fixtures pin --suite NAME`."
        )


def pin(home: Path, spoken: dict[str, str], accept_changes: bool = False) -> list[str]:
    """Notes new texts. Returns those whose audio has changed, or raises if that is not accepted."""
    pins = read_before_replacing(_file(home), Pins) or Pins()
    if not accept_changes:
        check(home, spoken)
    changed = _changed(pins, spoken)
    if changed or spoken.keys() - pins.spoken.keys():
        write_stored(_file(home), pins.model_copy(update={"spoken": pins.spoken | spoken}))
    return changed


def note_audit(home: Path, doubted: dict[str, bool]) -> None:
    """Notes whether an audit doubted each clip, by its hash. Other clips keep their notes."""
    pins = read_before_replacing(_file(home), Pins) or Pins()
    doubtful = set(pins.doubtful) - doubted.keys()
    doubtful |= {digest for digest, in_doubt in doubted.items() if in_doubt}
    write_stored(_file(home), pins.model_copy(update={"doubtful": sorted(doubtful)}))
