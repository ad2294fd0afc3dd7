"""What is wrong now. The owner hears once of each cause, also across restarts, and of its end."""

import logging
from collections.abc import Callable, Iterable

from prober.notify.outbox import cause_of

log = logging.getLogger(__name__)


def _is_among(text: str, known: Iterable[str]) -> bool:
    """Return whether a text is known, allowing for a run's title before either of the two."""
    return any(one.endswith(text) or text.endswith(one) for one in known)


class Problems:
    """The current problems by name. It decides which of them are news to the owner.

    Breakdowns of runs are decided by `RigWatch`, since a job notes them in its own process.

    Args:
        noted: The problems that the last daemon left, of which the owner has heard.
        tell: Sends lines to the owner.
        told_otherwise: Returns further texts of which the owner has heard.
    """

    def __init__(
        self,
        noted: dict[str, str],
        tell: Callable[[list[str]], None],
        told_otherwise: Callable[[], Iterable[str]] = list,
    ) -> None:
        self.by_name = dict(noted)
        self._tell = tell
        self._told_otherwise = told_otherwise

    def _known_texts(self) -> list[str]:
        return [*self.by_name.values(), *self._told_otherwise()]

    def names(self, prefix: str) -> list[str]:
        return [name for name in self.by_name if name.startswith(prefix)]

    def has_noted(self, prefix: str, text: str) -> bool:
        """Return whether a problem whose name begins with `prefix` ends in this very text."""
        return any(self.by_name[name].endswith(text) for name in self.names(prefix))

    def note(
        self, name: str, text: str | None, heading: str | None = None, over: str | None = None
    ) -> None:
        """Set or end a problem. A text that differs from a known one only in figures is no news.

        Args:
            text: What is wrong, or None if nothing is.
            heading: The first line of the message. Without it, only the status and the log show it.
            over: What the owner is told when the problem ends.
        """
        if not text:
            self.clear(name, over)
        elif text != self.by_name.get(name):
            is_news = not _is_among(cause_of(text), map(cause_of, self._known_texts()))
            if is_news and heading:
                self._tell([heading, text])
            elif is_news:
                log.warning("%s", text)
            self.by_name[name] = text

    def clear(self, name: str, over: str | None = None) -> None:
        """End a problem. If there was one, tell the owner `over`."""
        if name in self.by_name:
            del self.by_name[name]
            if over:
                self._tell([over])

    def note_all(
        self, prefix: str, texts: list[str], heading: str, over: str | None = None
    ) -> None:
        """Replace all problems whose names begin with `prefix`. The new ones share a message.

        Figures count here, unlike in `note`, since they may be all that tells two files apart.
        """
        before = self.names(prefix)
        known = self._known_texts()
        news = [text for text in texts if not _is_among(text, known)]
        if news:
            self._tell([heading, *news])
        elif before and not texts and over:
            self._tell([over])
        for name in before:
            del self.by_name[name]
        self.by_name |= {f"{prefix}{number}": text for number, text in enumerate(texts, 1)}
