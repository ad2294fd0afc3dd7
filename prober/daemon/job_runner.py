"""Starts the daemon's jobs, and notes how each of them went."""

import asyncio
import logging
import time
from collections.abc import Callable, Coroutine
from typing import Any

from prober import locks
from prober.config.home import Home
from prober.daemon import status
from prober.daemon.configuration import Configuration
from prober.daemon.job import Answer, Job, Request
from prober.daemon.notifier import Notifier
from prober.daemon.scheduler import Due, Scheduler
from prober.daemon.self_check import SelfCheck
from prober.notify.told import Cause, Kind, reason_of

SHORT_JOB_S = 600.0  # the deadline of a job that is neither a run nor a check
_RETRY_REPORTS_S = 60.0  # at most, between two tries at the pending reports

log = logging.getLogger(__name__)


class JobRunner:
    """Runs one job at a time: a check of the files, the pending reports, or a run.

    Args:
        scheduler: Returns the current scheduler, which new settings may replace during a run.
    """

    def __init__(
        self,
        home: Home,
        configuration: Configuration,
        notifier: Notifier,
        check: SelfCheck,
        state: status.DaemonState,
        scheduler: Callable[[], Scheduler],
    ) -> None:
        self._home = home
        self._configuration = configuration
        self._notifier = notifier
        self._told = notifier.told
        self._check = check
        self._state = state
        self._scheduler = scheduler
        self._job: Job | None = None
        self._tasks: set[asyncio.Task[None]] = set()
        self._reports_at_s = 0.0  # on the monotonic clock

    @property
    def running(self) -> Job | None:
        """The job under way, if it is a run."""
        return self._job if self.running_title else None

    @property
    def running_title(self) -> str | None:
        entry = self._job.request.entry if self._job else None
        return entry.title if entry else None

    def spawn(self, work: Coroutine[Any, Any, None]) -> None:
        """Do the work in the background. An exception in it becomes a problem."""
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._on_task_done)

    def _on_task_done(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()):
            text = f"{type(error).__name__}: {error}"
            self._told.note(
                Cause(Kind.TASK, reason=reason_of(error)), text, "The daemon met an error."
            )

    def stop(self, at_once: bool = False) -> None:
        for job in (self._job, self._check.job):
            if job:
                job.stop(at_once)

    async def join(self) -> None:
        """Wait for all that was spawned."""
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def start_next(self, now_s: float, may_run: bool) -> None:
        """Start the most urgent job, unless one is under way. A run also needs `may_run`."""
        if self._job or self._check.job:
            return
        pending_reports = self._notifier.outbox.pending_reports()
        if not pending_reports:
            self._told.clear(Kind.REPORT)
        if self._check.files_are_due():
            self.spawn(self._check.check_files())
        elif pending_reports and self._may_try_reports():
            pause_s = min(self._configuration.settings.retry_every, _RETRY_REPORTS_S)
            self._reports_at_s = time.monotonic() + pause_s
            self._job = self._new_job(None)
            self.spawn(self._send_pending_reports(self._job))
        elif may_run and (due := self._scheduler().take(now_s)):
            self._job = self._new_job(due)
            self.spawn(self._run(self._job, due))

    def _may_try_reports(self) -> bool:
        return time.monotonic() >= self._reports_at_s and not locks.is_held(self._home.room_lock)

    def _new_job(self, due: Due | None) -> Job:
        """Return the job for a run that is due, or else the one for the pending reports."""
        request = Request(
            action="run" if due else "report",
            entry=due.entry if due else None,
            asked=bool(due and due.asked),
            settings_sha256=self._configuration.sha256,
            clock_ahead_s=self._check.clock_ahead_s,
        )
        return Job(self._home.root, request)

    async def _finish(self, job: Job, deadline_s: float) -> Answer:
        try:
            return await job.run(deadline_s)
        finally:
            self._told.read()  # the job may have told the owner something
            if self._job is job:
                self._job = None

    async def _send_pending_reports(self, job: Job) -> None:
        answer = await self._finish(job, SHORT_JOB_S)
        if answer.state == "failed":
            cause = Cause(Kind.REPORT, reason=answer.reason)
            self._told.note(cause, " ".join(answer.lines), "A report cannot be made.")

    async def _run(self, job: Job, due: Due) -> None:
        title = due.entry.title
        log.info("starting %s", title)
        answer = await self._finish(job, due.entry.deadline + (due.entry.duration or 0))
        self._reports_at_s = 0.0
        text = " ".join(answer.lines)
        log.info("%s: %s", answer.state, text)

        if answer.state != "done" and due.asked:
            self._notifier.tell([f"{title} did not run.", text])
        elif answer.state == "deferred":
            self._scheduler().defer(due, text, time.time())

        if answer.state == "failed" and self._notifier.may_store:
            # What the check of the files has found is told already, and is not noted twice.
            if not any(row.text.endswith(text) for row in self._told.rows(Kind.FILES)):
                cause = Cause(Kind.RIG if answer.of_rig else Kind.START, title, answer.reason)
                self._told.broken(cause, text, is_told=due.asked)
        elif answer.state == "done" and text:
            self._state.last_run = f"{status.time_label(time.time())}, {text}"
            self._told.clear(Kind.MISSED, title)
            self._told.clear(Kind.TASK)
        if answer.has_tested:
            self._told.works(title)
