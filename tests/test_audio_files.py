"""Audio as people save it gives the same clip, and a damaged file is refused with the line that names it."""

import av
import numpy as np
import pytest
import soundfile
from click.testing import CliRunner

from prober.cli import cli
from prober.stimulus.fixtures import Fixture

SUFFIXES = ["wav", "flac", "mp3", "ogg", "m4a"]
SUITE = """\
clips:
  # stop.{0} is new
  stop: {{file: "my clips/stop.{0}"}}
scenarios: [{{id: a, steps: [{{id: a, kind: reply, say: stop}}]}}]
"""


def save(path, rate_hz=44_100, n_channels=1, duration_s=1):
    """A tone between two silences, with a DC offset."""
    tone = np.pad(0.3 * np.sin(2 * np.pi * 500 * np.arange(duration_s * rate_hz) / rate_hz), rate_hz // 2) + 0.1
    samples = np.tile(tone[:, None], n_channels).astype(np.float32)
    path.parent.mkdir(exist_ok=True)
    if path.suffix != ".m4a":
        soundfile.write(path, samples, rate_hz)
        return
    with av.open(path, "w") as container:
        stream = container.add_stream("aac", rate_hz, layout="mono" if n_channels == 1 else "stereo")
        frame = av.AudioFrame.from_ndarray(samples.T.copy(), format="fltp", layout=stream.layout.name)
        frame.sample_rate = rate_hz
        container.mux([*stream.encode(frame), *stream.encode(None)])


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize(("rate_hz", "n_channels"), [(8000, 1), (44_100, 2), (96_000, 2)])
def test_a_clips_support_does_not_depend_on_its_format_or_offset(tmp_path, suffix, rate_hz, n_channels):
    save(tmp_path / f"a.{suffix}", min(rate_hz, 48_000) if suffix == "mp3" else rate_hz, n_channels)
    assert Fixture.from_file(tmp_path / f"a.{suffix}").support.duration_s == pytest.approx(1.02, abs=0.005)


def refusal(home, suffix):
    (home / "mine.yml").write_text(SUITE.format(suffix))
    said = set()
    for arguments in (["check"], ["run", "--room", "quiet", "--distance", "2m", "--suite"]):
        result = CliRunner().invoke(cli, ["--home", home, *arguments, str(home / "mine.yml")])
        said.add((result.exit_code, result.stderr.strip()))
    ((code, message),) = said
    assert (code, "mine.yml, line 3: " in message, (home / "results").exists()) == (2, True, False)
    return message


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_file_that_is_cut_off_is_refused(tmp_path, suffix):
    save(path := tmp_path / f"my clips/stop.{suffix}", duration_s=8)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 7 // 10])
    assert any(words in refusal(tmp_path, suffix) for words in ("cut off", "Save it whole"))


@pytest.mark.parametrize(
    ("samples", "message"),
    [(np.zeros(9000), "silent"), (np.r_[np.ones(9000), np.nan], "NaN"), (np.resize([1, -1, 0.5], 16000 * 121), "121")],
)
def test_a_clip_that_cannot_be_played_is_refused(tmp_path, samples, message):
    (tmp_path / "my clips").mkdir()
    soundfile.write(tmp_path / "my clips/stop.wav", samples, 16000, "FLOAT")
    assert message in refusal(tmp_path, "wav")


def test_a_missing_clip_gets_the_nearest_name(tmp_path):
    save(tmp_path / "my clips/Stopp.wav")
    assert "Did you mean 'Stopp.wav'" in refusal(tmp_path, "wav")
