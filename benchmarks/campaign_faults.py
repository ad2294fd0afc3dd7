"""The faults of `campaign.py`. Each function breaks something, and returns what must follow."""

import contextlib
import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime

from daemons import children_with, kill
from rigs import says

from prober.notify.outbox import Outbox, texts
from prober.results.labels import Label, add_label

N_STEPS = 4
DAY_S = 86_400
STORED = {  # each kind of file, and whether runs cannot start or be compared while it is damaged
    "baselines/*/*/*.json": True,
    "calibration/*/*.json": False,
    "cases/test.yaml": True,
    "rooms/test.yaml": True,
    "state/telegram-token": True,
    "fixtures/pins.json": False,
    "state/daemon.json": False,
    "state/daemon.lock": False,
    "state/heartbeat-url": False,
    "outbox/0*.json": False,
    "outbox/chats.json": False,
    "state/told.json": False,
    "results/*/run.json": False,
    "results/*/plan.json": False,
    "results/*/labels.json": False,
    "results/*/calibration.json": False,
    "results/*/takes/*/take.json": False,
    "results/*/takes/*/heard.flac": False,
}
DAMAGE = {
    "half": lambda raw: raw[: len(raw) // 2] + b"\0",
    "garbage": lambda raw: bytes(reversed(raw)) + b"\0",
    "newer": lambda raw: b'{"schema_version": 99}',
    "missing": None,
}


@dataclass
class Fault:
    name: str
    words: str | None = None  # a pattern of its cause, which the owner must hear
    blocks: bool = False  # the status must not be healthy
    worse: bool = False  # the subject has got worse
    of_rig: bool = False  # the rig may be called broken
    uncompared: bool = False  # there is no baseline to give an all-clear by
    settings: dict | None = None
    before_run: Callable = lambda: None  # after the run has been scheduled
    during_run: Callable | None = None
    repair: Callable = lambda: None


def _make_sure_of(site, pattern):
    """Makes a file of `pattern` if it is one that only a fault or a listener leaves."""
    if pattern == "results/*/labels.json":
        label = Label(step="test/s0", created=datetime.now(UTC), verdict="pass", reason="Fine.")
        add_label(max(site.home.glob("results/2*")), label)
    elif pattern == "outbox/0*.json":
        site.server.offline = True
        Outbox(site.home).put((7,), texts(["An earlier message."]))
    elif pattern == "outbox/chats.json":
        Outbox(site.home).note_move(1, 2)


def stored_file(site, random):
    pattern = random.choice(list(STORED))
    how = random.choice(list(DAMAGE))
    if pattern == "state/daemon.lock" and how != "missing":
        how = "garbage"
    _make_sure_of(site, pattern)
    path = max(site.home.glob(pattern))
    whole = path.read_bytes()
    if how == "missing":
        path.unlink()
    else:
        path.write_bytes(DAMAGE[how](whole))
    site.server.offline = False
    of_baseline = pattern.startswith("baselines")
    named = STORED[pattern] and how != "missing" and "token" not in pattern

    def repair():
        if pattern.startswith(("baselines", "cases", "rooms", "results")) or "-" in path.name:
            path.write_bytes(whole)

    return Fault(
        f"file: {how} {pattern}",
        words=path.name if named or of_baseline else None,
        blocks=STORED[pattern] and not (of_baseline and how == "missing"),
        uncompared=of_baseline,
        repair=repair,
    )


def settings(site, random):
    path = site.home / "prober.yaml"
    elsewhere = site.home.with_name("elsewhere")

    def typo():
        path.write_text(path.read_text() + "min_shift: 200\n")

    def empty():
        path.write_text("")

    no_room = {"entry": {"room": "tset"}}
    no_hook = {"subject": {"reset": ["./x"]}}
    return random.choice(
        [
            Fault("settings: a typo", "min_shift", blocks=True, before_run=typo),
            Fault("settings: a typo during the run", "min_shift", blocks=True, during_run=typo),
            Fault("settings: emptied", "empty or gone", blocks=True, before_run=empty),
            Fault("settings: deleted", "empty or gone", blocks=True, before_run=path.unlink),
            Fault("settings: a missing room", "no room 'tset'", blocks=True, settings=no_room),
            Fault("settings: a missing hook", "'reset'", blocks=True, settings=no_hook),
            Fault("settings: a harmless edit", "No regression", settings={"min_shift_ms": 250}),
            Fault(
                "settings: the home renamed",
                "moved, renamed or deleted",
                blocks=True,
                before_run=lambda: site.home.rename(elsewhere),
                repair=lambda: elsewhere.rename(site.home),
            ),
        ]
    )


def clock(site, random):
    ahead_s = int(random.choice([30 * DAY_S, -30 * DAY_S, 3600, -3600]))
    if random.random() < 0.5:
        site.set_clock(ahead_s)
        return Fault("clock: wrong for the run", "clock was set", repair=lambda: site.set_clock(0))
    site.set_clock(ahead_s)
    time.sleep(2)
    site.set_clock(0)
    return Fault("clock: put right before the run", "No regression")


def telegram(site, random):
    server, token = site.server, site.server.token

    def repair():
        server.offline = False
        server.token = token
        server.troubles = []

    name = random.choice(["offline", "401", "400", "403", "429", "502", "no answer"])
    server.offline = name == "offline"
    server.token = "other" if name == "401" else token
    blocks = name in ("offline", "401")
    if not blocks:
        parameters = {"retry_after": 2} if name == "429" else {}
        body = {"description": f"Error {name}", "parameters": parameters}
        code = int(name) if name.isdigit() else None
        server.troubles = [(code, body)] * int(random.integers(1, 4))
    return Fault(f"Telegram: {name}", "No regression", blocks=blocks, repair=repair)


def killed(site, random):
    whom = random.choice(["the daemon", "the job", "both"])

    def strike():
        if whom == "the job":
            for job in children_with(site.daemon, "job"):
                kill(job, children_too=False)
        else:
            kill(site.daemon, children_too=whom == "both")
            site.start()

    return Fault(f"kill: {whom}", of_rig=whom == "the job", during_run=strike)


def full_disk(site, random):
    ballast = site.home.with_name("ballast")

    def fill():
        with contextlib.suppress(OSError), ballast.open("wb", buffering=0) as file:
            while True:
                file.write(bytes(1 << 20))

    when = random.choice(["before_run", "during_run"])
    return Fault(
        f"full disk: {when}", blocks=True, of_rig=True, repair=ballast.unlink, **{when: fill}
    )


def dead_rig(site, random):
    programs = {"ends at once": ["true"], "is gone": ["./no-such-device"]}
    name = random.choice([*programs, "hears nothing"])
    if name in programs:
        site.set_room(command=programs[name])
    else:
        site.set_room(deaf=True)
    return Fault(
        f"dead rig: {name}", "RIG IS BROKEN", blocks=True, of_rig=True, repair=site.set_room
    )


def subject(site, random):
    slower = [says(after_s=0.8 + random.uniform(0.5, 1.5))] * N_STEPS
    slower_at_times = [says(), says(after_s=2.6)] * (N_STEPS // 2)
    cases = [
        ("slower", "REGRESSED", slower),
        ("slower at times", "REGRESSED|too few to tell", slower_at_times),
        ("silent", "answered nothing", []),
    ]
    name, words, reactions = cases[random.integers(len(cases))]
    site.set_room(reactions)
    return Fault(f"subject: {name}", words, worse=True, repair=site.set_room)


# A kind that is listed more often is drawn more often.
KINDS = [stored_file] * 4 + [settings] * 2 + [clock, telegram, killed, full_disk, dead_rig]
KINDS += [subject] * 2
