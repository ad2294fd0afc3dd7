"""The device of a site, real or simulated, and the right to make a sound in its room."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from prober import locks, sleep
from prober.audio.duplex import Duplex
from prober.config.home import Home
from prober.config.room import Site
from prober.errors import warn
from prober.results.store import Store
from prober.run.devices import open_device
from prober.simulate.world import empty_room

Opener = Callable[[], Duplex]


def device_for(site: Site, store: Store | None = None) -> Opener:
    """Returns what opens the site's device. A simulated room has no subject in it.

    With a `store`, the device opens as it did for the calibration there.
    """
    if site.simulated:
        return empty_room(site)
    return lambda: open_device(site.room.audio, store.calibration(site) if store else None)


@contextmanager
def the_room(home: Home, site: Site) -> Iterator[None]:
    """Holds the room's lock, and keeps the laptop awake.

    Raises:
        RigError: Somebody else holds the lock.
    """
    home.made_state()
    with locks.holding_the_room(home.room_lock), sleep.awake() as trouble:
        if trouble and not site.has_simulated_air:
            warn(trouble)
        yield
