"""Runs shipped suites against the well-behaved simulated subject: `suites.py [NAME...]`.

The default is all of them. Every required step must pass. In German the words are exempt, since
Whisper mishears the subject's espeak-ng voice.
"""

import json
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from prober.config.home import Home, read_suite

ABOUT_WORDS = {"wrong_words", "not_transcribed", "turn_unclear", "poorly_heard", "needs_not_met"}


def run(home, name, language):
    command = [sys.executable, "-m", "prober", "--home", home, "run", "--simulate", "--json"]
    command += ["--suite", name, "--room", "reflective", "--distance", "2m"]
    done = subprocess.run(command, capture_output=True, check=False)
    steps = json.loads(done.stdout)["steps"]
    exempt = ABOUT_WORDS if language == "de" else set()
    missed = [step for step in steps if step["required"] and step["outcome"] != "pass"]
    wrong = [step for step in missed if step["reason"] not in exempt]
    outcomes = Counter()
    for step in steps:
        outcome = step["reason"] or "pass"
        outcomes[outcome if step["required"] else f"{outcome} (diagnostic)"] += 1
    print(f"{'MISSED' if wrong else 'ok    '} {name}: {dict(outcomes)}", flush=True)
    for step in wrong:
        print(f"       {step['scenario']}/{step['id']}: {step['detail']}", flush=True)
    return not wrong


def main():
    with tempfile.TemporaryDirectory() as home:
        files = Home(Path(home)).files("cases")
        met = [run(home, name, read_suite(files[name]).language) for name in sys.argv[1:] or files]
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
