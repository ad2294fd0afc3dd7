"""The daemon's connection to Telegram. It is made anew for a new token or address, and after a sleep."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable
from functools import partial

from prober.daemon.notifier import Notifier
from prober.daemon.polling import BotCommand, CommandPoller
from prober.notify.telegram import Sender, connected

_ROUND_S = 0.5
_RECONNECT_S = 30.0
_FAREWELL_S = 5.0


class Link:
    def __init__(self, notifier: Notifier, obey: Callable[[BotCommand], None]) -> None:
        self._notifier, self._obey = notifier, obey
        self.commands = CommandPoller(notifier, obey)
        self._bot: tuple[str, str] | None = None  # its token and address
        self._task: asyncio.Task[None] | None = None
        self._sender: Sender | None = None
        self._errors: dict[str, str] = {}

    @property
    def is_catching_up(self) -> bool:
        return self._task is not None and not self.commands.caught_up

    @property
    def trouble(self) -> str | None:
        """Why messages do not go out, or would not."""
        waits = [f"Not sent yet: {one}" for one in self._sender.problems.values()] if self._sender else []
        return next(iter([*self._errors.values(), *waits]), self.commands.outage)

    def follow(self, token: str | None) -> None:
        """The notifier's settings. Without any chat, the last connection stays, to say farewell."""
        settings = self._notifier.settings
        if token and settings.chat_ids and (token, settings.base_url) != self._bot:
            self.commands = CommandPoller(self._notifier, self._obey) if self._bot else self.commands
            self._bot = token, settings.base_url
            self.reconnect()

    def reconnect(self) -> None:
        if self._task:
            self._task.cancel()
        if self._bot:
            self.commands.caught_up = False
            self._task = asyncio.create_task(
                self._keep_on("Connecting", partial(self._serve, *self._bot), _RECONNECT_S)
            )

    async def _keep_on(self, what: str, work: Callable[[], Awaitable[None]], pause_s: float) -> None:
        while True:
            try:
                await work()
                self._errors.pop(what, None)
            except Exception as error:  # whatever it is, sending must not end. Its text may hold a proxy's password.
                cause = error.strerror if isinstance(error, OSError) else type(error).__name__
                self._errors[what] = f"{what} failed ({cause}). Check the outbox's folder and any proxy."
            await asyncio.sleep(pause_s)

    async def _serve(self, token: str, base_url: str) -> None:
        settings = self._notifier.settings.model_copy(update={"base_url": base_url})
        async with connected(settings, token, self.commands.note_time) as bot, asyncio.TaskGroup() as tasks:
            self._errors.clear()
            self._sender = sender = Sender(bot, self._notifier.outbox, settings.topics)

            async def send_texts() -> None:
                sender.topics = self._notifier.settings.topics
                await self._notifier.send(sender)

            tasks.create_task(self._keep_on("Sending", send_texts, _ROUND_S))
            tasks.create_task(self._keep_on("Uploading", partial(sender.round, files=True), _ROUND_S))
            tasks.create_task(self.commands.listen(bot))

    async def close(self) -> None:
        """What waits gets a few seconds more."""
        if not self._task:
            return
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_FAREWELL_S):
                while self._notifier.outbox.waiting() or self._notifier.n_unstored:
                    await asyncio.sleep(0.1)
        self._task.cancel()
        await asyncio.wait([self._task])
