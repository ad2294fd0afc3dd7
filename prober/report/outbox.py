"""Messages that wait to be sent. Each is a file for one chat, so that sending it is done by deleting it."""

import base64
import html
import itertools
import time
from pathlib import Path
from typing import Literal

from pydantic import Field

from prober.errors import InputError
from prober.files import Stored, keep_out_of_git, read_stored, write_stored

MAX_UTF16_UNITS = 4096
_KEPT_REJECTED = 50


class Message(Stored):
    schema_version: int = 1
    kind: Literal["text", "photo", "document"] = "text"
    content: str  # HTML, or a file in base64
    filename: str | None = None

    @classmethod
    def of_file(cls, kind: Literal["photo", "document"], filename: str, data: bytes) -> "Message":
        return cls(kind=kind, filename=filename, content=base64.b64encode(data).decode())


class Chats(Stored):
    schema_version: int = 1
    moved: dict[int, int] = Field(default_factory=dict)


class Held(Stored):
    """A run's line in the next digest."""

    schema_version: int = 1
    line: str


def texts(lines: list[str]) -> list[Message]:
    """Lines as HTML messages that fit, the first line in bold. Cut first and escape second."""
    limit = MAX_UTF16_UNITS // 2  # in characters, each of which may take two units
    pieces = [line[start : start + limit] for line in lines for start in range(0, len(line) or 1, limit)]
    groups: list[list[str]] = [[]]
    for piece in pieces:
        if len("\n".join([*groups[-1], piece])) > limit:
            groups.append([])
        groups[-1].append(piece)
    escaped = [[html.escape(piece.encode(errors="replace").decode()) for piece in group] for group in groups]
    escaped[0][0] = f"<b>{escaped[0][0]}</b>"
    return [Message(content=text) for group in escaped if (text := "\n".join(group).strip())]


def chat_of(path: Path) -> int:
    return int(path.stem.partition("_")[2])


def queued_s(path: Path) -> float:
    return int(path.stem.partition("_")[0]) / 1e9


class Outbox:
    def __init__(self, home: Path) -> None:
        self.folder = home / "outbox"
        self.lock = self.folder / "sender.lock"
        self._moved: dict[int, int] = {}  # also in memory, for when the disk is full

    def waiting(self) -> list[Path]:
        """The oldest first."""
        return sorted(self.folder.glob("[0-9]*_*[0-9].json"))

    def put(self, chat_ids: tuple[int, ...], messages: list[Message]) -> list[Path]:
        # Later than all that wait, even if the clock was set back.
        numbers = itertools.count(max([time.time_ns(), *(int(path.stem[:20]) + 1 for path in self.waiting()[-1:])]))
        placed = {self.folder / f"{next(numbers):020}_{chat_id}.json": one for one in messages for chat_id in chat_ids}
        keep_out_of_git(self.folder)
        for path, message in placed.items():
            write_stored(path, message)
        return list(placed)

    def reject(self, path: Path) -> None:
        path.rename(path.with_suffix(".rejected"))
        for old in self.rejected()[:-_KEPT_REJECTED]:
            old.unlink()

    def rejected(self) -> list[Path]:
        return sorted(self.folder.glob("*.rejected"))

    def _chats(self) -> dict[int, int]:
        path = self.folder / "chats.json"
        try:
            return read_stored(path, Chats, "").moved | self._moved
        except InputError:  # there is none, or a damaged one: Telegram names the new id again when it is next asked
            return self._moved

    def current_id(self, chat_id: int) -> int:
        """A group gets a new id when it becomes a supergroup."""
        return self._chats().get(chat_id, chat_id)

    def note_move(self, chat_id: int, new_id: int) -> None:
        self._moved[chat_id] = new_id
        write_stored(self.folder / "chats.json", Chats(moved=self._chats()))

    def owe(self, run_id: str, asked: bool) -> None:
        """Before a run begins, so that its report is made even if it never ends."""
        (self.folder / "owed").mkdir(parents=True, exist_ok=True)
        (self.folder / "owed" / f"{run_id}.{'asked' if asked else 'scheduled'}").touch()

    def owed(self) -> list[Path]:
        return sorted(self.folder.glob("owed/[0-9]*"))

    def hold(self, run_id: str, line: str) -> None:
        write_stored(self.folder / "digest" / f"{run_id}.json", Held(line=line))

    def held(self) -> list[Path]:
        return sorted(self.folder.glob("digest/[0-9]*.json"))
