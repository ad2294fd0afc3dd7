"""Takes the owner's commands from Telegram. Only fresh ones from an allowed chat are passed on."""

import asyncio
import logging
import time
from collections.abc import Callable

import telegram
from telegram import error as errors

STALE_S = 120.0
_NEVER_STALE = ("/pause", "/stop")  # sent while the laptop slept, they must still keep it quiet
_POLL_S = 50
_FIRST_PAUSE_S, _LONGEST_PAUSE_S = 1.0, 60.0

log = logging.getLogger(__name__)


class Commands:
    def __init__(
        self,
        bot: telegram.Bot,
        allowed: Callable[[int], bool],
        obey: Callable[[int, str, list[str]], None],
        answer: Callable[[int, list[str]], None],
    ) -> None:
        self._bot, self._allowed, self._obey, self._answer = bot, allowed, obey, answer
        # One from before our start may have been obeyed by a daemon that was killed before it could confirm that.
        self._started_s = int(time.time())
        self.problem: str | None = None

    async def listen(self) -> None:
        name, offset, pause_s = None, None, _FIRST_PAUSE_S
        while True:
            try:
                name = name or (await self._bot.get_me()).username
                updates = await self._bot.get_updates(offset, timeout=_POLL_S, allowed_updates=["message"])
            except Exception as error:  # whatever it is, the schedule must go on
                conflict = isinstance(error, errors.Conflict)
                self.problem = (
                    "Another program reads this bot's commands. Give each daemon its own bot." if conflict else None
                )
                log.debug("no commands: %s", type(error).__name__)
                await asyncio.sleep(pause_s)
                pause_s = min(2 * pause_s, _LONGEST_PAUSE_S)
                continue
            self.problem, pause_s = None, _FIRST_PAUSE_S
            for update in updates:
                offset = update.update_id + 1
                if update.message and not update.message.forward_origin:  # an edit is no `message`
                    try:
                        self._take(update.message, name or "")
                    except Exception:
                        log.exception("a command failed")
            await asyncio.sleep(0 if updates else _FIRST_PAUSE_S)

    def _take(self, message: telegram.Message, own_name: str) -> None:
        first, *arguments = (message.text or "").split() or [""]
        command, _, addressee = first.lower().partition("@")
        if not (command.startswith("/") and addressee in ("", own_name.lower()) and self._allowed(message.chat_id)):
            return
        stale = message.date.timestamp() < max(self._started_s, time.time() - STALE_S)
        if stale and command not in _NEVER_STALE:
            self._answer(message.chat_id, [f"{command[:20]} came too late, and was ignored. Send it again."])
        else:
            self._obey(message.chat_id, command[1:], arguments)
