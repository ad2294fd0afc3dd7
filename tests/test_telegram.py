"""Delivery, against a fake Bot API server."""

import logging

import pytest
from fake_telegram import TOKEN, FakeTelegram, plain_text
from hypothesis import given
from hypothesis import strategies as st

from prober.config.settings import Telegram
from prober.errors import InputError
from prober.report.telegram import deliver, messages, read_token


@pytest.fixture
def server():
    with FakeTelegram() as fake:
        yield fake


def send(server, lines=("PASSED",), chat_ids=(1,), token=TOKEN, **more):
    return deliver(Telegram(chat_ids=chat_ids, base_url=server.base_url), token, list(lines), **more)


def test_text_arrives_as_text_in_every_chat(server):
    lines = ["FAILED <b>", "p95 < 2 s & <script>alert('x')</script>"]
    assert send(server, lines, chat_ids=(1, 2)) == []
    assert sorted(server.messages) == [(1, "\n".join(lines)), (2, "\n".join(lines))]


@given(st.lists(st.tuples(st.text("a<&😀", min_size=1, max_size=3), st.integers(1, 2000)), min_size=1, max_size=5))
def test_long_text_is_split_within_telegrams_rules_and_nothing_is_lost(pieces):
    lines = [text * count for text, count in pieces]
    assert "".join(map(plain_text, messages(lines))).replace("\n", "") == "".join(lines)


def test_passing_trouble_is_retried(server):
    server.troubles = [
        (502, {}),
        (429, {"parameters": {"retry_after": 1}}),
        (400, {"parameters": {"migrate_to_chat_id": -5}}),
    ]
    assert send(server) == []
    assert server.messages == [(-5, "PASSED")]


def test_retrying_ends_at_the_deadline(server):
    server.troubles = [(None, {})] * 50
    (problem,) = send(server, deadline_s=2.5)
    assert problem.startswith("Chat 1")
    assert server.n_requests <= 2


def test_a_refused_message_is_not_sent_again(server):
    server.troubles = [(400, {"description": "Bad Request: chat not found"})]
    assert send(server) == ["Chat 1: Chat not found"]
    assert server.n_requests == 1


def test_the_token_reaches_no_log_and_no_message(server, caplog):
    caplog.set_level(logging.DEBUG)
    server.troubles = [(400, {"description": f"Bad Request: /bot{TOKEN}"})]
    problems = send(server) + send(server, token="9:wrong-secret")
    assert len(problems) == 2
    assert not any(secret in caplog.text + " ".join(problems) for secret in (TOKEN, "wrong-secret"))


def test_the_token_comes_from_the_environment_or_a_file(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="TELEGRAM_BOT_TOKEN"):
        read_token(Telegram(chat_ids=[1]))
    (tmp_path / "token").write_text(f"\ufeff{TOKEN}\r\n")
    assert read_token(Telegram(chat_ids=[1], token_file=tmp_path / "token")) == TOKEN
    monkeypatch.setenv("TELEGRAM_BOT_TOKEN", "7:other")
    assert read_token(Telegram(chat_ids=[1])) == "7:other"
