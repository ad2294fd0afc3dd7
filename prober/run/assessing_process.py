"""The worker's side in its own process: the recogniser, and the assessor of one run."""

import functools
import multiprocessing
import os
import threading
from collections.abc import Callable
from typing import Concatenate, ParamSpec, TypeVar

from tqdm import tqdm

from prober.asr.recogniser import QuickTranscriber, Transcriber
from prober.audio.sound import Samples16k
from prober.judge.fillers import Fillers
from prober.measure.stored_places import StoredPlaces
from prober.pipeline.assess import Assessor
from prober.results.step_result import StepResult

# The stream comes first. From 5 on, verdicts fall behind beside two busy programs on two cores.
_NICENESS = 2

P = ParamSpec("P")
T = TypeVar("T")


def words_to_steer_by(transcribe: Transcriber, speech: Samples16k, fillers: Fillers) -> str:
    """Returns quick words where they are good enough to tell a filler, and else careful ones."""
    if isinstance(transcribe, QuickTranscriber):
        heard = transcribe.quickly(speech, fillers.language)
        if fillers.is_beyond_doubt(heard):
            return heard.text
    return transcribe(speech, fillers.language).text


class AssessingProcess:
    """The worker calls `load`, then `begin`, and then the other methods, all through `call`."""

    _transcribe: Transcriber
    _assessor: Assessor

    def load(self, make_transcriber: Callable[[], Transcriber]) -> None:
        self._transcribe = make_transcriber()

    def begin(self, make_assessor: Callable[[Transcriber], Assessor]) -> None:
        self._assessor = make_assessor(self._transcribe)

    def recognise(self, speech: Samples16k, fillers: Fillers) -> str:
        return words_to_steer_by(self._transcribe, speech, fillers)

    def assess(self, index: int) -> StepResult:
        return self._assessor.assess(index)

    def revise(self) -> tuple[dict[int, StepResult], StoredPlaces | None]:
        return self._assessor.revise(), self._assessor.places()


@functools.cache
def _this_process() -> AssessingProcess:
    return AssessingProcess()


def call(
    method: Callable[Concatenate[AssessingProcess, P], T], *args: P.args, **kwargs: P.kwargs
) -> T:
    """Calls a method on the one instance that lives as long as this process."""
    return method(_this_process(), *args, **kwargs)


def initialise() -> None:
    """Runs at a lower priority than the stream, and never outlives the parent."""
    os.nice(_NICENESS)
    # Whisper's hidden progress bar would make a named semaphore, which outlives a killed process.
    tqdm.set_lock(threading.RLock())
    parent = multiprocessing.parent_process()
    assert parent

    def follow_parent() -> None:
        parent.join()
        os._exit(1)

    threading.Thread(target=follow_parent, daemon=True).start()
