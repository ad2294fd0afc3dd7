"""The one driver from stored takes to step results, for a run, an analysis and a recovery.

It carries the echo path and the subject's place from take to take. Nothing here depends on when it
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
from prober.measure.observation import Known
from prober.measure.sources import Sources
from prober.measure.speech import Earcons
from prober.measure.stored_places import PLACES_FILE, StoredPlaces, read_places
from prober.outcomes import Outcome, Reason
from prober.pipeline.conclude import Conclusions
from prober.pipeline.measure_step import (
    MeasuredStep,
    Recognised,
    RunContext,
    measure_step,
    sampled_steps,
)
from prober.plan.plan import Plan, PlannedStep
from prober.results.step_result import StepResult, blocked
from prober.results.store import take_folder

# A step is measured again at the end if its subject's place was learnt from less speech than this:
# about three sentences, or a dozen where it was open who spoke.
_ENOUGH_S, _ENOUGH_IF_CONTESTED_S = 6.0, 30.0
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
        folder: The run's, which holds `takes/`, and the places that were known when it began.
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
        self._sources = Sources(calibration, read_places(folder / PLACES_FILE))
        self._earcons = Earcons()
        # All of these are by the index of a step.
        self._measured: dict[int, MeasuredStep] = {}
        self._adopted: set[int] = set()
        self._provisional: set[int] = set()  # to be measured again, once the place is better known
        self._held: dict[int, CancelledTake] = {}
        self._recognised: dict[int, Recognised] = {}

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
        """Returns all results again, now that the subject's place is best known."""
        for index in sorted(self._provisional):
            self._measured[index] = self._measure(index, final=True)
        self._conclusions = Conclusions(self._word_judge)
        return {index: self._conclude(index) for index in self._measured}

    def places(self) -> StoredPlaces | None:
        """What the takes so far have shown, for the next run at this site."""
        return self._sources.stored()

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

    def _measure_by_place(self, index: int, take: CancelledTake) -> MeasuredStep:
        """Measures a take, and again if who spoke in it casts doubt on where the subject is."""
        sources, answer_owed = self._sources, self._unanswered_before(index) is not None
        recognised = self._recognised.setdefault(index, Recognised())
        known = Known(sources.subject_place(index), sources.is_in_doubt(index), self._earcons)
        measured = measure_step(self._run, index, take, known, answer_owed, recognised)
        asked = self._run.plan.steps[index].step.kind.wants_speech
        if not sources.note(index, asked, measured.own, measured.strangers):
            return measured
        known = Known(sources.subject_place(index), sources.is_in_doubt(index), self._earcons)
        return measure_step(self._run, index, take, known, answer_owed, recognised)

    def _measure(self, index: int, final: bool) -> MeasuredStep:
        self._provisional.discard(index)
        try:
            take = self._held.pop(index, None) or self._cancel_echo(index)
            measured = self._measure_by_place(index, take)
        except RigError as error:
            planned = self._run.plan.steps[index]
            return MeasuredStep(blocked(planned, error.reason, str(error), take_folder(index)))

        least_s = _ENOUGH_IF_CONTESTED_S if measured.contested else _ENOUGH_S
        if not (final or self._sources.is_settled(index, least_s)):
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
        result = self._conclusions.conclude(planned, measured, self._unanswered_before(index))
        return result.model_copy(update={"subject_moved": self._sources.has_moved(index)})
