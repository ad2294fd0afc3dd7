"""The errors that reach a user as one message, without a traceback."""

from prober.outcomes import REMEDIES, Reason


class ProberError(Exception):
    exit_code = 2


class InputError(ProberError):
    """A file, option or installation that cannot be used. The message names the place and the remedy."""


class AudioError(InputError):
    """An audio file that cannot be played."""

    def __init__(self, path: object, problem: str) -> None:
        super().__init__(path, problem)
        self.path, self._problem = str(path), problem

    def __str__(self) -> str:
        return f"{self.path}: {self._problem}"


class RigError(ProberError):
    """A fault of the test equipment or its room. It is never the subject's failure."""

    exit_code = 3

    def __init__(self, reason: Reason, finding: str) -> None:
        super().__init__(reason, finding)
        self.reason = reason
        self.finding = finding

    def __str__(self) -> str:
        return f"{self.finding} {REMEDIES[self.reason]}"
