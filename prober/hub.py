"""Files from the Hugging Face hub, fetched once."""

import logging
from pathlib import Path

from prober.errors import InputError


def fetch(repository: str, filename: str) -> Path:
    import huggingface_hub

    cached = huggingface_hub.try_to_load_from_cache(repository, filename)
    if isinstance(cached, str):
        return Path(cached)
    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    try:
        return Path(huggingface_hub.hf_hub_download(repository, filename))
    except Exception as error:  # the hub's client raises its own, its HTTP library's, and OSError
        raise InputError(
            f"{filename} of {repository} cannot be downloaded ({type(error).__name__}). "
            "Check the name, and run `prober models` once with internet."
        ) from None
