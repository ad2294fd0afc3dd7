"""Saves and assesses takes beside the running stream, so that neither holds up a prompt or disturbs the audio."""

import contextlib
import multiprocessing
import os
import signal
import sys
import threading
import types
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from pathlib import Path

from prober.asr.recogniser import Transcriber
from prober.audio.sound import Array
from prober.judge.rubric import RubricJudge
from prober.measure.calibration import Calibration, LevelBasis
from prober.measure.take import Take, drop_audio
from prober.outcomes import Reason
from prober.pipeline.assess import Assessor
from prober.plan.plan import Plan
from prober.results.step_result import StepResult, blocked
from prober.results.store import take_folder

# The state of the assessing process.
_transcriber: Transcriber
_assessor: Assessor
_folder: Path


def _step_back() -> None:
    """Run at the lowest priority, and never outlive the parent."""
    os.nice(19)
    parent = multiprocessing.parent_process()
    assert parent

    def follow_parent() -> None:
        parent.join()
        os._exit(1)

    threading.Thread(target=follow_parent, daemon=True).start()


def _load(make_transcriber: Callable[[], Transcriber]) -> None:
    global _transcriber
    _transcriber = make_transcriber()


def _begin(plan: Plan, calibration: Calibration, levels: LevelBasis, folder: Path, rubrics: RubricJudge | None) -> None:
    global _assessor, _folder
    _folder = folder
    _assessor = Assessor(plan, calibration, levels, folder, _transcriber, rubrics)


def _thinned(index: int, result: StepResult) -> StepResult:
    if _assessor.needs_audio(index, result.outcome):
        return result
    drop_audio(_folder / take_folder(index))
    return result.model_copy(update={"take": None})


def _assess(index: int) -> StepResult:
    return _thinned(index, _assessor.assess(index))


def _recognise(speech: Array, language: str) -> str:
    return _transcriber(speech, language).text


def _revise() -> dict[int, StepResult]:
    return {index: _thinned(index, result) for index, result in _assessor.revise().items()}


class Worker:
    """`on_result` is called from another thread, once for each step and again if a step is revised."""

    def __init__(
        self,
        make_transcriber: Callable[[], Transcriber],
        plan: Plan,
        folder: Path,
        on_result: Callable[[int, StepResult], None],
    ) -> None:
        self._plan, self._folder, self._on_result = plan, folder, on_result
        self._process = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _step_back)
        # The process inherits this mask, which leaves Ctrl-C to us from its first moment.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
        # A spawned process runs its parent's main module again, and that may be a user's script without a guard.
        main, sys.modules["__main__"] = sys.modules["__main__"], types.ModuleType("__main__")
        try:
            self._pid = self._process.submit(os.getpid)
        finally:
            sys.modules["__main__"] = main
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        self._loaded = self._process.submit(_load, make_transcriber)
        self._saver, self._collector = ThreadPoolExecutor(1), ThreadPoolExecutor(1)
        self._pending: list[Future[None]] = []
        self._closed = False

    def begin(self, calibration: Calibration, levels: LevelBasis, rubrics: RubricJudge | None) -> None:
        self._loaded.result()
        self._process.submit(_begin, self._plan, calibration, levels, self._folder, rubrics).result()

    def recognise(self, speech: Array) -> Future[str]:
        """For the live monitor. It waits for no more than the take that is being assessed."""
        try:
            return self._process.submit(_recognise, speech, self._plan.language)
        except BrokenExecutor as error:
            failed: Future[str] = Future()
            failed.set_exception(error)
            return failed

    def submit(self, index: int, take: Take) -> None:
        """Returns at once. A full disk is raised by the next call."""
        while self._pending and self._pending[0].done():
            self._pending.pop(0).result()
        saved = self._saver.submit(take.save, self._folder / take_folder(index))
        self._pending.append(self._collector.submit(partial(self._collect, index, saved)))

    def _collect(self, index: int, saved: Future[None]) -> None:
        saved.result()
        try:
            result = self._process.submit(_assess, index).result()
        except Exception as error:  # one step's trouble must not cost the others
            if self._closed:  # we ended it ourselves: the step stays as not run, for whoever recovers the record
                return
            detail = f"Assessing failed ({type(error).__name__}: {error}). The audio is kept for `prober analyze`."
            result = blocked(self._plan.steps[index], Reason.INTERNAL_ERROR, detail, take_folder(index))
        self._on_result(index, result)

    def finish(self) -> None:
        """Wait for every submitted take."""
        for pending in self._pending:
            pending.result()
        if self._pending:
            # Trouble here was met, and noted on its step, when that step was first assessed.
            try:
                revised = self._process.submit(_revise).result()
            except Exception:
                return
            for index, result in revised.items():
                self._on_result(index, result)

    def close(self) -> None:
        """Takes are saved to the last. Assessments still pending are given up."""
        self._closed = True
        self._collector.shutdown(wait=False, cancel_futures=True)
        self._saver.shutdown()
        if not (all(pending.done() for pending in self._pending) or self._pid.exception()):
            with contextlib.suppress(ProcessLookupError):
                os.kill(self._pid.result(), signal.SIGKILL)
        self._collector.shutdown()
        self._process.shutdown()
