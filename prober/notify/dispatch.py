"""Decides what the owner hears of a finished run, and puts it into the outbox."""

import contextlib
from collections import Counter

from prober.config.schedule import site_title
from prober.config.settings import Telegram
from prober.notify.outbox import Message, Outbox, cause_of, texts
from prober.notify.rig_watch import RigWatch
from prober.outcomes import Outcome, Reason
from prober.report.headline import headline, qualifiers, silence
from prober.report.rollup import counts, rollup
from prober.results.record import RunRecord
from prober.results.store import Store


def rig_fault(run: RunRecord) -> str | None:
    """What kept half of the steps that were tried, or more, from showing anything."""
    tried = [step for step in run.steps if step.reason not in (Reason.NOT_RUN, Reason.NEEDS_NOT_MET)]
    faults = [step for step in tried if step.reason and step.reason.category.is_fault]
    if not faults or 2 * len(faults) < len(tried):
        return None
    commonest = Counter(step.reason for step in faults).most_common(1)[0][0]
    return next(step.detail for step in faults if step.reason is commonest)


def has_tested(run: RunRecord) -> bool:
    return not rig_fault(run) and run.status == "complete" and any(step.judged for step in run.steps)


def _gist(run: RunRecord) -> list[str]:
    """What must differ from the last report for a run to be a change."""
    steps = {f"{step.key} {step.outcome}" for step in run.steps if step.outcome is not Outcome.PASS}
    return [run.verdict, *sorted(steps), *map(cause_of, [*qualifiers(run), *run.warnings])]


def _queue_report(store: Store, run: RunRecord, settings: Telegram, outbox: Outbox) -> None:
    lines, files = rollup(run), []
    try:
        files = _files(store, run, settings)
    except Exception as error:  # a picture must never cost the report
        lines.insert(-1, f"Its chart or page could not be made ({type(error).__name__}).")
    outbox.put(settings.chat_ids, texts(lines))
    with contextlib.suppress(OSError):  # or the text would be sent again and again
        outbox.put(settings.chat_ids, files)


def _files(store: Store, run: RunRecord, settings: Telegram) -> list[Message]:
    from prober.report import charts, page  # matplotlib takes a second, which a job may never need

    chart = charts.latency(run, store.compared_runs(run), "png")
    files = [Message.of_file("photo", "latency.png", chart)] if chart else []
    if settings.page != "none":
        html = page.page(store, run, shareable=settings.page == "shareable")
        files.append(Message.of_file("document", f"{run.id}.html", html.encode(errors="replace")))
    return files


def _watch_the_rig(store: Store, run: RunRecord, outbox: Outbox, chat_ids: tuple[int, ...]) -> None:
    title, queued = site_title(run.suite, run.room, run.distance_m, run.simulated), []
    try:
        RigWatch(store.home.state).note(title, rig_fault(run), lambda x: queued.append(outbox.put(chat_ids, texts(x))))
    except OSError:
        if not queued:  # else the report would stay owed, and the owner be told at each new try
            raise


def dispatch(store: Store, run: RunRecord, asked: bool) -> None:
    """A run that somebody `asked` for is always reported."""
    settings, outbox, fault = store.home.settings().telegram, Outbox(store.home.root), rig_fault(run)
    if fault or has_tested(run):
        # The report of a run that was asked for tells of its fault.
        _watch_the_rig(store, run, outbox, () if fault and asked else settings.chat_ids)
    if not settings.chat_ids:
        return
    if settings.reports != "every_run":
        outbox.add_to_digest(
            run.id, f"{run.started.astimezone():%a %H:%M} {headline(run)}: {counts(run.figures.required)}"
        )
    name = " ".join([run.title, *["simulated"] * run.simulated, *run.selection.only])
    is_news, cannot_wait = outbox.last_told(name) != _gist(run), silence(run) is not None
    wanted = settings.reports == "every_run" or (is_news and (settings.reports == "changes" or cannot_wait))
    # A failure that was measured before the rig broke is still one.
    if asked or (wanted and (not fault or any(step.outcome.failed for step in run.steps))):
        _queue_report(store, run, settings, outbox)
    elif fault:
        return
    with contextlib.suppress(OSError):  # the next run then counts as a change
        outbox.note_told(name, _gist(run))
