"""Runs a suite against the Pipecat assistant in simulated air, and checks it against its log."""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import compare

HERE = Path(__file__).resolve().parent


def write_home(folder: Path) -> None:
    """For a real assistant, the room file names sound devices and no command. JSON is YAML too."""
    client = [sys.executable, str(HERE / "client.py"), str(folder / "room.socket")]
    room = {
        "character": "quiet",
        "audio": {"command": client, "simulated": True},
        "microphone": {"beside": "subject", "dbfs_at_94_db_spl": -18},
    }
    (folder / "rooms").mkdir()
    (folder / "rooms" / "pipecat.yaml").write_text(json.dumps(room, indent=1), encoding="utf-8")
    configure = [sys.executable, str(HERE / "configure.py")]
    subject = {"name": "Pipecat example", "configure": configure, "log_file": "frames.jsonl"}
    settings = {"subject": subject}
    (folder / "prober.yaml").write_text(json.dumps(settings, indent=1), encoding="utf-8")


def main() -> int:
    epilog = "Other options, such as --quick, go to `prober run`."
    parser = argparse.ArgumentParser(description=__doc__, epilog=epilog)
    parser.add_argument(
        "--filler", action="store_true", help="it says 'One moment, please' before each answer"
    )
    parser.add_argument("--okay", action="store_true", help="it says 'Okay' after a Stop")
    parser.add_argument("--suite", default="assistant-core")
    options, more = parser.parse_known_args()
    folder = Path(tempfile.mkdtemp(prefix="pipecat-"))
    write_home(folder)
    print(
        f"SIMULATED: the room is not real, and no sound is played. The home is {folder}.",
        flush=True,
    )
    manners = [f"--{name}" for name in ("filler", "okay") if getattr(options, name)]
    room_command = [sys.executable, HERE / "room.py", folder, *manners]
    prober = [sys.executable, "-m", "prober", "--home", folder]
    with subprocess.Popen(room_command, stdout=subprocess.PIPE) as room:
        try:
            if not room.stdout.readline():
                return 2
            run = ["run", "--room", "pipecat", "--distance", "2m", "--suite", options.suite, *more]
            exit_code = subprocess.run([*prober, *run], check=False).returncode
        finally:
            room.kill()
    if any(folder.glob("results/*/run.json")) and not compare.main(folder):
        return exit_code or 1
    return exit_code


if __name__ == "__main__":
    sys.exit(main())
