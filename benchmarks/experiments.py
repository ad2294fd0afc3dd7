"""How often an experiment finds a planted best arm, and names a winner among equal arms.

The steps come from a seeded simulation. Each arm plays five conversations of two requests, six
times. Onsets scatter by 150 ms in a step and by 100 ms in a conversation, and drift by 300 ms
over the run. The arms take turns in the order that a real run gives them.
"""

import sys
from typing import NamedTuple

import numpy as np

from prober.plan.arms import arms_of
from prober.plan.plan import turn_order
from prober.plan.selection import Selection
from prober.results.compare_arms import compare_arms
from prober.results.step_result import StepResult

N_TRIALS = 200
N_CONVERSATIONS, N_REQUESTS, REPEAT = 5, 2, 6
STEP_SCATTER_MS, CONVERSATION_SCATTER_MS, DRIFT_MS = 150, 100, 300


class Truth(NamedTuple):
    onset_ms: float = 1000
    fails: float = 0.0  # the chance that a request gets no reply


USUAL, FLAKY = Truth(), Truth(fails=0.1)
# The first arm is the best, if any is.
PLANTED = {
    "2 arms, one 200 ms faster": [Truth(800), USUAL],
    "4 arms, one 200 ms faster": [Truth(800), USUAL, USUAL, USUAL],
    "2 flaky arms, one 200 ms faster": [Truth(800, 0.1), FLAKY],
    "4 flaky arms, one 300 ms faster": [Truth(700, 0.1), FLAKY, FLAKY, FLAKY],
    "2 arms, failing 5 % and 40 %": [Truth(fails=0.05), Truth(fails=0.4)],
    "3 arms, the fastest failing 40 %": [USUAL, Truth(700, 0.4), Truth(1300)],
}
EQUAL = {
    "2 equal arms": [USUAL] * 2,
    "2 equal, flaky arms": [FLAKY] * 2,
    "6 equal, flaky arms": [FLAKY] * 6,
}


def simulated_steps(seed, truths, selection):
    random = np.random.default_rng(seed)
    arms = dict(zip(arms_of(selection.vary), truths, strict=True))
    turns = [
        (attempt, conversation, arm)
        for attempt in range(1, selection.repeat + 1)
        for conversation in range(N_CONVERSATIONS)
        for arm in turn_order(list(arms), seed, attempt, conversation)
    ]
    for place, (attempt, conversation, arm) in enumerate(turns):
        usual_ms = arms[arm].onset_ms + DRIFT_MS * place / len(turns) + 100 * conversation
        usual_ms += random.normal(0, CONVERSATION_SCATTER_MS)
        for request in range(N_REQUESTS):
            failed = random.random() < arms[arm].fails
            yield StepResult(
                scenario=f"c{conversation}",
                id=f"r{request}",
                attempt=attempt,
                arm=arm,
                trial=attempt * N_CONVERSATIONS + conversation,
                kind="reply",
                required=True,
                outcome="fail" if failed else "pass",
                reason="no_reply" if failed else None,
                onset_ms=None if failed else random.normal(usual_ms, STEP_SCATTER_MS),
                onset_uncertainty_ms=None if failed else 10.0,
            )


def simulated_experiment(seed, truths, repeat=REPEAT):
    """Returns its steps, its selection and its finding. The arms are "arm=0" and so on."""
    selection = Selection(vary={"arm": tuple(map(str, range(len(truths))))}, repeat=repeat)
    steps = list(simulated_steps(seed, truths, selection))
    return steps, selection, compare_arms(steps, selection, min_shift_ms=200)


def shares(truths):
    """Returns how often the first arm is named the better one, and how often any is."""
    found = [simulated_experiment(seed, truths)[2] for seed in range(N_TRIALS)]
    winners = [one.choice for one in found if one.finding == "better"]
    return winners.count("arm=0") / N_TRIALS, len(winners) / N_TRIALS


def main():
    is_met = True
    for name, truths in PLANTED.items():
        right, named = shares(truths)
        print(f"{name:36} found in {right:.1%}, another named in {named - right:.1%}")
        is_met &= right >= 0.9
    for name, truths in EQUAL.items():
        named = shares(truths)[1]
        print(f"{name:36} a winner named in {named:.1%}")
        is_met &= named <= 0.05
    sys.exit(not is_met)


if __name__ == "__main__":
    main()
