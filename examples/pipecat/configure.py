"""The prober's `configure` hook. `room.py` reads the file when the prober next connects."""

import os
from pathlib import Path

Path("settings.json").write_text(os.environ["PROBER_SETTINGS"], encoding="utf-8")
