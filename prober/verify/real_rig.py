"""The timing error of a real rig, against `prober subject` on a second machine."""

from collections.abc import Iterator, Sequence

from prober.api import rig, wiring
from prober.config.home import Home
from prober.config.room import Site
from prober.pipeline.progress import Progress
from prober.results.store import Store
from prober.simulate import reference
from prober.verify.errors import ErrorSummary, against_table, summarise


def verify_rig(
    home: Home, site: Site, snrs_db: Sequence[float | None], progress: Progress
) -> Iterator[ErrorSummary]:
    """Plays the reference exchange once for each SNR of a television. None is without one."""
    store = Store(home)
    for snr_db in snrs_db:
        name, suite = reference.SUITE_NAME, reference.suite(snr_db)
        device = rig.device_for(site, store)
        with rig.the_room(home, site):
            run = wiring.timing_session(store, site, name, suite, device, progress).run()
        label = site.slug if snr_db is None else f"{site.slug}, TV at {snr_db:g} dB"
        yield from summarise(label, against_table(run))
        if run.status != "complete":
            return
