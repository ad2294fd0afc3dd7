"""Puts together what a run needs: the device, real or simulated, the transcriber, and the session."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from prober import locks, sleep
from prober.asr import recogniser
from prober.audio.duplex import Duplex
from prober.config.home import Home
from prober.config.room import Site
from prober.config.subject import Profile
from prober.config.suite import Suite
from prober.errors import warn, warnings_to
from prober.judge.rubric import RubricJudge
from prober.pipeline.preflight import prepare, rubric_warnings
from prober.pipeline.progress import Progress
from prober.pipeline.transcription import NO_TRANSCRIPTION, Transcription
from prober.plan.plan import make_plan
from prober.plan.selection import Selection
from prober.results import provenance
from prober.results.store import Store
from prober.run.devices import open_device
from prober.run.hooks import Hooks
from prober.run.operator import RealOperator
from prober.run.session import Session
from prober.simulate.operator import SimulatedOperator
from prober.simulate.script import Trait
from prober.simulate.world import empty_room
from prober.stimulus import corpus, fixtures, pins


def device_for(site: Site, store: Store | None = None) -> Callable[[], Duplex]:
    """Without a subject, if simulated. With a `store`, it opens as it did for the calibration there."""
    if site.simulated:
        return empty_room(site)
    return lambda: open_device(site.room.audio, store.calibration(site) if store else None)


def rubrics(home: Home) -> RubricJudge | None:
    model = home.settings().judge
    return RubricJudge(model) if model else None


def transcription(home: Home, progress: Progress) -> Transcription:
    settings = home.settings()
    progress.doing("looking for the recogniser's model")
    chosen = recogniser.named(settings.recogniser)
    weights = chosen.find_weights(settings.whisper_model, home.root, progress.note)
    models = provenance.models(settings.whisper_model, weights)
    return Transcription(partial(chosen.load, weights), models, rubrics(home))


def session(
    home: Home,
    site: Site,
    suite_name: str,
    progress: Progress,
    selection: Selection | None = None,
    profile: Profile | None = None,
    traits: frozenset[Trait] = frozenset(),
    dry: bool = False,
) -> Session:
    """`traits` are those of a simulated subject. A `dry` session stores nothing, and is only to be looked at."""
    selection = (selection or Selection()).model_copy(update={"stand_ins": True} if site.simulated else {})
    profile = profile or home.settings().subject
    progress.doing("loading the clips")
    of_files: list[str] = []
    with warnings_to(of_files.append):
        name, suite, loaded = prepare(home, suite_name, selection)
        (pins.check if dry else pins.pin)(home.root, corpus.spoken_hashes(loaded.entries))
        doubtful = set(pins.read(home.root).doubtful)
    plan = make_plan(name, suite, loaded, site, selection)
    for text in of_files if dry else ():
        warn(text)
    warnings = [] if dry else [text.removeprefix(f"{home.root}/") for text in of_files]
    warnings += rubric_warnings(plan, rubrics(home))
    if doubted := [clip for clip, entry in loaded.entries.items() if entry.identity in doubtful]:
        warnings.append(f"An audit could not understand these clips: {', '.join(doubted)}.")
    plan = plan.model_copy(update={"warnings": [*plan.warnings, *warnings]})
    # A simulated run never reaches the real subject, and says nothing about it.
    hooks = Hooks(Profile(wake_phrase=profile.wake_phrase) if site.simulated else profile, home.root)
    store, operator = Store(home), RealOperator(hooks, progress.tell, progress.wait_for if progress.attended else None)
    made = Session(store, site, plan, loaded, device_for(site, store), NO_TRANSCRIPTION, progress, hooks, operator)
    if dry:
        return made
    made.warnings()
    if site.simulated:
        progress.note("SIMULATED: the room and the subject are not real, and no sound is played.")
        simulated = SimulatedOperator(site, plan, loaded, traits)
        made = replace(made, open_device=simulated.open_device, operator=simulated)
    return replace(made, transcription=transcription(home, progress))


def timing_session(
    store: Store, site: Site, name: str, suite: Suite, device: Callable[[], Duplex], progress: Progress
) -> Session:
    """For a suite that is no file and expects no words. It has no recogniser, and no hook reaches a subject."""
    loaded, hooks = fixtures.load(suite), Hooks(Profile(), store.home.root)
    plan = make_plan(name, suite, loaded, site)
    return Session(store, site, plan, loaded, device, NO_TRANSCRIPTION, progress, hooks, RealOperator(hooks))


def declared(home: Home, settings: Mapping[str, str], state: str | None) -> Profile:
    """The subject's profile, with what was declared for one run."""
    profile = home.settings().subject
    return profile.model_copy(update={"settings": {**profile.settings, **settings}, "state": state or profile.state})


@contextmanager
def the_room(home: Home, site: Site) -> Iterator[None]:
    """For whatever makes a sound or a run: alone, and with the laptop awake."""
    home.made_state()
    with locks.holding_the_room(home.room_lock), sleep.awake() as trouble:
        if trouble and not (site.simulated or site.room.audio.simulated):
            warn(trouble)
        yield
