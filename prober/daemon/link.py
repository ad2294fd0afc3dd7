"""The daemon's connection to Telegram, made anew for a new token or address, and after a sleep."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable
from functools import partial

from prober.daemon.notifier import Notifier
from prober.daemon.polling import BotCommand, CommandPoller
from prober.notify.telegram import Sender, connected

_ROUND_S = 0.5  # between two rounds of sending
_RECONNECT_S = 30.0
_FAREWELL_S = 5.0  # for the last messages, when the daemon ends


class TelegramLink:
    """Runs the tasks that send texts, upload files and take commands."""

    def __init__(self, notifier: Notifier, on_command: Callable[[BotCommand], None]) -> None:
        self._notifier = notifier
        self._on_command = on_command
        self.commands = CommandPoller(notifier, on_command)
        self._token_and_url: tuple[str, str] | None = None
        self._task: asyncio.Task[None] | None = None
        self._sender: Sender | None = None
        self._errors: dict[str, str] = {}  # by the activity that failed

    @property
    def is_catching_up(self) -> bool:
        """Whether commands from before this connection may still be on their way."""
        return self._task is not None and not self.commands.caught_up

    @property
    def trouble(self) -> str | None:
        """The reason why messages do not go out, or would not."""
        reasons = list(self._errors.values())
        if self._sender:
            reasons += [f"Not sent yet: {problem}" for problem in self._sender.problems.values()]
        return reasons[0] if reasons else self.commands.outage

    def follow(self, token: str | None) -> None:
        """Connect anew if the token, or the address in the notifier's settings, has changed.

        With no chat left, the last connection stays, to tell the chats that were removed.
        """
        settings = self._notifier.settings
        if token and settings.chat_ids and (token, settings.base_url) != self._token_and_url:
            if self._token_and_url:
                self.commands = CommandPoller(self._notifier, self._on_command)
            self._token_and_url = (token, settings.base_url)
            self.reconnect()

    def reconnect(self) -> None:
        if self._task:
            self._task.cancel()
        if self._token_and_url:
            self.commands.caught_up = False
            serve = partial(self._serve, *self._token_and_url)
            self._task = asyncio.create_task(self._repeat("Connecting", serve, _RECONNECT_S))

    async def _repeat(
        self, activity: str, work: Callable[[], Awaitable[None]], pause_s: float
    ) -> None:
        """Do the work again and again, and keep its last error for `trouble`."""
        while True:
            try:
                await work()
                self._errors.pop(activity, None)
            except Exception as error:  # whatever it is, sending must not end
                # The error's own text may hold a proxy's password.
                cause = error.strerror if isinstance(error, OSError) else type(error).__name__
                remedy = "Check the outbox's folder and any proxy."
                self._errors[activity] = f"{activity} failed ({cause}). {remedy}"
            await asyncio.sleep(pause_s)

    async def _serve(self, token: str, base_url: str) -> None:
        settings = self._notifier.settings.model_copy(update={"base_url": base_url})
        async with (
            connected(settings, token, self.commands.note_time) as bot,
            asyncio.TaskGroup() as tasks,
        ):
            self._errors.clear()
            self._sender = sender = Sender(bot, self._notifier.outbox, settings.topics)

            async def send_texts() -> None:
                sender.topics = self._notifier.settings.topics
                await self._notifier.send(sender)

            send_files = partial(sender.round, files=True)
            tasks.create_task(self._repeat("Sending", send_texts, _ROUND_S))
            tasks.create_task(self._repeat("Uploading", send_files, _ROUND_S))
            tasks.create_task(self.commands.listen(bot))

    async def close(self) -> None:
        """Give the messages that wait a few seconds more, and then disconnect."""
        if not self._task:
            return
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_FAREWELL_S):
                while self._notifier.outbox.waiting() or self._notifier.unstored:
                    await asyncio.sleep(0.1)
        self._task.cancel()
        await asyncio.wait([self._task])
