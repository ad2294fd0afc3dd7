"""Files that several tests read: a case file of Sutando, and a fixture pack."""

import hashlib
import io
import json
import zipfile

import numpy as np
import soundfile

SUTANDO = """\
suite: mine
version: 1
tests:
  - {id: fact, category: qa, prompt: "Who wrote Emma?", expected: "Jane Austen.",
     primary: accuracy, timeout_s: 8}
  - {id: egg, prompt: "Time my egg.",
     effect: {fire_after_s: 90, listen_window_s: 9, expected: Rings}}
  - {id: more, prompt: "And Persuasion?", expected: "The same.", depends_on: fact,
     soft: true, wake_word: true}
  - {id: cut, prompt: "Read me a poem.", barge_in: "Enough.", expected: "Falls silent."}
  - {id: hush, prompt: "", expect_silence: true, timeout_s: 6, expected: "Nothing."}
  - id: list
    steps:
      - {say: "Start a list.", expect: "Starts one.", timeout_s: 18}
      - {say: "Add milk.", expect: "Adds it."}
"""


def tone(pitch_hz=400, duration_s=1.0, rate_hz=24_000):
    return 0.3 * np.sin(2 * np.pi * pitch_hz * np.arange(round(duration_s * rate_hz)) / rate_hz)


def pack_files(layout="v2", folder=""):
    """A stand-in with the layout of one of Robby's packs."""
    soundfile.write(audio := io.BytesIO(), tone(), 24_000, format="MP3")
    case = {
        "name": "task-joke",
        "text": "Ein Witz.",
        "sha256": hashlib.sha256(audio.getvalue()).hexdigest(),
    }
    files = {"task-joke.mp3": audio.getvalue()}
    if layout != "v1":
        files["task-joke.json"] = json.dumps(case).encode()
    if layout != "stop":
        version = {"version": 2} if layout == "v2" else {"schema_version": 1}
        files["manifest.json"] = json.dumps(
            version | {"cases": [case | {"file": "task-joke.mp3"}]}
        ).encode()
    return {folder + name: data for name, data in files.items()}


def zipped(path, files):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return str(path)
