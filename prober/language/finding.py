"""What a rule finds in a reply."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Finding:
    holds: bool | None  # None where the rules cannot decide
    detail: str  # continues "The reply …", and holds none of the reply's words
    quote: str | None = None  # the words that decided it, where some did
