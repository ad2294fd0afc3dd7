"""The daemon's loop: it starts what is due, and notes how that went."""

import asyncio
import contextlib
import errno
import logging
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
from prober.daemon.bot_commands import obey
from prober.daemon.configuration import Configuration
from prober.daemon.job import Answer, Job, Request
from prober.daemon.link import Link
from prober.daemon.notifier import Notifier
from prober.daemon.polling import BotCommand
from prober.daemon.problems import Problems
from prober.daemon.scheduler import Due, Scheduler
from prober.daemon.self_check import SelfCheck
from prober.errors import InputError, warnings_to
from prober.files import read_before_replacing, remove_drafts, write_stored

TICK_S = 0.5
AWAY_S = 900.0  # the owner hears of a gap this long between two daemons
_SHORT_JOB_S = 600.0
_LONGEST_DAY_S = 25 * 3600.0
_CATCHING_UP_S = 60.0  # for the network to come back after a sleep, and with it any /pause

log = logging.getLogger(__name__)


class Daemon:
    def __init__(self, home: Home) -> None:
        """Raises if something is wrong that the owner cannot be told of."""
        self.home, self._zone = home, tzlocal.get_localzone()
        self._notes = status.read_notes(home) or status.DaemonState()
        self._written: status.DaemonState | None = None
        self.configuration = Configuration(home.root, self._notes.contact)
        self._settings = self.configuration.settings
        self.notifier = Notifier(home, self._settings.telegram)
        self._link = Link(self.notifier, partial(obey, self))
        self.problems = Problems(self._notes.problems, self.notifier.tell, self.notifier.breakdowns)
        self.remarks = Problems(self._notes.remarks, self.notifier.tell)
        self._check = SelfCheck(home, self.configuration, self._link, self.notifier, self.problems, self.remarks)
        self.scheduler = Scheduler(
            self._settings, min(self._notes.done_until_s or time.time(), time.time()), self._zone
        )
        self._job: Job | None = None
        self._tasks: set[asyncio.Task[None]] = set()
        self._gap_cause: str | None = None  # why the scheduler has not advanced
        self._reports_at_s = self._awake_since_s = 0.0  # on the monotonic clock

    @property
    def running(self) -> Job | None:
        """The job that is a run, if one is."""
        return self._job if self._job and self._job.request.entry else None

    @property
    def trouble_with_files(self) -> str | None:
        return self.problems.by_name.get("home") or self.configuration.mistake

    def _note(self, **fields: object) -> None:
        self._notes = self._notes.model_copy(update=fields)

    def _spawn(self, work: Coroutine[Any, Any, None]) -> None:
        def done(task: asyncio.Task[None]) -> None:
            self._tasks.discard(task)
            if not task.cancelled() and (error := task.exception()):
                self.problems.note("task", f"{type(error).__name__}: {error}", "The daemon met an error.")

        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(done)

    async def serve_until_signalled(self) -> None:
        ended = asyncio.Event()
        for ending in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(ending, ended.set)
        await self.serve(ended)

    async def serve(self, ended: asyncio.Event) -> None:
        last_seen_s = status.last_heartbeat_s(self.home)
        with contextlib.closing(self._check), warnings_to(self._warn):
            if not self._check.take_lock():
                raise InputError(f"{self.home.root}: a daemon is running here already. See `prober status`.")
            log.info("serving %s%s", self.home.root, "" if self._settings.telegram.chat_ids else ", without Telegram")
            self._begin(last_seen_s)
            heartbeats = asyncio.create_task(self._check.keep_calling_the_monitor())
            while not ended.is_set():
                try:
                    self._tick()
                    self.problems.note("tick", None, over="The daemon works again.")
                except Exception as error:  # whatever it is, the owner must hear of it
                    stuck = "The daemon is stuck, and tests nothing."
                    self.problems.note("tick", f"{type(error).__name__}: {error}", stuck)
                self._write_notes()
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(ended.wait(), TICK_S)
            heartbeats.cancel()
            await self._end()

    def _warn(self, text: str) -> None:
        if not text.startswith(str(self.home.root / "prober.")):  # a check of the files tells of those
            self.notifier.tell(["A file needs a look.", text])

    def _begin(self, last_seen_s: float | None) -> None:
        self._link.follow(self.configuration.token)
        for folder in ("outbox", "state", "calibration", "fixtures"):
            with contextlib.suppress(OSError):
                remove_drafts(self.home.root / folder)
        unreported = self._notes.running and not self.notifier.outbox.pending_reports()
        if last_seen_s and (self._notes.stopped or unreported or time.time() - last_seen_s > AWAY_S):
            killed = [f"It had ended without warning, during {self._notes.running}."] if self._notes.running else []
            gap = f"Nothing was tested since {status.clock(last_seen_s)}."
            self.notifier.tell(["The prober is running again.", *killed, gap])
        self._note(started_s=time.time(), stopped=False)
        self._awake_since_s = time.monotonic()

    async def _end(self) -> None:
        for job in filter(None, [self._job, self._check.job]):
            job.stop()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        self.notifier.tell(["The prober was stopped.", "Nothing is tested until it is started again."])
        self._note(stopped=True)
        self._write_notes()
        await self._link.close()

    def _follow_the_settings(self) -> None:
        self._check.settings()
        before, self._settings = self._settings, self.configuration.settings
        if self._settings != before:
            for chat_id in set(before.telegram.chat_ids) - set(self._settings.telegram.chat_ids):
                self.notifier.tell(["This chat is no longer in prober.yaml, and gets no more reports."], chat_id)
            self.scheduler = self.scheduler.changed(self._settings, self.scheduler.advanced_s)
            self.notifier.settings = self._settings.telegram
            if before.schedule and before.telegram.digest_at != self._settings.telegram.digest_at:
                self._note(next_digest_s=None)
        self._link.follow(self.configuration.token)

    def _follow_the_pause_file(self) -> bool:
        if (paused := self.home.pause_file.exists()) != self._notes.paused:
            self.notifier.tell(["Paused on the laptop. Nothing is tested until /resume." if paused else "Resumed."])
            self._note(paused=paused)
        return paused

    def pause(self, paused: bool) -> None:
        self.home.pause(paused)
        self._note(paused=paused)

    def _tick(self) -> None:
        look = self._check.clock()
        if look.slept:  # the poll that was under way is dead, and would hide a /pause until it timed out
            self._link.reconnect()
            self._awake_since_s = time.monotonic()
        self._check.telegram()
        if not self._check.is_at_home():
            self._gap_cause = "The home was gone."
            for job in filter(None, [self._job, self._check.job]):
                job.stop(at_once=True)
            return
        self._follow_the_settings()
        paused = self._follow_the_pause_file()
        if self.running and (paused or self.scheduler.is_quiet(look.now_s)):
            self.running.stop()
        self.notifier.catch_up()
        self._digest(look.now_s)
        if not self.configuration.is_usable:
            self._gap_cause = "The settings had a mistake."
            return
        self._advance(look.now_s, paused, "The laptop's clock was set." if look.set_by_s else self._gap_cause)
        if not self._job and not self._check.job:
            self._start(look.now_s)

    def _advance(self, now_s: float, paused: bool, gap_cause: str | None) -> None:
        """The owner has heard of a `gap_cause` already."""
        titles = [entry.title for entry in self._settings.schedule]
        self.notifier.watch.keep_only(titles)
        for name in set(self.problems.names("missed ")) - {f"missed {title}" for title in titles}:
            self.problems.note(name, None)
        for due in self.scheduler.advance(now_s, paused):
            text = f"{due.entry.title} was due on {status.clock(due.since_s)}. {gap_cause or due.held_up_by}"
            self.problems.note(f"missed {due.entry.title}", text, None if gap_cause else "A run was missed.")
        self._gap_cause = None
        unscheduled = None if self.scheduler.upcoming() else "Nothing is scheduled. See `schedule` in prober.yaml."
        self.problems.note("schedule", unscheduled, "Nothing will be tested by itself.", "Runs are scheduled again.")

    def _write_notes(self) -> None:
        """When something has changed, which the passing of time alone is not, or when the file has."""
        if not self.notifier.may_store or self._check.is_starting:
            return
        entry = self._job.request.entry if self._job else None
        self._note(
            doing=self._doing(),
            running=entry.title if entry else None,
            problems=dict(self.problems.by_name),
            remarks=dict(self.remarks.by_name),
            contact=self.configuration.contact,
        )
        if self._notes == self._written == status.read_notes(self.home):
            return
        self._note(done_until_s=self.scheduler.done_until_s(self.scheduler.advanced_s))
        try:
            read_before_replacing(self.home.daemon_notes, status.DaemonState)
            write_stored(self.home.daemon_notes, self._notes)
        except OSError as error:
            if error.errno != errno.ENOSPC:  # a full disk is found and told by the next run
                self.problems.note("notes", f"{self.home.state}: {error.strerror}.", "The daemon cannot write.")
        else:
            self._written = self._notes
            self.problems.note("notes", None)

    def _doing(self) -> str:
        if self._job and self._job.request.entry:
            return f"Running {self._job.request.entry.title}."
        if due := next(iter(self.scheduler.waiting.values()), None):
            return f"Waiting to run {due.entry.title}. {due.held_up_by if due.not_before_s else ''}".strip()
        upcoming = None if self._notes.paused else self.scheduler.upcoming()
        return f"Next: {upcoming[1].title}, on {status.clock(upcoming[0])}." if upcoming else ""

    def _digest(self, now_s: float) -> None:
        telegram, due_s = self._settings.telegram, self._notes.next_digest_s
        is_due = due_s is not None and due_s <= now_s
        if is_due and self._check.is_starting:
            return
        if due_s is None or is_due or due_s > now_s + _LONGEST_DAY_S:  # the last was set under a wrong clock
            self._note(next_digest_s=next_time([daily(telegram.digest_at)], now_s, self._zone))
        if is_due and telegram.reports != "every_run":
            self.notifier.digest(self._status_lines())

    def _status_lines(self) -> list[str]:
        if not self.notifier.may_store:
            return ["DEGRADED", *self.problems.by_name.values()]
        self._write_notes()
        return status.status(self.home, notes=self._notes).lines()

    def _start(self, now_s: float) -> None:
        given = {"settings_sha256": self.configuration.sha256, "clock_ahead_s": self._check.clock_ahead_s}
        request = Request.model_validate({"action": "settle"} | given)
        awake_s, pending_reports = time.monotonic() - self._awake_since_s, self.notifier.outbox.pending_reports()
        if not pending_reports:
            self.problems.note("settle", None)
        if self._check.files_are_due():
            self._spawn(self._check.files())
        elif pending_reports and time.monotonic() >= self._reports_at_s and not locks.is_held(self.home.room_lock):
            self._reports_at_s = time.monotonic() + min(self._settings.retry_every, 60)
            self._job = Job(self.home.root, request)
            self._spawn(self._send_pending_reports(self._job))
        elif self._link.is_catching_up and awake_s < min(_CATCHING_UP_S, self._settings.retry_every):
            return
        elif due := self.scheduler.take(now_s):
            update = {"action": "run", "entry": due.entry, "asked": due.asked}
            self._job = Job(self.home.root, request.model_copy(update=update))
            self._spawn(self._run(self._job, due))

    async def _finish(self, job: Job, deadline_s: float) -> Answer:
        try:
            return await job.run(deadline_s)
        finally:
            self._job = None if self._job is job else self._job

    async def _send_pending_reports(self, job: Job) -> None:
        answer = await self._finish(job, _SHORT_JOB_S)
        if answer.state == "failed":
            self.problems.note("settle", " ".join(answer.lines), "A report cannot be made.")

    async def _run(self, job: Job, due: Due) -> None:
        title = due.entry.title
        log.info("starting %s", title)
        answer = await self._finish(job, due.entry.deadline + (due.entry.duration or 0))
        text, self._reports_at_s = " ".join(answer.lines), 0.0
        log.info("%s: %s", answer.state, text)
        if answer.state != "done" and due.asked:
            self.notifier.tell([f"{title} did not run.", text])
        elif answer.state == "deferred":
            self.scheduler.defer(due, text, time.time())
        if answer.state == "failed" and self.notifier.may_store:
            if not any(self.problems.by_name[name].endswith(text) for name in self.problems.names(status.CHECKED)):
                self.notifier.broken(title, text, answer.of_rig, told=due.asked)
        elif answer.state == "done" and text:
            self._note(last_run=f"{status.clock(time.time())}, {text}")
            for name in (f"missed {title}", "task"):
                self.problems.note(name, None)
        if answer.has_tested:
            self.notifier.watch.note(title, None, self.notifier.tell)

    def answer_with(self, request: Request, order: BotCommand) -> None:
        async def answer() -> None:
            lines = (await Job(self.home.root, request).run(_SHORT_JOB_S)).lines
            self.notifier.tell(lines or ["Done."], order.chat_id, order.topic)

        self._spawn(answer())

    def answer_with_status(self, order: BotCommand) -> None:
        async def answer() -> None:
            if not (self.running or self.trouble_with_files):  # a check would take a core from the run
                await self._check.files()
            self.notifier.tell(self._status_lines(), order.chat_id, order.topic)

        self._spawn(answer())
