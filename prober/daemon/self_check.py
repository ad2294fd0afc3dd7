"""What the daemon keeps looking at, so that it is healthy only if its next run can start and be reported."""

import asyncio
import contextlib
import os
import time

from prober import locks
from prober.config.home import Home
from prober.config.values import duration_label
from prober.daemon import heartbeat, status
from prober.daemon.clock_watch import WRONG_S, ClockWatch, Look
from prober.daemon.configuration import Configuration
from prober.daemon.job import Job, Request
from prober.daemon.link import Link
from prober.daemon.notifier import Notifier
from prober.daemon.problems import Problems
from prober.errors import InputError

# A change to one of these starts a check. Clips may lie anywhere, so there is also one each hour.
_WATCHED = (
    *("rooms/*", "cases/*", "baselines/*/*/*", "calibration/*/*"),
    *("fixtures/pins.json", "fixtures/packs/*/pack.json"),
)
_CHECK_EVERY_S, _RECHECK_S = 3600.0, 300.0  # the second while something is wrong
_CHECK_DEADLINE_S = 900.0  # it may have to download a model
_STARTING_S = 20.0  # that the status waits for the first check
_UNCHECKED = "The files have not been checked yet."
_FAILED_CALLS = 3  # of the monitor, in a row, before the owner hears of them


class SelfCheck:
    def __init__(
        self,
        home: Home,
        configuration: Configuration,
        link: Link,
        notifier: Notifier,
        problems: Problems,
        remarks: Problems,
    ) -> None:
        self._home, self._configuration, self._link, self._notifier = home, configuration, link, notifier
        self._problems, self._remarks = problems, remarks
        self._clock, self._folder, self._lock = ClockWatch(), home.root.stat(), contextlib.ExitStack()
        self._started_s = self._check_at_s = time.monotonic()
        self._beat_s = 0.0
        self._checked_stamp: object = None
        self._one_check = asyncio.Lock()
        self.job: Job | None = None
        problems.by_name["unchecked"] = _UNCHECKED

    def take_lock(self) -> bool:
        self._lock.close()
        self._beat_s = 0.0
        return self._lock.enter_context(locks.trying(self._home.made_state() / self._home.daemon_lock.name))

    def close(self) -> None:
        self._lock.close()

    @property
    def is_starting(self) -> bool:
        unchecked = "unchecked" in self._problems.by_name and self._configuration.is_usable
        return unchecked and time.monotonic() - self._started_s < _STARTING_S

    def is_at_home(self) -> bool:
        """Whether the home is still there, and ours. A folder of its name without settings is another one."""
        home = self._home
        there = home.root.is_dir() and (
            os.path.samestat(home.root.stat(), self._folder) or any(home.root.glob("prober.y*ml"))
        )
        ours = there and ((self._notifier.may_store and locks.is_held(home.daemon_lock)) or self.take_lock())
        if not ours:
            self._lock.close()  # so that the status says "down" where the home is now
        elif abs(time.time() - self._beat_s) >= status.HEARTBEAT_S:
            os.utime(home.daemon_lock, (time.time(),) * 2)
            self._beat_s = time.time()
        self._notifier.may_store = ours
        gone = (
            "Another daemon runs there." if there else "Move it back, or run `prober service install` where it is now."
        )
        text = None if ours else f"{home.root} was moved, renamed or deleted. {gone}"
        self._problems.note("home", text, "The prober's home is gone, and nothing can be tested.", "The home is back.")
        return ours

    def settings(self) -> None:
        self._configuration.refresh()
        mistake, trouble = self._configuration.mistake, self._configuration.token_trouble
        heading = "The settings have a mistake, and nothing can be tested."
        self._problems.note("settings", mistake, heading, "The settings can be read again.")
        heading = "The bot's token is lost, and nothing will be sent after a restart."
        self._problems.note("token", trouble, heading, "The bot's token can be read again.")
        unheard = not (self._configuration.settings.telegram.chat_ids or mistake)
        self._remarks.note("chats", "No chat is set, so reports stay on the laptop." if unheard else None)

    def telegram(self) -> None:
        self._problems.note("sending", self._link.trouble)
        if self._link.commands.refusal or not self._link.is_catching_up:
            self._problems.note("commands", self._link.commands.refusal, "The prober gets no commands.")

    @property
    def clock_ahead_s(self) -> float:
        """By Telegram's clock, or else by how far ours was set since we started."""
        ahead_s = self._link.commands.clock_ahead_s
        return self._clock.total_set_s if ahead_s is None else ahead_s

    def clock(self) -> Look:
        look, ahead_s = self._clock.look(), self._link.commands.clock_ahead_s
        if look.set_by_s:
            how = f"{'forward' if look.set_by_s > 0 else 'back'} by {duration_label(abs(look.set_by_s))}"
            now = f"It now says {status.clock(look.now_s)}, and the schedule goes by that."
            self._notifier.tell([f"The laptop's clock was set {how}.", now])
        if ahead_s is not None:
            how = f"{duration_label(abs(ahead_s))} {'ahead of' if ahead_s > 0 else 'behind'} Telegram's"
            text = f"The laptop's clock is {how}, so runs come at the wrong time. Set it."
            heading = None if self._clock.was_set else "The laptop's clock is wrong."
            self._problems.note("clock", text if abs(ahead_s) > WRONG_S else None, heading)
        return look

    def _stamp(self) -> object:
        stats = {}
        for path in (path for pattern in _WATCHED for path in self._home.root.glob(pattern)):
            with contextlib.suppress(OSError):
                stats[path] = (stat := path.stat()).st_ctime_ns, stat.st_size
        return self._configuration.sha256, stats, self._notifier.watch.findings()

    def files_are_due(self) -> bool:
        return not self._one_check.locked() and (
            time.monotonic() >= self._check_at_s or self._stamp() != self._checked_stamp
        )

    async def files(self) -> None:
        """Prepares each scheduled run as far as its first sound, in a job."""
        async with self._one_check:
            self._checked_stamp = self._stamp()
            self.job = Job(self._home.root, Request(action="check", settings_sha256=self._configuration.sha256))
            try:
                answer = await self.job.run(_CHECK_DEADLINE_S)
            finally:
                self.job = None
        failure = status.Findings(problems=[f"The files cannot be checked. {' '.join(answer.lines)}"])
        found = failure if answer.state == "failed" else answer.findings
        if not found:  # it was stopped, or the settings changed meanwhile
            self._check_at_s = time.monotonic() + status.HEARTBEAT_S
            return
        self._check_at_s = time.monotonic() + (_RECHECK_S if found.problems else _CHECK_EVERY_S)
        heading = "The next runs cannot start, or cannot be compared."
        self._problems.note_all(status.CHECKED, found.problems, heading, "The files are in order again.")
        self._remarks.note_all(status.CHECKED, found.remarks, "A file needs a look.")
        self._problems.note("unchecked", None)

    def _is_healthy(self) -> bool:
        with contextlib.suppress(OSError):
            return (
                not (self._problems.by_name or self._link.is_catching_up)
                and status.status(self._home).state == "healthy"
            )
        return False

    async def keep_calling_the_monitor(self) -> None:
        n_failed, called_s = 0, None
        while True:
            every_s = self._configuration.settings.heartbeat_every
            await asyncio.sleep(min(every_s, status.HEARTBEAT_S) if n_failed or called_s else 1)
            if not self._home.heartbeat_file.exists():
                self._remarks.note("heartbeat", None)
            elif (called_s is None or time.monotonic() - called_s >= every_s) and self._is_healthy():
                try:
                    await heartbeat.call(heartbeat.stored_url(self._home.heartbeat_file))
                except InputError as error:
                    n_failed += 1
                    if n_failed >= _FAILED_CALLS:
                        self._remarks.note("heartbeat", str(error), "The heartbeat does not get through.")
                else:
                    n_failed, called_s = 0, time.monotonic()
                    self._remarks.note("heartbeat", None)
