"""Audio as people save it gives the same clip, and a damaged file is refused with the line that
names it.
"""

import av
import numpy as np
import pytest
import soundfile
from click.testing import CliRunner

from prober.audio import decoding
from prober.cli import cli
from prober.errors import AudioError, InputWarning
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
    tone = (
        np.pad(
            0.3 * np.sin(2 * np.pi * 500 * np.arange(duration_s * rate_hz) / rate_hz), rate_hz // 2
        )
        + 0.1
    )
    samples = np.tile(tone[:, None], n_channels).astype(np.float32)
    path.parent.mkdir(exist_ok=True)
    if path.suffix != ".m4a":
        soundfile.write(path, samples, rate_hz)
        return
    with av.open(path, "w") as container:
        stream = container.add_stream(
            "aac", rate_hz, layout="mono" if n_channels == 1 else "stereo"
        )
        frame = av.AudioFrame.from_ndarray(
            samples.T.copy(), format="fltp", layout=stream.layout.name
        )
        frame.sample_rate = rate_hz
        container.mux([*stream.encode(frame), *stream.encode(None)])


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize(("rate_hz", "n_channels"), [(8000, 1), (44_100, 2), (96_000, 2)])
def test_a_clips_support_does_not_depend_on_its_format_or_offset(
    tmp_path, suffix, rate_hz, n_channels
):
    save(tmp_path / f"a.{suffix}", min(rate_hz, 48_000) if suffix == "mp3" else rate_hz, n_channels)
    assert Fixture.from_file(tmp_path / f"a.{suffix}").support.duration_s == pytest.approx(
        1.02, abs=0.005
    )


def refusal(home, suffix):
    (home / "mine.yml").write_text(SUITE.format(suffix))
    said = set()
    for arguments in (["check"], ["run", "--room", "quiet", "--distance", "2m", "--suite"]):
        result = CliRunner().invoke(cli, ["--home", home, *arguments, str(home / "mine.yml")])
        said.add((result.exit_code, result.stderr.strip()))
    ((code, message),) = said
    assert code == 2
    assert "mine.yml, line 3: " in message
    assert not (home / "results").exists()
    return message


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_file_that_is_cut_off_is_refused(tmp_path, suffix):
    save(path := tmp_path / f"my clips/stop.{suffix}", duration_s=8)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 7 // 10])
    assert any(words in refusal(tmp_path, suffix) for words in ("cut off", "Save it whole"))


@pytest.mark.parametrize(
    ("samples", "message"),
    [
        (np.zeros(9000), "silent"),
        (np.r_[np.ones(9000), np.nan], "NaN"),
        (np.resize([1, -1, 0.5], 16000 * 121), "121"),
    ],
)
def test_a_clip_that_cannot_be_played_is_refused(tmp_path, samples, message):
    (tmp_path / "my clips").mkdir()
    soundfile.write(tmp_path / "my clips/stop.wav", samples, 16000, "FLOAT")
    assert message in refusal(tmp_path, "wav")


def test_a_missing_clip_gets_the_nearest_name(tmp_path):
    save(tmp_path / "my clips/Stopp.wav")
    assert "Did you mean 'Stopp.wav'" in refusal(tmp_path, "wav")


RATE_HZ = 48_000
# Its first second takes far more bits than the rest.
SIX_SECONDS = np.r_[
    np.random.default_rng(0).uniform(-0.5, 0.5, RATE_HZ),
    0.3 * np.sin(0.07 * np.arange(5 * RATE_HZ)),
]


def encode(path, codec, **options):
    with av.open(path, "w", options=options) as container:
        stream = container.add_stream(codec, RATE_HZ, layout="mono")
        if options:
            stream.codec_context.qscale, stream.codec_context.global_quality = True, 236
        frame = av.AudioFrame.from_ndarray(
            SIX_SECONDS[None].astype(np.float32), format="fltp", layout="mono"
        )
        frame.sample_rate = RATE_HZ
        container.mux([*stream.encode(frame), *stream.encode(None)])


def six_seconds(path):
    codec = {"tagged.mp3": "libmp3lame", "a.webm": "libopus", "a.m4a": "aac"}.get(path.name)
    encode(path, codec) if codec else soundfile.write(path, SIX_SECONDS, RATE_HZ)
    return path.read_bytes()


def length_s(path):
    return sum(len(block.samples) / block.rate_hz for block in decoding.blocks(path))


def test_an_mp3_of_variable_rate_without_a_length_is_read_whole(tmp_path):
    encode(tmp_path / "a.mp3", "libmp3lame", write_xing="0")
    assert length_s(tmp_path / "a.mp3") == pytest.approx(6, abs=0.06)


@pytest.mark.parametrize("name", ["a.mp3", "tagged.mp3", "a.ogg", "a.flac"])
def test_joined_files_are_read_whole(tmp_path, name):
    (tmp_path / name).write_bytes(2 * six_seconds(tmp_path / name))
    assert length_s(tmp_path / name) == pytest.approx(12, abs=0.1)


@pytest.mark.parametrize("name", ["a.caf", "a.rf64", "a.w64", "a.au", "a.webm", "tagged.mp3"])
def test_a_file_is_read_when_whole_and_refused_when_half_copied(tmp_path, name):
    whole = six_seconds(tmp_path / name)
    assert length_s(tmp_path / name) == pytest.approx(6, abs=0.02)
    (tmp_path / name).write_bytes(whole[: len(whole) // 2])
    with pytest.raises(AudioError, match="cut off"):
        length_s(tmp_path / name)


@pytest.mark.parametrize("name", ["a.wav", "a.aiff", "a.m4a", "a.caf", "a.au"])
def test_joined_files_that_no_decoder_reads_whole_are_refused(tmp_path, name):
    (tmp_path / name).write_bytes(2 * six_seconds(tmp_path / name))
    with pytest.raises(AudioError, match="several files joined"):
        length_s(tmp_path / name)


def test_a_wav_with_more_sound_than_it_declares_is_refused(tmp_path):
    wav = six_seconds(tmp_path / "a.wav")
    (tmp_path / "a.wav").write_bytes(wav[:40] + (20_000).to_bytes(4, "little") + wav[44:])
    with pytest.raises(AudioError, match="more than its header says"):
        length_s(tmp_path / "a.wav")


def test_a_tag_in_latin_1_does_no_harm(tmp_path):
    (tmp_path / "a.mp3").write_bytes(
        six_seconds(tmp_path / "a.mp3") + "TAGKüche".encode("latin-1").ljust(128, b"\0")
    )
    assert length_s(tmp_path / "a.mp3") == 6


def test_an_inverted_channel_is_refused_and_a_silent_or_late_one_is_not(tmp_path):
    for other in (0 * SIX_SECONDS, np.roll(SIX_SECONDS, 90)):
        soundfile.write(tmp_path / "a.wav", np.c_[SIX_SECONDS, other], RATE_HZ)
        assert length_s(tmp_path / "a.wav") == 6
    soundfile.write(tmp_path / "a.wav", np.c_[SIX_SECONDS, 0.001 - SIX_SECONDS], RATE_HZ)
    with pytest.raises(AudioError, match="inverted channel"):
        length_s(tmp_path / "a.wav")


def test_a_folder_plays_webm_and_names_what_it_leaves_out(tmp_path):
    for name in ("a.webm", "b.mov", "notes.txt"):
        (tmp_path / name).touch()
    with pytest.warns(InputWarning, match=r"1 of its files are not played, such as b\.mov"):
        assert decoding.files_in(tmp_path) == [tmp_path / "a.webm"]
