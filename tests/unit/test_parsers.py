"""Seeded properties of each parser that is ours: it reads what it should, and refuses the rest
without crashing.
"""

import contextlib
import json
from datetime import time

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sample_files import SUTANDO, pack_files, zipped

from prober.config import yaml_file
from prober.config.home import read_suite
from prober.config.microphone_file import read_response
from prober.config.schedule import QuietHours
from prober.config.settings import Settings
from prober.config.sounds import pause_s
from prober.config.values import parse_distance_m, parse_duration_s
from prober.errors import InputError
from prober.language.phrases import NormalisedText
from prober.stimulus.packs import Packs

SETTINGS = """\
quiet_hours: 22:00-7:00
telegram: {chat_ids: [1], reports: Daily, digest_at: 7:30}
subject: {reset: ask, settings: {wake_mode: on}, state_url: "http://a/b", session_limit: 1h}
judge: {url: "http://127.0.0.1:1"}
schedule:
  - {for_each: {at: [1m, "2,5 M"]}, room: quiet, distance: $at,
     times: [9:00, 6pm], cron: "0 9 * * mon"}
"""
MICROPHONE = '"Sens Factor =-1.5dB"\n20\t-1.0\n1000\t0.0\n5000\t0.5\n20000\t2.0\n'
TYPED = st.text("-:{}[]&*!,'\"\n\t #<?|$x1.\0", max_size=4)


def damaged(text):
    return st.builds(
        lambda at, n, typed: text[:at] + typed + text[at + n :],
        st.integers(0, len(text)),
        st.integers(0, 9),
        TYPED,
    )


@given(
    st.integers(1, 2999),
    st.sampled_from([("CM", 1), (" m", 100), ("mm", 0.1), (" Ft", 30.48)]),
    st.sampled_from(".,"),
)
def test_a_distance_is_the_same_in_any_unit(length_cm, unit, point):
    assert parse_distance_m(
        f"{length_cm / unit[1]:.4f}".replace(".", point) + unit[0]
    ) == pytest.approx(length_cm / 100, abs=0.001)


@given(
    st.integers(0, 99),
    st.integers(1, 59),
    st.sampled_from(["{}h{}m", "{} H {} MIN", "{} hours {} minutes"]),
)
def test_a_duration_adds_up(hours, minutes, form):
    assert parse_duration_s(form.format(hours, minutes)) == 3600 * hours + 60 * minutes


@given(st.integers(0, 9999))
def test_a_pause_is_the_same_in_either_unit(length_ms):
    assert pause_s(f"{length_ms} MS") == pytest.approx(pause_s(f"{length_ms / 1000}s"))


@given(st.text("0123456789.,:- mshdcft", max_size=8))
def test_any_typed_value_is_read_or_refused(text):
    for parse in (parse_distance_m, parse_duration_s):
        with contextlib.suppress(ValueError):
            assert parse(text) > 0


@given(
    st.lists(
        st.builds(time, st.integers(0, 23), st.integers(0, 59)), min_size=3, max_size=3, unique=True
    )
)
def test_any_moment_lies_in_quiet_hours_or_in_their_reverse(times):
    start, end, moment = times
    one, other = (
        QuietHours.model_validate(f"{a:%I:%M%p}-{b:%I.%M %p}")
        for a, b in ((start, end), (end, start))
    )
    assert one.hold(start)
    assert not one.hold(end)
    assert one.hold(moment) != other.hold(moment)


def test_settings_stay_as_typed(tmp_path):
    (tmp_path / "a.yaml").write_text(SETTINGS)
    settings = yaml_file.load(tmp_path / "a.yaml", Settings)
    assert [(entry.distance, entry.times) for entry in settings.schedule] == [
        (x, (time(9), time(18))) for x in (1, 2.5)
    ]
    assert (settings.telegram.digest_at, settings.subject.settings) == (
        time(7, 30),
        {"wake_mode": "on"},
    )


@pytest.mark.parametrize(
    ("text", "read"),
    [
        (SETTINGS, lambda path: yaml_file.load(path, Settings)),
        (SUTANDO, read_suite),
        (MICROPHONE, read_response),
    ],
    ids=["settings", "sutando", "microphone"],
)
@given(data=st.data())
def test_a_damaged_file_is_read_or_refused_by_name(tmp_path_factory, text, read, data):
    (path := tmp_path_factory.getbasetemp() / "damaged").write_text(data.draw(damaged(text)))
    try:
        assert read(path)
    except InputError as error:
        assert str(error).startswith(str(path))


JSON = st.recursive(
    st.none() | st.integers() | st.text(max_size=3),
    lambda x: st.lists(x) | st.dictionaries(st.text(max_size=3), x),
    max_leaves=4,
)


@given(st.sampled_from(["name", "file", "text", "sha256"]), JSON)
def test_a_manifest_with_any_value_is_imported_or_refused(tmp_path_factory, key, value):
    folder, files = tmp_path_factory.mktemp("pack"), pack_files()
    manifest = json.loads(files["manifest.json"])
    manifest["cases"][0][key] = value
    with contextlib.suppress(InputError):
        assert (
            Packs(folder)
            .add(zipped(folder / "a.zip", files | {"manifest.json": json.dumps(manifest)}))
            .clips
        )


@given(
    st.lists(
        st.sampled_from(
            [
                "Zug",
                "drei",
                "3.",
                "halb",
                "Uhr",
                "%",
                "-5",
                "7:30",
                "Komma",
                "Millionen",
                ",",
                "don't",
                "a.m.",
            ]
        ),
        min_size=1,
    ),
    st.sampled_from(["de", "en"]),
)
def test_a_reply_contains_itself(parts, language):
    text = " ".join(["Ja", *parts])
    assert NormalisedText(text, language).has(text)
