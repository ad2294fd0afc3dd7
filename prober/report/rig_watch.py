"""Tells the owner once when the rig breaks, and once when it is back."""

from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path

from prober.files import Stored, read_stored, write_stored


class Breakdown(Stored):
    schema_version: int = 1
    since: datetime
    finding: str


def breakdown_text(title: str, finding: str) -> list[str]:
    return [f"THE RIG IS BROKEN: {title}", finding, "The subject is not being tested. You will hear when it is again."]


class RigWatch:
    """Each scheduled run is watched apart, so that one that works does not hide one that cannot."""

    def __init__(self, state: Path) -> None:
        self._folder = state / "broken"

    def _file(self, title: str) -> Path:
        return self._folder / f"{title.replace('/', '-').lower()[:200]}.json"

    def breakdowns(self) -> dict[str, Breakdown]:
        paths = sorted(self._folder.glob("[!.]*.json"))
        return {path.stem: read_stored(path, Breakdown, "Delete it.") for path in paths}

    def keep_only(self, titles: list[str]) -> None:
        for path in set(self._folder.glob("[!.]*.json")) - set(map(self._file, titles)):
            path.unlink()

    def note(self, title: str, finding: str | None, tell: Callable[[list[str]], object]) -> None:
        """Tells first and stores second, so that a crash between them repeats a message and loses none."""
        path = self._file(title)
        if finding and not path.exists():
            tell(breakdown_text(title, finding))
            write_stored(path, Breakdown(since=datetime.now(UTC), finding=finding))
        elif path.exists() and not finding:
            tell([f"The rig works again: {title}"])
            path.unlink()
