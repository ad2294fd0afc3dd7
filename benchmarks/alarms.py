"""How often the comparison with a baseline raises a regression, in a seeded simulation.

Twenty timed steps, four of them Stops, scatter by 300 ms and each fail by chance in a tenth of the runs. The baseline
pools three runs. A step that fails has no timing.
"""

import sys
from datetime import UTC, datetime

import numpy as np

from prober.results.baseline import compare
from prober.results.record import RunRecord
from prober.results.step_result import StepResult

N_STEPS, N_STOPS, SCATTER_MS, FAILS = 20, 4, 300, 0.1
RUN = {"id": "x", "status": "complete", "simulated": True, "suite": "x", "room": "x", "distance_m": 2, "seed": 1}
RUN |= {"started": datetime.now(UTC), "plan_sha256": "", "fixtures_sha256": {}, "versions": {}, "models": {}}


def simulated_run(random, usual_ms, slower_ms=0, deaf=False):
    steps = []
    for index in range(N_STEPS):
        stop = index < N_STOPS
        step = {"scenario": "x", "id": str(index), "kind": "stop" if stop else "reply", "required": True}
        onset_ms, cancel_ms = random.normal((usual_ms[index] + slower_ms, 600), SCATTER_MS)
        if random.random() < FAILS or (stop and deaf):
            steps.append(StepResult(**step, outcome="fail"))
        else:
            steps.append(StepResult(**step, outcome="pass", onset_ms=onset_ms, cancel_ms=cancel_ms if stop else None))
    return RunRecord(**RUN, steps=steps)


def alarm_rate(n_trials, seed=0, **change):
    random, n_alarms = np.random.default_rng(seed), 0
    for _ in range(n_trials):
        usual_ms = random.uniform(1500, 4000, N_STEPS)
        baseline = [simulated_run(random, usual_ms) for _ in range(3)]
        n_alarms += compare(simulated_run(random, usual_ms, **change), baseline).regressed
    return n_alarms / n_trials


if __name__ == "__main__":
    unchanged, slower, deaf = (alarm_rate(4000, 1, **change) for change in ({}, {"slower_ms": 500}, {"deaf": True}))
    print(
        f"Regressions in 4,000 trials: unchanged {unchanged:.1%}, 500 ms slower {slower:.1%}, deaf to Stop {deaf:.1%}"
    )
    sys.exit(not (unchanged <= 0.05 and min(slower, deaf) >= 0.95))
