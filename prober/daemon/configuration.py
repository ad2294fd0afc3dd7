"""The daemon's settings and token: the last good ones, and what is wrong with those on the disk."""

import contextlib
from pathlib import Path

from prober.config import yaml_file
from prober.config.home import Home
from prober.config.settings import Settings, Telegram
from prober.daemon.status import Contact
from prober.errors import InputError
from prober.files import sha256
from prober.notify.telegram import read_token


def settings_sha256(home: Home) -> str:
    path = home.settings_file()
    return sha256(path) if path else ""


class Configuration:
    def __init__(self, root: Path, contact: Contact | None) -> None:
        """Raises if something is wrong that the owner cannot be told of."""
        self._root = root
        self.settings = Settings(telegram=self._telegram_section() or _telegram_of(contact))
        self.sha256 = ""
        self.token: str | None = None
        self.mistake: str | None = None
        self.token_trouble: str | None = None
        self._last_mistake: str | None = None
        self.refresh()
        self.mistake = self._last_mistake
        if trouble := self.token_trouble or (not self.settings.telegram.chat_ids and self.mistake):
            raise InputError(trouble)

    def _telegram_section(self) -> Telegram | None:
        with contextlib.suppress(InputError):
            if path := Home(self._root).settings_file():
                found = yaml_file.load(path, Settings, only="telegram").telegram
                return found if found.chat_ids else None
        return None

    @property
    def contact(self) -> Contact | None:
        telegram = self.settings.telegram
        return Contact(**telegram.model_dump(include=set(Contact.model_fields))) if telegram.chat_ids else None

    @property
    def is_usable(self) -> bool:
        return self._last_mistake is None

    def _read_settings(self, home: Home) -> None:
        stamp = settings_sha256(home)
        if stamp and stamp == self.sha256 and self.is_usable and not self.token_trouble:
            return
        if home.settings() == Settings() and self.settings.telegram.chat_ids:
            raise InputError(f"{self._root / 'prober.yaml'}: is empty or gone. Put its settings back.")
        self.settings, self.sha256 = home.settings(), stamp

    def refresh(self) -> None:
        home, mistake = Home(self._root), None
        try:
            self._read_settings(home)
        except (InputError, OSError) as error:
            mistake = str(error)
        if mistake in (None, self._last_mistake):  # once alone, it may be a file that an editor is still writing
            self.mistake = mistake
        self._last_mistake, self.token_trouble = mistake, None
        try:
            self.token = read_token(home, self.settings.telegram) if self.settings.telegram.chat_ids else self.token
        except InputError as error:
            self.token_trouble = str(error)


def _telegram_of(contact: Contact | None) -> Telegram:
    return Telegram().model_copy(update=dict(contact or {}))
