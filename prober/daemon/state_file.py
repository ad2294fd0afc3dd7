"""The daemon's state in memory, and its copy in `state/daemon.json`."""

from prober.config.home import Home
from prober.daemon.status import DaemonState, read_state
from prober.files import read_before_replacing, write_stored


class StateFile:
    """Starts from what the last daemon left. A change reaches the disk only with `save`."""

    def __init__(self, home: Home) -> None:
        self._home = home
        self.current = read_state(home) or DaemonState()
        self._saved: DaemonState | None = None

    def update(self, **fields: object) -> None:
        self.current = self.current.model_copy(update=fields)

    def is_saved(self) -> bool:
        """Return whether neither the state nor its file has changed since the last `save`."""
        return self.current == self._saved == read_state(self._home)

    def save(self) -> None:
        """Replace the file. A damaged one is set aside first, with a warning."""
        read_before_replacing(self._home.daemon_notes, DaemonState)
        write_stored(self._home.daemon_notes, self.current)
        self._saved = self.current
