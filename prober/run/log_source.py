"""Gets the subject's own log, from the file or the command that its profile names."""

import tempfile
from pathlib import Path

from prober.errors import RigError
from prober.run.hooks import Hooks
from prober.subject_log.readers import ReadLog, read_log


def _read(hooks: Hooks) -> ReadLog | None:
    profile = hooks.profile
    if not profile.log_command:
        return read_log(profile.log_file) if profile.log_file else None
    with tempfile.NamedTemporaryFile() as printed:
        try:
            if hooks.succeeds("log_command", profile.log_command, output=printed):
                return read_log(Path(printed.name))
            return ReadLog([], ["The command 'log_command' failed. Try it by hand."])
        except RigError as error:
            return ReadLog([], [str(error)])


class LogSource:
    """Make it before the run, so that what the log already holds is not taken for this run's."""

    def __init__(self, hooks: Hooks) -> None:
        self._hooks = hooks
        before = _read(hooks)
        self._before = set(before.entries) if before else set()

    def since_then(self) -> ReadLog | None:
        """Returns None if the profile names no log. Any trouble becomes a note."""
        log = _read(self._hooks)
        if not (log and log.entries):
            return log
        entries = [entry for entry in log.entries if entry not in self._before]
        stale = [] if entries else ["The subject's log holds nothing new since the run began."]
        return ReadLog(entries, log.notes + stale)
