"""The home: the folder that holds a tester's settings, rooms, suites and results."""

import unicodedata
from dataclasses import dataclass
from functools import cached_property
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

    @property
    def heartbeat_file(self) -> Path:
        return self.state / "heartbeat-url"

    def pause(self, paused: bool) -> None:
        self.require()
        self.made_state()
        self.pause_file.touch() if paused else self.pause_file.unlink(missing_ok=True)

    def check_schedule(self) -> Settings:
        """The settings, if every room and suite that they name can be read."""
        settings, path = self.settings(), self.settings_file()
        for index, entry in enumerate(settings.schedule):
            try:
                self.site(entry.room, entry.distance)
                _, suite = self.suite(entry.suite)
                if entry.quick and not suite.quick:
                    raise InputError(f"the suite '{entry.suite}' has no quick form. Remove 'quick'.")
            except InputError as error:
                assert path
                raise yaml_file.error_at(path, ("schedule", index), str(error)) from None
        return settings

    def files(self, folder: str) -> dict[str, Path]:
        """The YAML files of `cases` or `rooms` by name. The home's win over the shipped ones."""
        own = yaml_files(self.root / folder)
        hidden = {name.lower() for name in own}
        return {name: path for name, path in yaml_files(SHIPPED / folder).items() if name not in hidden} | own

    def settings_file(self) -> Path | None:
        return next(iter(yaml_files(self.root, "prober").values()), None)

    def settings(self) -> Settings:
        """Read once, so that an edit does not reach a run that is under way. A new `Home` reads them again."""
        return self._settings

    @cached_property
    def _settings(self) -> Settings:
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
    keys = yaml_file.top_level_keys(path)
    if "tests" in keys or ("suite" in keys and "scenarios" not in keys):
        return yaml_file.load(path, CaseFile).as_suite()
    return yaml_file.load(path, Suite)


def yaml_files(folder: Path, only: str | None = None) -> dict[str, Path]:
    """Letter case tells no two names apart, as on a Mac."""
    files: dict[str, Path] = {}
    for path in sorted(folder.glob("[!.]*")):
        name = _name(path).lower()
        if path.suffix.lower() in SUFFIXES and only in (None, name):
            if name in files:
                raise InputError(f"{path}: has the same name as {files[name].name}. Remove one.")
            files[name] = path
    return {_name(path): path for path in files.values()}
