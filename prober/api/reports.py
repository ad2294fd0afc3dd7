"""Queues the reports that runs owe, also those of runs that were killed."""

from functools import partial

from prober.api import models
from prober.errors import InputError, warnings_to
from prober.notify.dispatch import dispatch
from prober.notify.outbox import Outbox, texts
from prober.pipeline.progress import Progress
from prober.pipeline.recovery import recover
from prober.results.store import RECORD_FILE, Store


def _report(store: Store, run_id: str, asked: bool, progress: Progress) -> list[str]:
    """Queues a run's report. Returns what the owner must hear instead, if that cannot be done."""
    if not (store.run_folder(run_id) / RECORD_FILE).exists():
        store.remove_unstarted(run_id)
        why = "It was ended before its first step, or its record is gone."
        return [f"Run {run_id} cannot be reported.", why]
    try:
        transcription = partial(models.transcription, store.home, progress)
        dispatch(store, recover(store, store.read(run_id), transcription), asked=asked)
    except OSError:  # a full disk: the report stays owed
        raise
    except InputError as error:
        return [f"Run {run_id} cannot be reported in full.", str(error)]
    except Exception as error:  # trying again would fail again, and hold up later reports
        why = f"A bug in the prober ({type(error).__name__})."
        return [f"Run {run_id} cannot be reported in full.", why]
    return []


def send_pending_reports(store: Store, progress: Progress) -> None:
    """Puts every report that is owed into the outbox. The caller holds the room's lock."""
    outbox = Outbox(store.home.root)
    chat_ids = store.home.settings().telegram.chat_ids
    for marker in outbox.pending_reports():
        damage: list[str] = []
        with warnings_to(damage.append):
            instead = _report(store, marker.stem, marker.suffix == ".asked", progress)
        if instead:
            outbox.put(chat_ids, texts(instead))
        if damage:
            outbox.put(chat_ids, texts(["A file needs a look.", *damage]))
        marker.unlink()
