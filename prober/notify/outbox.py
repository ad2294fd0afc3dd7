"""Messages that wait to be sent. Each is a file for one chat, so that sending it is done by deleting it."""

import base64
import contextlib
import html
import itertools
import re
import time
from pathlib import Path
from typing import Literal

from pydantic import Field

from prober.errors import InputError
from prober.files import Stored, keep_out_of_git, read_before_replacing, read_stored, set_aside, write_stored
from prober.secret import printable

MAX_UTF16_UNITS = 4096
GENERAL_TOPIC = 0
_NAME = re.compile(r"(?P<queued_ns>\d{20})_(?P<chat_id>-?\d+)")


class Message(Stored):
    schema_version: int = 1
    kind: Literal["text", "photo", "document"] = "text"
    content: str  # HTML, or a file in base64
    filename: str | None = None
    topic: int | None = None  # of a forum. None stands for the one that gets the reports.
    refusal: str | None = None  # why it was set aside

    @property
    def data(self) -> bytes:
        return base64.b64decode(self.content)

    @property
    def lines(self) -> list[str]:
        """Without markup."""
        if self.kind != "text":
            return [f"The file {self.filename}."]
        return html.unescape(re.sub("</?b>", "", self.content)).split("\n")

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


class Told(Stored):
    """What the owner last heard of a suite at a site."""

    schema_version: int = 1
    gist: list[str]


def cause_of(text: str) -> str:
    """Two messages with the same cause differ only in their figures."""
    return re.sub(r"[-+]?[\d.]*\d", "#", text)


def file_name(title: str) -> str:
    return f"{title.replace('/', '-').lower().encode()[:200].decode(errors='ignore')}.json"


def texts(lines: list[str], topic: int | None = None) -> list[Message]:
    """Lines as HTML messages that fit, the first line in bold. Cut first and escape second."""
    limit = MAX_UTF16_UNITS // 2  # in characters, each of which may take two units
    pieces = [
        line[start : start + limit] for line in map(printable, lines) for start in range(0, len(line) or 1, limit)
    ]
    groups: list[list[str]] = [[]]
    for piece in pieces:
        if len("\n".join([*groups[-1], piece])) > limit:
            groups.append([])
        groups[-1].append(piece)
    escaped = [[html.escape(piece.encode(errors="replace").decode()) for piece in group] for group in groups]
    escaped[0][0] = f"<b>{escaped[0][0]}</b>"
    return [Message(content=text, topic=topic) for group in escaped if (text := "\n".join(group).strip())]


def is_queued_name(path: Path) -> bool:
    """As against that of a copy, or of any other file."""
    return bool(_NAME.fullmatch(path.stem))


def chat_of(path: Path) -> int:
    return int(path.stem.partition("_")[2])


def queued_s(path: Path) -> float:
    return int(path.stem.partition("_")[0]) / 1e9


class Outbox:
    def __init__(self, home: Path) -> None:
        self.folder = home / "outbox"
        self._chats_file = self.folder / "chats.json"
        self._moved: dict[int, int] = {}  # also in memory, for when the disk is full

    def waiting(self) -> list[Path]:
        """The oldest first."""
        return sorted(filter(is_queued_name, self.folder.glob("*.json")))

    def strays(self) -> list[Path]:
        """Files that lie among the messages and were never queued, such as the copies that a sync program leaves."""
        found = self.folder.glob("[!.]*.json")
        return [path for path in found if path != self._chats_file and not is_queued_name(path)]

    def put(self, chat_ids: tuple[int, ...], messages: list[Message]) -> list[Path]:
        # Later than all that wait, even if the clock was set back.
        numbers = itertools.count(max([time.time_ns(), *(int(path.stem[:20]) + 1 for path in self.waiting()[-1:])]))
        placed = {self.folder / f"{next(numbers):020}_{chat_id}.json": one for one in messages for chat_id in chat_ids}
        keep_out_of_git(self.folder)
        for path, message in placed.items():
            write_stored(path, message)
        return list(placed)

    def reject(self, path: Path, why: str) -> None:
        aside = set_aside(path, ".rejected")
        with contextlib.suppress(InputError, OSError):  # a damaged file stays as it is
            write_stored(aside, read_stored(aside, Message, "").model_copy(update={"refusal": why}))

    def rejected(self) -> list[Path]:
        """Those of which the owner has not heard yet."""
        return sorted(self.folder.glob("*.rejected"))

    def archive(self, rejected: Path) -> None:
        (self.folder / "set-aside").mkdir(exist_ok=True)
        set_aside(rejected.rename(self.folder / "set-aside" / f"{rejected.stem}.new"), ".rejected")

    def _chats(self) -> dict[int, int]:
        try:
            return read_stored(self._chats_file, Chats, "").moved | self._moved
        except InputError:  # there is none, or a damaged one: Telegram names the new id again when it is next asked
            return self._moved

    def current_id(self, chat_id: int) -> int:
        """A group gets a new id when it becomes a supergroup."""
        return self._chats().get(chat_id, chat_id)

    def note_move(self, chat_id: int, new_id: int) -> None:
        self._moved[chat_id] = new_id
        with contextlib.suppress(OSError):
            read_before_replacing(self._chats_file, Chats)
            write_stored(self._chats_file, Chats(moved=self._chats()))

    def last_told(self, title: str) -> list[str] | None:
        told = read_before_replacing(self.folder / "told" / file_name(title), Told)
        return told.gist if told else None

    def note_told(self, title: str, gist: list[str]) -> None:
        write_stored(self.folder / "told" / file_name(title), Told(gist=gist))

    def mark_report_pending(self, run_id: str, asked: bool) -> None:
        """Before a run begins, so that its report is made even if it never ends."""
        (self.folder / "owed").mkdir(parents=True, exist_ok=True)
        (self.folder / "owed" / f"{run_id}.{'asked' if asked else 'scheduled'}").touch()

    def pending_reports(self) -> list[Path]:
        return sorted(self.folder.glob("owed/[0-9]*"))

    def add_to_digest(self, run_id: str, line: str) -> None:
        write_stored(self.folder / "digest" / f"{run_id}.json", Held(line=line))

    def held(self) -> list[Path]:
        return sorted(self.folder.glob("digest/[0-9]*.json"))
