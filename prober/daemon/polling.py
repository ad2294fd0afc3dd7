"""Takes the owner's commands from Telegram. Only fresh ones from an allowed chat are passed on."""

import asyncio
import contextlib
import email.utils
import logging
import time
from collections.abc import Callable
from dataclasses import dataclass

import httpx
import telegram
from telegram import error as errors

from prober.daemon.notifier import Notifier
from prober.notify.outbox import GENERAL_TOPIC
from prober.notify.telegram import MESSAGE_UPDATES, REFUSED_TOKEN
from prober.sleep import elapsed_s

STALE_S = 120.0
_NEVER_STALE = ("pause", "stop")  # sent while the laptop slept, they must still keep it quiet
_POLL_S = 50
_FIRST_PAUSE_S, _LONGEST_PAUSE_S = 1.0, 60.0
_SAME_CLOCK_S = 30.0  # Telegram's time comes in whole seconds, and late
_UNREACHABLE_POLLS = 2  # one that breaks off is usual

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class BotCommand:
    chat_id: int
    topic: int
    command: str
    arguments: list[str]
    bot_name: str
    in_a_group: bool
    addressed: bool  # to this bot by its name


class CommandPoller:
    def __init__(self, notifier: Notifier, obey: Callable[[BotCommand], None]) -> None:
        self._notifier, self._obey = notifier, obey
        self._started_s = elapsed_s()
        self._offset: int | None = None
        self._epoch_s: float | None = None  # Telegram's time at which `elapsed_s` was 0
        self.refusal: str | None = None  # of our polls, by Telegram
        self.outage: str | None = None
        self.caught_up = False  # all that was sent before this connection has been obeyed

    async def note_time(self, response: httpx.Response) -> None:
        with contextlib.suppress(KeyError, ValueError):
            self._epoch_s = email.utils.parsedate_to_datetime(response.headers["Date"]).timestamp() - elapsed_s()

    @property
    def clock_ahead_s(self) -> float | None:
        """The laptop's, against Telegram's."""
        if self._epoch_s is None:
            return None
        ahead_s = time.time() - elapsed_s() - self._epoch_s
        return ahead_s if abs(ahead_s) > _SAME_CLOCK_S else 0.0

    def _note_failure(self, error: Exception, n_failures: int) -> None:
        if isinstance(error, errors.Conflict):
            self.refusal = "Another program reads this bot's commands. Give each daemon its own bot."
        elif isinstance(error, errors.InvalidToken | errors.Forbidden):
            self.refusal = REFUSED_TOKEN
        elif n_failures >= _UNREACHABLE_POLLS:
            self.outage = f"Telegram cannot be reached ({type(error).__name__}). Check the network and any proxy."

    async def listen(self, bot: telegram.Bot) -> None:
        name, n_failures = None, 0
        while True:
            try:
                name = name or (await bot.get_me()).username
                wait_s = _POLL_S if self.caught_up and not n_failures else 0
                updates = await bot.get_updates(self._offset, timeout=wait_s, allowed_updates=MESSAGE_UPDATES)
            except Exception as error:  # whatever it is, the schedule must go on
                self._note_failure(error, n_failures := n_failures + 1)
                await asyncio.sleep(min(_FIRST_PAUSE_S * 2 ** min(n_failures - 1, 10), _LONGEST_PAUSE_S))
                continue
            # A short poll gets through even where another program takes the commands.
            if wait_s or self.refusal == REFUSED_TOKEN:
                self.refusal = None
            self.outage, n_failures = None, 0
            for update in updates:
                self._offset = update.update_id + 1
                if (message := update.message or update.channel_post) and not message.forward_origin:
                    try:
                        self._take(message, name or "")
                    except Exception:
                        log.exception("a command failed")
            self.caught_up = True
            await asyncio.sleep(0 if updates or not wait_s else _FIRST_PAUSE_S)

    def _is_stale(self, message: telegram.Message) -> bool:
        """One from before our start may have been obeyed by a daemon that was killed before it could confirm that."""
        now_s = time.time() - (self.clock_ahead_s or 0)
        return message.date.timestamp() < int(now_s - min(STALE_S, elapsed_s() - self._started_s))

    def _note_migration(self, message: telegram.Message) -> None:
        """Both the old group and the new supergroup get a message about it."""
        old_id, new_id = message.migrate_from_chat_id or message.chat_id, message.migrate_to_chat_id or message.chat_id
        if old_id != new_id and old_id in self._notifier.settings.chat_ids:
            self._notifier.outbox.note_move(old_id, new_id)

    def _take(self, message: telegram.Message, own_name: str) -> None:
        self._note_migration(message)
        first, *arguments = (message.text or "").split() or [""]
        typed, _, addressee = first.lower().partition("@")
        if not (
            typed.startswith("/") and addressee in ("", own_name.lower()) and self._notifier.allows(message.chat_id)
        ):
            return
        command, *tapped = typed[1:].split("_", 1)  # a tap sends /run_2 whole, and of /run 2 only the first word
        topic = (message.message_thread_id if message.is_topic_message else None) or GENERAL_TOPIC
        if self._is_stale(message) and command not in _NEVER_STALE:
            self._notifier.tell(
                [f"{typed[:20]} came too late, and was ignored. Send it again."], message.chat_id, topic
            )
        else:
            in_a_group = message.chat.type != telegram.Chat.PRIVATE
            self._obey(
                BotCommand(message.chat_id, topic, command, tapped + arguments, own_name, in_a_group, bool(addressee))
            )
