"""Calls the owner's monitor while the daemon is healthy. The monitor raises the alarm when the calls stop."""

from pathlib import Path

import httpx

from prober.config.values import is_http_url
from prober.config.yaml_file import read_text
from prober.errors import InputError
from prober.notify.telegram import keep_addresses_out_of_logs

_DEADLINE_S = 10.0


def checked_url(text: str) -> str:
    if not is_http_url(text.strip()):
        raise InputError("The heartbeat's address must begin with http:// or https://. Run `prober service heartbeat`.")
    return text.strip()


def stored_url(path: Path) -> str:
    return checked_url(read_text(path))


async def call(url: str) -> None:
    """Raises `InputError`. The address is a secret, so the message does not hold it."""
    keep_addresses_out_of_logs()
    try:
        async with httpx.AsyncClient(timeout=_DEADLINE_S, follow_redirects=True) as client:
            response = await client.get(url)
    except (httpx.HTTPError, httpx.InvalidURL, ImportError, ValueError) as error:  # the last two: an unusable proxy
        raise InputError(f"The heartbeat's address cannot be reached ({type(error).__name__}). Check it.") from None
    if not response.is_success:
        raise InputError(f"The heartbeat's address answered with HTTP {response.status_code}. Check it.")
