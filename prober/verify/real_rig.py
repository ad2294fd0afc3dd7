"""The timing error of a real rig, against `prober subject` on a second machine."""

from collections.abc import Iterator, Sequence

from prober import Prober
from prober.config.room import Site
from prober.simulate import reference
from prober.verify.errors import ErrorSummary, against_table, summarise


def verify_rig(
    library: Prober, site: Site, snrs_db: Sequence[float | None]
) -> Iterator[ErrorSummary]:
    """Plays the reference exchange once for each SNR of a television. None is without one."""
    for snr_db in snrs_db:
        run = library.time_suite(site, reference.SUITE_NAME, reference.suite(snr_db))
        label = site.slug if snr_db is None else f"{site.slug}, TV at {snr_db:g} dB"
        yield from summarise(label, against_table(run))
        if run.status != "complete":
            return
