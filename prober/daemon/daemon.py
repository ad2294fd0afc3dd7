"""The daemon's loop: it starts what is due, and notes how that went."""

import asyncio
import contextlib
import logging
import os
import signal
import time
from collections.abc import Coroutine
from functools import partial
from typing import Any

import tzlocal

from prober import locks
from prober.config.home import Home
from prober.config.schedule import daily, next_time
from prober.daemon import status
from prober.daemon.agenda import Agenda, Due
from prober.daemon.commands import Commands
from prober.daemon.herald import Herald
from prober.daemon.job import Answer, Job, Request
from prober.daemon.orders import obey
from prober.errors import InputError
from prober.files import remove_drafts, write_stored
from prober.report.telegram import Sender, connected

TICK_S = 0.5
AWAY_S = 900.0  # the owner hears of a gap this long between two daemons
_SHORT_JOB_S = 600.0
_FAREWELL_S = 5.0

log = logging.getLogger(__name__)


class Daemon:
    def __init__(self, home: Home, token: str | None) -> None:
        self.home, self._token, self._zone = home, token, tzlocal.get_localzone()
        self.settings, self._stamp = home.settings(), self._settings_stamp()
        self.herald = Herald(home, self.settings.telegram)
        self._notes = self._written = status.read_notes(home)
        self._advanced_s = min(self._notes.done_until_s or time.time(), time.time())
        self.agenda = Agenda(self.settings, self._advanced_s, self._zone)
        self.problems: dict[str, str] = {}
        self._job: Job | None = None
        self._tasks: set[asyncio.Task[None]] = set()
        self._beat_s = self._settle_at_s = 0.0

    @property
    def running(self) -> Job | None:
        """The job that is a run, if one is."""
        return self._job if self._job and self._job.request.entry else None

    def _settings_stamp(self) -> tuple[int, int] | None:
        path = self.home.settings_file()
        return (path.stat().st_mtime_ns, path.stat().st_size) if path else None

    def _problem(self, name: str, text: str | None, heading: str | None = None) -> None:
        """With a `heading`, the owner is told of it, once until it is over."""
        if text and name not in self.problems:
            self.herald.tell([heading, text]) if heading else log.warning("%s", text)
        self.problems = {key: value for key, value in (self.problems | {name: text or ""}).items() if value}

    def _spawn(self, work: Coroutine[Any, Any, None]) -> None:
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)

    async def serve(self, last_seen_s: float | None) -> None:
        ended = asyncio.Event()
        for ending in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(ending, ended.set)
        for folder in (
            self.herald.outbox.folder,
            self.home.state,
            *(self.home.root / x for x in ("calibration", "fixtures")),
        ):
            remove_drafts(folder)
        if last_seen_s and time.time() - last_seen_s > AWAY_S:
            self.herald.tell(["The prober is running again.", f"Nothing was tested since {status.clock(last_seen_s)}."])
        async with contextlib.AsyncExitStack() as stack:
            sender = await self._connect(stack)
            while not ended.is_set():
                try:
                    self._tick(time.time())
                    self._problem("tick", None)
                except Exception as error:  # whatever it is, the owner must hear of it
                    self._problem("tick", f"{type(error).__name__}: {error}", "The daemon is stuck, and tests nothing.")
                with contextlib.suppress(OSError):  # a full disk is found and told by the next run
                    self._write_notes()
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(ended.wait(), TICK_S)
            if self._job:
                self._job.stop()
            await asyncio.gather(*self._tasks, return_exceptions=True)
            self.herald.tell(["The prober was stopped.", "Nothing is tested until it is started again."])
            if sender:
                await sender.drain(self.herald.outbox.waiting(), _FAREWELL_S)

    async def _connect(self, stack: contextlib.AsyncExitStack) -> Sender | None:
        if not self._token:
            return None
        bot = await stack.enter_async_context(connected(self.settings.telegram, self._token))
        sender = Sender(bot, self.herald.outbox)
        commands = Commands(
            bot, self._is_allowed, partial(obey, self), lambda chat_id, lines: self.herald.tell(lines, chat_id)
        )

        async def keep_sending() -> None:
            while True:
                with contextlib.suppress(OSError):
                    await self.herald.send(sender)
                self._problem("sending", next((f"Not sent yet: {one}" for one in sender.problems.values()), None))
                self._problem("commands", commands.problem)
                await asyncio.sleep(TICK_S)

        for work in (keep_sending(), commands.listen()):
            stack.callback(asyncio.create_task(work).cancel)
        return sender

    def _is_allowed(self, chat_id: int) -> bool:
        return any(chat_id in (one, self.herald.outbox.current_id(one)) for one in self.settings.telegram.chat_ids)

    def _reload(self) -> None:
        if (stamp := self._settings_stamp()) == self._stamp:
            return
        self._stamp = stamp
        try:
            self.settings = self.home.settings()
        except InputError as error:
            self._problem("settings", str(error), "The settings have a mistake, and nothing can be tested.")
            return
        self.problems = {}  # those that still hold are found again
        self.agenda = self.agenda.changed(self.settings, self._advanced_s)
        self.herald.settings = self.settings.telegram
        self._notes = self._notes.model_copy(update={"next_digest_s": None})

    def _tick(self, now_s: float) -> None:
        if abs(now_s - self._beat_s) >= status.HEARTBEAT_S:
            os.utime(self.home.daemon_lock)
            self._beat_s = now_s
        paused = self.home.pause_file.exists()
        if self.running and (paused or self.agenda.is_quiet(now_s)):
            self.running.stop()
        self._reload()
        self.herald.watch.keep_only([entry.title for entry in self.settings.schedule])
        for due in self.agenda.advance(now_s, paused):
            self._missed(due)
        self._advanced_s = now_s
        if not self._job and "settings" not in self.problems:
            self._start(now_s)
        self._digest(now_s)
        self._problem(
            "schedule", None if self.agenda.upcoming() else "Nothing is scheduled. See `schedule` in prober.yaml."
        )
        unheard = self.settings.telegram.chat_ids and not self._token
        self._problem(
            "token", "There is no token, so nothing is sent. Start the daemon again with one." if unheard else None
        )

    def _write_notes(self) -> None:
        """Only when something has changed, which the passing of time alone is not."""
        news = {"doing": self._doing(self.home.pause_file.exists()), "problems": self.problems}
        self._notes = self._notes.model_copy(update=news)
        if self._notes != self._written:
            self._notes = self._notes.model_copy(update={"done_until_s": self.agenda.done_until_s(self._advanced_s)})
            write_stored(self.home.daemon_notes, self._notes)
            self._written = self._notes

    def _doing(self, paused: bool) -> str:
        if self._job and self._job.request.entry:
            return f"Running {self._job.request.entry.title}."
        if due := next(iter(self.agenda.waiting.values()), None):
            return f"Waiting to run {due.entry.title}. {due.held_up_by if due.not_before_s else ''}".strip()
        upcoming = None if paused else self.agenda.upcoming()
        return f"Next: {upcoming[1].title}, on {status.clock(upcoming[0])}." if upcoming else ""

    def _missed(self, due: Due) -> None:
        text = f"{due.entry.title} was due on {status.clock(due.since_s)}. {due.held_up_by}"
        self._problem(f"missed {due.entry.title}", text, "A run was missed.")

    def _digest(self, now_s: float) -> None:
        telegram, due_s = self.settings.telegram, self._notes.next_digest_s
        if due_s is None or due_s <= now_s:
            self._notes = self._notes.model_copy(
                update={"next_digest_s": next_time([daily(telegram.digest_at)], now_s, self._zone)}
            )
            if due_s and telegram.reports != "every_run":
                self.herald.digest(status.status(self.home).lines())

    def _start(self, now_s: float) -> None:
        self.herald.catch_up()
        if self.herald.outbox.owed() and now_s >= self._settle_at_s and not locks.is_held(self.home.room_lock):
            self._settle_at_s = now_s + min(self.settings.retry_every, 60)
            self._job = Job(self.home.root, Request(action="settle"))
            self._spawn(self._settle(self._job))
        elif due := self.agenda.take(now_s):
            self._job = Job(self.home.root, Request(action="run", entry=due.entry, asked=due.asked))
            self._spawn(self._run(self._job, due))

    async def _finish(self, job: Job, deadline_s: float) -> Answer:
        try:
            return await job.run(deadline_s)
        except OSError as error:
            return Answer(state="failed", lines=[f"The prober cannot be started ({error.strerror})."])
        finally:
            self._job = None if self._job is job else self._job

    async def _settle(self, job: Job) -> None:
        answer = await self._finish(job, _SHORT_JOB_S)
        self._problem(
            "settle", " ".join(answer.lines) if answer.state == "failed" else None, "A report cannot be made."
        )

    async def _run(self, job: Job, due: Due) -> None:
        log.info("starting %s", due.entry.title)
        answer = await self._finish(job, due.entry.deadline + (due.entry.duration or 0))
        text, self._settle_at_s = " ".join(answer.lines), 0.0
        log.info("%s: %s", answer.state, text)
        if answer.state != "done" and due.asked:
            self.herald.tell([f"{due.entry.title} did not run.", text])
        elif answer.state == "deferred":
            self.agenda.defer(due, text, time.time())
        elif answer.state == "failed":
            self.herald.broken(due.entry.title, text)
        elif text:
            self._notes = self._notes.model_copy(update={"last_run": f"{status.clock(time.time())}, {text}"})
            self._problem(f"missed {due.entry.title}", None)

    def answer_with(self, request: Request, chat_id: int) -> None:
        async def answer() -> None:
            self.herald.tell(
                (await self._finish(Job(self.home.root, request), _SHORT_JOB_S)).lines or ["Done."], chat_id
            )

        self._spawn(answer())
