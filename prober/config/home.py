"""The home: the folder that holds a tester's settings, rooms, suites and results."""

import unicodedata
from dataclasses import dataclass
from pathlib import Path

from prober import SHIPPED
from prober.config import yaml_file
from prober.config.room import Room, Site
from prober.config.settings import Settings
from prober.config.suite import Suite
from prober.config.sutando import CaseFile
from prober.errors import InputError
from prober.files import keep_out_of_git

SUFFIXES = (".yaml", ".yml")


@dataclass(frozen=True)
class Home:
    root: Path

    def require(self) -> None:
        """A mistyped home would fall back on the shipped room, without the tester's ceiling or baseline."""
        if not self.root.is_dir():
            raise InputError(f"{self.root}: there is no such folder. Check --home, or make the folder.")

    @property
    def state(self) -> Path:
        return self.root / "state"

    def made_state(self) -> Path:
        keep_out_of_git(self.state)
        return self.state

    @property
    def room_lock(self) -> Path:
        return self.state / "room.lock"

    @property
    def daemon_lock(self) -> Path:
        return self.state / "daemon.lock"

    @property
    def daemon_notes(self) -> Path:
        return self.state / "daemon.json"

    @property
    def pause_file(self) -> Path:
        return self.state / "paused"

    @property
    def token_file(self) -> Path:
        return self.state / "telegram-token"

    def pause(self, paused: bool) -> None:
        self.require()
        self.made_state()
        self.pause_file.touch() if paused else self.pause_file.unlink(missing_ok=True)

    def check_schedule(self) -> Settings:
        """The settings, if every room and suite that they name can be read."""
        settings = self.settings()
        for entry in settings.schedule:
            self.site(entry.room, entry.distance)
            if entry.quick and not self.suite(entry.suite)[1].quick:
                raise InputError(
                    f"{self.settings_file()}: the suite '{entry.suite}' has no quick form. Remove 'quick'."
                )
            self.suite(entry.suite)
        return settings

    def files(self, folder: str) -> dict[str, Path]:
        """The YAML files of `cases` or `rooms` by name. The home's win over the shipped ones."""
        return yaml_files(SHIPPED / folder) | yaml_files(self.root / folder)

    def settings_file(self) -> Path | None:
        return yaml_files(self.root, "prober.*").get("prober")

    def settings(self) -> Settings:
        path = self.settings_file()
        return yaml_file.load(path, Settings) if path else Settings()

    def site(self, room: str, distance_m: float, simulated: bool = False) -> Site:
        if not simulated:
            self.require()
        path = self._find("rooms", "room", room)
        return Site(_name(path), yaml_file.load(path, Room), distance_m, simulated)

    def suite(self, name: str) -> tuple[str, Suite]:
        path = self.suite_file(name)
        return _name(path), read_suite(path)

    def suite_file(self, name: str) -> Path:
        return self._find("cases", "suite", name)

    def _find(self, folder: str, what: str, name: str) -> Path:
        files = self.files(folder)
        for path in (self.root / name, Path(name)):
            if path.suffix.lower() in SUFFIXES and path.is_file():
                return path
        wanted = unicodedata.normalize("NFC", name)
        alike = (path for key, path in files.items() if wanted.lower() in (key.lower(), f"{key}{path.suffix}".lower()))
        if found := files.get(wanted) or next(alike, None):
            return found
        raise InputError(f"{self.root / folder}: there is no {what} '{name}'. {yaml_file.suggest(name, files)}")


def _name(path: Path) -> str:
    return unicodedata.normalize("NFC", path.stem)  # macOS may store an umlaut decomposed


def read_suite(path: Path) -> Suite:
    if "tests" in yaml_file.top_level_keys(path):
        return yaml_file.load(path, CaseFile).as_suite()
    return yaml_file.load(path, Suite)


def yaml_files(folder: Path, pattern: str = "*") -> dict[str, Path]:
    files: dict[str, Path] = {}
    for path in sorted(folder.glob(pattern)):
        if path.suffix.lower() in SUFFIXES and not path.name.startswith("."):
            if (name := _name(path)) in files:
                raise InputError(f"{path}: has the same name as {files[name].name}. Remove one.")
            files[name] = path
    return files
