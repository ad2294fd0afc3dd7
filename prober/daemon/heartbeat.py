"""Calls the owner's monitor while the daemon is healthy. It raises the alarm when calls stop."""

from pathlib import Path

import httpx

from prober.config.values import is_http_url
from prober.errors import InputError
from prober.files import read_text
from prober.notify.telegram import keep_addresses_out_of_logs

_DEADLINE_S = 10.0


def checked_url(text: str) -> str:
    """Return the address without the white space around it, or raise `InputError`."""
    url = text.strip()
    if not is_http_url(url):
        raise InputError(
            "The heartbeat's address must begin with http:// or https://. "
            "Run `prober service heartbeat`."
        )
    return url


def stored_url(path: Path) -> str:
    return checked_url(read_text(path))


async def call(url: str) -> None:
    """Request the monitor's address once.

    Raises:
        InputError: That failed. The address is a secret, so the message leaves it out.
    """
    keep_addresses_out_of_logs()
    try:
        async with httpx.AsyncClient(timeout=_DEADLINE_S, follow_redirects=True) as client:
            response = await client.get(url)
    # ImportError and ValueError come from a proxy that cannot be used.
    except (httpx.HTTPError, httpx.InvalidURL, ImportError, ValueError) as error:
        why = type(error).__name__
        raise InputError(f"The heartbeat's address cannot be reached ({why}). Check it.") from None
    if not response.is_success:
        code = response.status_code
        raise InputError(f"The heartbeat's address answered with HTTP {code}. Check it.")
