"""Tells the owner once for each cause that keeps a scheduled run from testing, and once when it tests again."""

from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from pathlib import Path

from pydantic import Field

from prober.errors import InputError
from prober.files import Stored, read_before_replacing, read_stored, write_stored
from prober.notify.outbox import cause_of, file_name


class Breakdown(Stored):
    schema_version: int = 1
    since: datetime
    finding: str
    earlier_findings: list[str] = Field(default_factory=list)
    of_rig: bool = True  # else it lies in a file


def breakdown_text(title: str, finding: str, of_rig: bool) -> list[str]:
    heading = "THE RIG IS BROKEN" if of_rig else "A RUN CANNOT START"
    return [f"{heading}: {title}", finding, "The subject is not being tested. You will hear when it is again."]


class RigWatch:
    """Each scheduled run is watched apart, so that one that works does not hide one that cannot."""

    def __init__(self, state: Path) -> None:
        self._folder = state / "broken"

    def files(self) -> list[Path]:
        return sorted(self._folder.glob("[!.]*.json"))

    def findings(self) -> dict[str, str]:
        """By the lower-case title of each run that is broken."""
        found = {}
        for path in self.files():
            try:
                found[path.stem] = read_stored(path, Breakdown, "The next run shows whether the rig works.").finding
            except InputError as error:
                found[path.stem] = str(error)
        return found

    def keep_only(self, titles: Iterable[str]) -> None:
        # A room file may make a run simulated, though its entry does not say so.
        names = {file_name(title + label) for title in titles for label in ("", " (SIMULATED)")}
        for path in self.files():
            if path.name not in names and read_before_replacing(path, Breakdown):
                path.unlink()

    def note(self, title: str, finding: str | None, tell: Callable[[list[str]], object], of_rig: bool = True) -> None:
        """Tells first and stores second, so that a crash between them repeats a message and loses none."""
        path = self._folder / file_name(title)
        was_broken, before = path.exists(), read_before_replacing(path, Breakdown)
        told = [*before.earlier_findings, before.finding] if before else []
        if finding and cause_of(finding) not in map(cause_of, told):
            tell(breakdown_text(title, finding, of_rig))
        if finding:
            earlier = [one for one in told if cause_of(one) != cause_of(finding)]
            since = before.since if before else datetime.now(UTC)
            write_stored(path, Breakdown(since=since, finding=finding, earlier_findings=earlier, of_rig=of_rig))
        elif was_broken:
            tell([f"{'The run' if before and not before.of_rig else 'The rig'} works again: {title}"])
            path.unlink(missing_ok=True)
