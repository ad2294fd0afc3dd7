import fcntl
import multiprocessing
import os
import pickle
import shutil
import sys

import pytest
from hypothesis import settings
from rigs import Rig

from prober.secret import take_token_from_environment

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """The longest tests start first, so that no core waits for one at the end."""
    items.sort(key=lambda item: item.path.parent.name != "system")


def _calibrated_once(tmp_path_factory, name, **options):
    """The first of pytest-xdist's processes to need a rig calibrates it, and the others read it
    from a file.
    """
    if "PYTEST_XDIST_WORKER" not in os.environ:
        return Rig.calibrated(**options)
    path = tmp_path_factory.getbasetemp().parent / f"{name}.pickle"  # the folder is this session's
    with path.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not path.exists():
            path.write_bytes(pickle.dumps(Rig.calibrated(**options)))
    return pickle.loads(path.read_bytes())


@pytest.fixture(scope="session")
def rig(tmp_path_factory):
    """A calibrated reflective room, with the microphone beside the subject."""
    return _calibrated_once(tmp_path_factory, "rig")


@pytest.fixture(scope="session")
def laptop(tmp_path_factory):
    return _calibrated_once(
        tmp_path_factory, "laptop", reverberation_s=0.3, microphone={"beside": "loudspeaker"}
    )


@pytest.fixture(autouse=True)
def _no_settings_from_outside(monkeypatch):
    for name in ("PROBER_HOME", "TELEGRAM_BOT_TOKEN"):
        monkeypatch.delenv(name, raising=False)
    take_token_from_environment.cache_clear()


@pytest.fixture(scope="session", autouse=True)
def _workers_start_with_their_imports_done():
    """A run inside a test's process gets its worker from a fork server, which saves 2 s of imports
    each time.

    The tests that run the prober as a program spawn it as users do. On macOS, forking is not safe.
    """
    get_context = multiprocessing.get_context
    with pytest.MonkeyPatch.context() as patch:
        if sys.platform == "linux":
            multiprocessing.set_forkserver_preload(["prober.api.wiring"])
            patch.setattr(
                multiprocessing,
                "get_context",
                lambda how=None: get_context("forkserver" if how == "spawn" else how),
            )
        yield


@pytest.fixture
def needs():
    def check(program):
        if not shutil.which(program):
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{program} is not installed")

    return check
