"""Puts together what a command needs: the device, real or simulated, the transcriber, and the session."""

from collections.abc import Callable
from functools import partial

from prober.audio.duplex import Duplex
from prober.config.home import Home
from prober.config.room import Site
from prober.judge import whisper
from prober.report.terminal import Terminal
from prober.results import provenance
from prober.results.plan import make_plan
from prober.results.store import Store
from prober.run.devices import open_device
from prober.run.session import Session, Transcription
from prober.simulate.script import Manner, write_script
from prober.simulate.world import simulated_device
from prober.stimulus import fixtures


def device_for(site: Site) -> Callable[[], Duplex]:
    """Without a subject, if simulated."""
    return simulated_device(site) if site.simulated else partial(open_device, site.room.audio)


def transcription(home: Home, terminal: Terminal) -> Transcription:
    name = home.settings().whisper_model
    terminal.doing("looking for Whisper")
    folder = whisper.find_model(name, home.root, terminal.note)
    return Transcription(partial(whisper.Whisper, folder), provenance.models(name, folder))


def session(home: Home, site: Site, suite_name: str, terminal: Terminal, manner: Manner | None = None) -> Session:
    """`manner` is how a simulated subject behaves."""
    name, suite = home.suite(suite_name)
    whisper.check_language(suite.language)
    terminal.doing("loading the clips")
    loaded = fixtures.load(suite)
    plan = make_plan(name, suite, loaded, site)
    if site.simulated:
        terminal.note("SIMULATED: the room and the subject are not real, and no sound is played.", "yellow")
        device = simulated_device(site, write_script(plan, loaded, manner or Manner()))
    else:
        device = device_for(site)
    return Session(Store(home), site, plan, loaded, device, transcription(home, terminal), terminal)
