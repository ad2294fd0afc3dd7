"""The one driver from stored takes to step results, for a run, an analysis and a recovery.

It carries the echo path and the subject's voice from take to take. Nothing here depends on when it
is done.
"""

from collections.abc import Sequence
from pathlib import Path

from prober.asr.recogniser import Transcriber
from prober.errors import RigError
from prober.judge.checks import WordJudge
from prober.judge.rubric import RubricJudge
from prober.measure import take as takes
from prober.measure.calibration import Calibration
from prober.measure.cancelled_take import CancelledTake, cancel_take
from prober.measure.conditions import LevelBasis
from prober.measure.echo_cancel import EchoCanceller
from prober.measure.voice import Voice, typical
from prober.outcomes import Outcome, Reason
from prober.pipeline.conclude import Conclusions
from prober.pipeline.measure_step import (
    MeasuredStep,
    RunContext,
    Transcripts,
    measure_step,
    sampled_steps,
)
from prober.plan.plan import Plan, PlannedStep
from prober.results.step_result import StepResult, blocked
from prober.results.store import take_folder

ENOUGH_VOICES = 3  # a step that had fewer of the subject's replies to go by is measured again
KNOWN_VOICES = 20  # with this many, a step is final even if somebody else may have spoken in it
_MOST_VOICES = 200  # that are kept, so that a long run does not get slower
_MAX_HELD_S = 120.0  # of takes whose echo need not be cancelled again at the end: about 50 MB


def not_assessed(plan: Plan, index: int, error: Exception) -> StepResult:
    """The result of a step whose assessment met a bug, which must not cost the other steps."""
    detail = (
        f"Assessing failed ({type(error).__name__}: {error}). "
        "The audio is kept for `prober analyze`."
    )
    return blocked(plan.steps[index], Reason.INTERNAL_ERROR, detail, take_folder(index))


class Assessor:
    """Call `assess` for each take, in the order in which they were played, and then `revise`.

    Args:
        plan: Of the run.
        calibration: The one that it played with.
        levels: How well that calibration knows the levels.
        folder: The run's, which holds `takes/`.
        transcribe: The recogniser.
        rubrics: The judge of rubrics, if there is one.
        earlier: The results of the run's record, if it has been assessed before. A step that is
            skipped keeps its result from there, for the steps that need it.
    """

    def __init__(
        self,
        plan: Plan,
        calibration: Calibration,
        levels: LevelBasis,
        folder: Path,
        transcribe: Transcriber,
        rubrics: RubricJudge | None = None,
        earlier: Sequence[StepResult] = (),
    ) -> None:
        self._run = RunContext(plan, calibration, levels, transcribe, sampled_steps(plan))
        self._folder = folder
        self._earlier = earlier
        self._word_judge = WordJudge(plan.language, plan.aliases, rubrics)
        self._conclusions = Conclusions(self._word_judge)
        self._canceller = EchoCanceller(calibration)
        # All of these are by the index of a step.
        self._measured: dict[int, MeasuredStep] = {}
        self._adopted: set[int] = set()
        self._provisional: set[int] = set()  # to be measured again, once the voice is better known
        self._held: dict[int, CancelledTake] = {}
        self._voices: dict[int, Voice] = {}
        self._transcripts: dict[int, Transcripts] = {}

    def assess(self, index: int) -> StepResult:
        """Measures and judges the take of that step.

        Raises:
            InputError: The take's files are damaged.
        """
        first_skipped = next(reversed(self._measured), -1) + 1
        for skipped in range(first_skipped, min(index, len(self._earlier))):
            self.adopt(skipped, self._earlier[skipped])
        self._measured[index] = self._measure(index, final=False)
        try:
            return self._conclude(index)
        except Exception:  # it would be met again in `revise`, and cost the other steps that
            del self._measured[index]
            self._provisional.discard(index)
            raise

    def adopt(self, index: int, result: StepResult) -> None:
        """Takes a result as it is, for the steps that follow it."""
        self._measured[index] = MeasuredStep(result)
        self._adopted.add(index)
        self._conclude(index)

    def revise(self) -> dict[int, StepResult]:
        """Returns all results again, now that the subject's voice is best known."""
        for index in sorted(self._provisional):
            self._measured[index] = self._measure(index, final=True)
        self._conclusions = Conclusions(self._word_judge)
        return {index: self._conclude(index) for index in self._measured}

    def needs_audio(self, index: int, outcome: Outcome) -> bool:
        """Whether the plan wants this take kept, or it may still be measured again."""
        return self._run.keeps_audio(index, outcome) or index in self._provisional

    def _cancel_echo(self, index: int) -> CancelledTake:
        folder = self._folder / take_folder(index)
        if fault := takes.read_notes(folder).fault:
            raise RigError(fault.reason, fault.finding)
        take = cancel_take(takes.load(folder), self._run.calibration, self._canceller)
        takes.save_residual(folder, take.cancelled.residual)
        return take

    def _measure(self, index: int, final: bool) -> MeasuredStep:
        self._provisional.discard(index)
        n_voices = len(self._voices)
        try:
            take = self._held.pop(index, None) or self._cancel_echo(index)
            voice = typical([one for other, one in self._voices.items() if other != index])
            answer_owed = self._unanswered_before(index) is not None
            transcripts = self._transcripts.setdefault(index, {})
            measured = measure_step(self._run, index, take, voice, answer_owed, transcripts)
        except RigError as error:
            planned = self._run.plan.steps[index]
            return MeasuredStep(blocked(planned, error.reason, str(error), take_folder(index)))

        if measured.voice and n_voices < _MOST_VOICES:
            self._voices[index] = measured.voice
        n_needed = KNOWN_VOICES if measured.contested else ENOUGH_VOICES
        if not final and n_voices < n_needed:
            self._provisional.add(index)
            if sum(one.cancelled.duration_s for one in (take, *self._held.values())) < _MAX_HELD_S:
                self._held[index] = take
        return measured

    def _unanswered_before(self, index: int) -> PlannedStep | None:
        """The step before `index`, if the subject may still have its answer to give."""
        steps = self._run.plan.steps
        before = self._measured.get(index - 1)
        if before is None or steps[index - 1].scenario != steps[index].scenario:
            return None
        unanswered = before.result.reason in (Reason.NO_REPLY, Reason.NO_ANSWER)
        return steps[index - 1] if unanswered else None

    def _conclude(self, index: int) -> StepResult:
        planned, measured = self._run.plan.steps[index], self._measured[index]
        if index in self._adopted:
            self._conclusions.remember(planned, measured.result)
            return measured.result
        return self._conclusions.conclude(planned, measured, self._unanswered_before(index))
