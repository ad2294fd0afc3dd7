"""The request that goes on from a stored run."""

import contextlib
from dataclasses import replace
from functools import partial

from prober import locks
from prober.api import models
from prober.api.request import RunOptions, RunRequest, options_of, run_request
from prober.errors import InputError, RigError
from prober.files import read_stored
from prober.pipeline.continuation import Continued, check_same_subject
from prober.pipeline.progress import Progress
from prober.pipeline.recovery import recover
from prober.plan.invocation import Invocation
from prober.plan.plan import Plan
from prober.results.record import Continuation, RunRecord
from prober.results.store import PLAN_FILE, Store
from prober.run.hooks import Hooks


class AgainOptions(RunOptions, total=False):
    """The keywords of `Prober.resume` and `Prober.retry`. All but `log` must be as they were."""

    room: str
    distance: str | float
    suite: str


def _invocation(store: Store, run: RunRecord) -> Invocation:
    """Records of the first release hold none."""
    if run.invocation:
        return run.invocation
    simulate = run.simulated and not store.home.site(run.room, run.distance_m).room.audio.simulated
    settings, state = run.subject.settings, run.subject.state
    return Invocation(
        room=run.room, suite=run.suite, simulate=simulate, settings=settings, state=state
    )


def _request(store: Store, run: RunRecord, given: AgainOptions) -> RunRequest:
    """Raises if an option that is given would make it another run."""
    home, asked = store.home, _invocation(store, run)
    stored = options_of(run.selection, asked)
    same = run_request(home, asked.room, run.distance_m, asked.suite, stored)
    options = given.copy()
    room, distance = options.pop("room", asked.room), options.pop("distance", run.distance_m)
    suite = options.pop("suite", asked.suite)
    request = run_request(home, room, distance, suite, stored | options)
    if replace(request, subject=None) != replace(same, subject=None):
        raise InputError(
            f"Run {run.id} ({run.title}) was made with other options. "
            "Leave them out, or name another run."
        )
    return request


def request_to_continue(
    store: Store, run: RunRecord, how: Continuation, given: AgainOptions
) -> RunRequest:
    """Raises `InputError` if it has been continued already, or its plan is gone."""
    for later in store.runs(run.is_like):
        if later.id == run.id:
            break
        if run.id in later.continues and not later.analysis_of:
            raise InputError(f"Run {later.id} has gone on from run {run.id}. Name that one.")
    plan = read_stored(store.run_folder(run.id) / PLAN_FILE, Plan, "Begin a new run.")
    return replace(_request(store, run, given), continues=Continued(run, plan, how))


def made_ready(store: Store, run: RunRecord, progress: Progress) -> RunRecord:
    """Assesses what a killed run left, and makes sure that the subject is still the same."""
    store.home.made_state()
    with locks.holding_the_room(store.home.room_lock):
        run = recover(store, run, partial(models.transcription, store.home, progress))
    if run.signature:
        with contextlib.suppress(RigError):  # the run itself finds and records that
            hooks = Hooks(store.home.settings().subject, store.home.root)
            check_same_subject(run, hooks.signature())
    return run
