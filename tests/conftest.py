import os
import shutil

import pytest
from hypothesis import settings
from rigs import Rig

from prober.secret import take_token_from_environment

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: not item.get_closest_marker("slow"))


@pytest.fixture(scope="session")
def rig():
    """A calibrated reflective room, with the microphone beside the subject."""
    return Rig.calibrated()


@pytest.fixture(scope="session")
def laptop():
    return Rig.calibrated(reverberation_s=0.3, microphone={"beside": "loudspeaker"})


@pytest.fixture(autouse=True)
def _no_settings_from_outside(monkeypatch):
    for name in ("PROBER_HOME", "TELEGRAM_BOT_TOKEN"):
        monkeypatch.delenv(name, raising=False)
    take_token_from_environment.cache_clear()


@pytest.fixture
def needs():
    def check(program):
        if not shutil.which(program):
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{program} is not installed")

    return check
