"""The daemon's memory and open files over 200 scheduled runs, and what it takes while idle.

Takes about 40 minutes: `PYTHONPATH=tests/support python benchmarks/endurance.py`.
"""

import sys
import tempfile
import time
from pathlib import Path

from daemons import ALWAYS, configure, serving, until
from fake_telegram import FakeTelegram
from homes import write
from rigs import make_suite, step

N_RUNS = 200
IDLE_S = 60


def fewest_open_files(process):
    counts = []
    for _ in range(40):
        time.sleep(0.2)
        counts.append(process.num_fds())
    return min(counts)


def main():
    with tempfile.TemporaryDirectory() as folder, FakeTelegram() as server:
        home = Path(folder)
        samples = {}
        suite = make_suite([step()], backgrounds={})
        write(home / "cases/test.yaml", suite.model_dump(mode="json", exclude_defaults=True))
        configure(home, server, {"cron": ALWAYS, "room": "quiet", "simulate": True})
        with serving(home) as daemon:
            for n_runs in (10, N_RUNS // 2, N_RUNS):
                until(lambda n=n_runs: len(server.files) >= n, 3600)
                n_files = fewest_open_files(daemon)
                samples[n_runs] = round(daemon.memory_info().rss / 1e6, 1), n_files
            configure(home, server)
            time.sleep(2)
            until(lambda: not daemon.children())
            busy_s = sum(daemon.cpu_times()[:2])
            time.sleep(IDLE_S)
            idle_percent = 100 * (sum(daemon.cpu_times()[:2]) - busy_s) / IDLE_S
            idle_mb = daemon.memory_info().rss / 1e6
            (home / "log").write_text("")
        n_passed = len(server.texts("PASSED"))
    print(f"MB and open files by run: {samples}. {n_passed} passed.")
    print(f"Idle: {idle_mb:.0f} MB, {idle_percent:.2f} % of a core.")
    (first_mb, first_files), (last_mb, last_files) = samples[10], samples[N_RUNS]
    no_leak = last_mb < 1.05 * first_mb and last_files <= first_files
    sys.exit(not (no_leak and idle_mb < 150 and idle_percent < 1))


if __name__ == "__main__":
    main()
