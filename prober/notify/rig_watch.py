"""Tells the owner once of each cause that keeps a run from testing, and once when it is over."""

from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from pathlib import Path

from pydantic import Field

from prober.errors import InputError
from prober.files import Stored, read_before_replacing, read_stored, write_stored
from prober.notify.outbox import cause_of, file_name


class Breakdown(Stored):
    """Why one scheduled run cannot test. It is stored in `state/broken/` while it lasts."""

    schema_version: int = 1
    since: datetime
    finding: str
    earlier_findings: list[str] = Field(default_factory=list)  # other causes that were told
    of_rig: bool = True  # else the cause lies in a file


def _breakdown_lines(title: str, finding: str, of_rig: bool) -> list[str]:
    heading = "THE RIG IS BROKEN" if of_rig else "A RUN CANNOT START"
    outlook = "The subject is not being tested. You will hear when it is again."
    return [f"{heading}: {title}", finding, outlook]


class RigWatch:
    """Watches each scheduled run apart, so that one that works does not hide one that cannot."""

    def __init__(self, state: Path) -> None:
        self._folder = state / "broken"

    def files(self) -> list[Path]:
        return sorted(self._folder.glob("[!.]*.json"))

    def findings(self) -> dict[str, str]:
        """Return what is wrong with each broken run, by its title in lower case."""
        remedy = "The next run shows whether the rig works."
        found = {}
        for path in self.files():
            try:
                found[path.stem] = read_stored(path, Breakdown, remedy).finding
            except InputError as error:
                found[path.stem] = str(error)
        return found

    def keep_only(self, titles: Iterable[str]) -> None:
        """Forget the breakdowns of all runs but these."""
        # A room file may make a run simulated, though its entry does not say so.
        names = {file_name(title + label) for title in titles for label in ("", " (SIMULATED)")}
        for path in self.files():
            if path.name not in names and read_before_replacing(path, Breakdown):
                path.unlink()

    def note(
        self,
        title: str,
        finding: str | None,
        tell: Callable[[list[str]], object],
        of_rig: bool = True,
    ) -> None:
        """Note how a run went, and call `tell` for a new cause or for the end of a breakdown.

        It tells first and stores second, so a crash between them repeats a message and loses none.

        Args:
            finding: What kept the run from testing, or None if it tested.
            of_rig: Whether the cause lies in the rig, and not in a file.
        """
        path = self._folder / file_name(title)
        was_broken = path.exists()
        before = read_before_replacing(path, Breakdown)
        if finding:
            told = [*before.earlier_findings, before.finding] if before else []
            others = [one for one in told if cause_of(one) != cause_of(finding)]
            if cause_of(finding) not in map(cause_of, told):
                tell(_breakdown_lines(title, finding, of_rig))
            since = before.since if before else datetime.now(UTC)
            now = Breakdown(since=since, finding=finding, earlier_findings=others, of_rig=of_rig)
            write_stored(path, now)
        elif was_broken:
            what = "The run" if before and not before.of_rig else "The rig"
            tell([f"{what} works again: {title}"])
            path.unlink(missing_ok=True)
