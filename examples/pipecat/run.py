"""Runs a suite against the Pipecat assistant in simulated air, and holds the figures against the assistant's log."""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import compare

HERE = Path(__file__).resolve().parent


def write_home(folder: Path) -> None:
    """For a real assistant, the room file names sound devices in place of a command. JSON is YAML too."""
    room = {
        "character": "quiet",
        "audio": {"command": [sys.executable, str(HERE / "client.py"), str(folder / "room.socket")], "simulated": True},
        "microphone": {"beside": "subject", "dbfs_at_94_db_spl": -18},
    }
    (folder / "rooms").mkdir()
    (folder / "rooms" / "pipecat.yaml").write_text(json.dumps(room, indent=1), encoding="utf-8")
    settings = {"subject": {"name": "Pipecat example"}}
    (folder / "prober.yaml").write_text(json.dumps(settings, indent=1), encoding="utf-8")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options, such as --quick, go to `prober run`.")
    parser.add_argument("--filler", action="store_true", help="it says 'One moment, please' before each answer")
    parser.add_argument("--okay", action="store_true", help="it says 'Okay' after a Stop")
    parser.add_argument("--suite", default="assistant-core")
    options, more = parser.parse_known_args()
    folder = Path(tempfile.mkdtemp(prefix="pipecat-"))
    write_home(folder)
    print(f"SIMULATED: the room is not real, and no sound is played. The home is {folder}.", flush=True)
    manners = [f"--{name}" for name in ("filler", "okay") if getattr(options, name)]
    with subprocess.Popen([sys.executable, HERE / "room.py", folder, *manners], stdout=subprocess.PIPE) as room:
        try:
            if not room.stdout.readline():
                return 2
            run = ["run", "--room", "pipecat", "--distance", "2m", "--suite", options.suite, *more]
            exit_code = subprocess.run([sys.executable, "-m", "prober", "--home", folder, *run], check=False).returncode
        finally:
            room.kill()
    return exit_code if not any(folder.glob("results/*/run.json")) or compare.main(folder) else exit_code or 1


if __name__ == "__main__":
    sys.exit(main())
