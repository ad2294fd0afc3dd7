"""What is wrong now. The owner hears of each cause once, also across restarts, and hears when it is over."""

import logging
from collections.abc import Callable, Iterable

from prober.notify.outbox import cause_of

log = logging.getLogger(__name__)


class Problems:
    def __init__(
        self,
        noted: dict[str, str],
        tell: Callable[[list[str]], None],
        told_otherwise: Callable[[], Iterable[str]] = list,
    ) -> None:
        self.by_name, self._tell, self._told_otherwise = dict(noted), tell, told_otherwise

    def is_known(self, text: str) -> bool:
        """Also with a title before it, or without one."""
        cause, known = cause_of(text), map(cause_of, [*self.by_name.values(), *self._told_otherwise()])
        return any(one.endswith(cause) or cause.endswith(one) for one in known)

    def note(self, name: str, text: str | None, heading: str | None = None, over: str | None = None) -> None:
        """A `text` of None ends the problem. Without a `heading`, it only shows in the status and the log."""
        if text and text != self.by_name.get(name):
            if not self.is_known(text):
                self._tell([heading, text]) if heading else log.warning("%s", text)
            self.by_name[name] = text
        elif not text and name in self.by_name:
            del self.by_name[name]
            if over:
                self._tell([over])

    def names(self, prefix: str) -> list[str]:
        return [name for name in self.by_name if name.startswith(prefix)]

    def note_all(self, prefix: str, texts: list[str], heading: str, over: str | None = None) -> None:
        """`texts` replace all problems whose names begin with `prefix`, and the new ones share a message."""
        before = self.names(prefix)
        known = [*self.by_name.values(), *self._told_otherwise()]  # with their figures, which tell two files apart
        if new := [text for text in texts if not any(one.endswith(text) or text.endswith(one) for one in known)]:
            self._tell([heading, *new])
        elif before and not texts and over:
            self._tell([over])
        for name in before:
            del self.by_name[name]
        self.by_name |= {f"{prefix}{number}": text for number, text in enumerate(texts, 1)}
