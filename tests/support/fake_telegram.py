"""A Bot API server on loopback that holds messages to Telegram's rules and limits."""

import contextlib
import email
import email.policy
import html
import json
import re
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from time import time as true_time
from urllib.parse import parse_qsl

TOKEN = "123456:not-a-real-token"
HEARTBEAT_PATH = "/ping/secret-of-the-monitor"
BOT = {"id": 123456, "is_bot": True, "first_name": "Prober", "username": "room_bot"}
FILE_LIMITS = {
    "sendPhoto": ("photo", 10_000_000, b"\x89PNG"),
    "sendDocument": ("document", 50_000_000, b""),
}


def plain_text(markup):
    """None if Telegram would refuse the markup."""
    bare = re.sub(r"<b>([^<>]*)</b>", r"\1", markup)
    if (
        re.search(r"[<>]|&(?!lt;|gt;|amp;|quot;|#x?[0-9a-f]+;)", bare)
        or len(markup.encode()) > 32768
    ):
        return None
    text = html.unescape(bare)
    return text if 0 < len(text.strip().encode("utf-16-le")) // 2 <= 4096 else None


class _Handler(BaseHTTPRequestHandler):
    def form(self):
        if self.path.endswith("Document"):
            self.server.uplink.wait()
        data, kind = (
            self.rfile.read(length := int(self.headers["Content-Length"])),
            self.headers["Content-Type"] or "",
        )
        if len(data) < length:
            raise ConnectionError
        if not kind.startswith("multipart"):
            return dict(parse_qsl(data.decode()))
        parts = email.message_from_bytes(
            f"Content-Type: {kind}\r\n\r\n".encode() + data, policy=email.policy.HTTP
        )
        return {
            part.get_param("name", header="content-disposition"): part.get_payload(decode=True)
            for part in parts.iter_parts()
        }

    def do_POST(self):
        with contextlib.suppress(ConnectionError):
            token, _, method = self.path.removeprefix("/bot").partition("/")
            form = self.form()
            status, body = (
                self.server.answer(method, form)
                if token == self.server.token
                else (401, {"description": "Unauthorized"})
            )
            if status:  # else the connection just closes
                self.send_response(status)
                self.end_headers()
                self.wfile.write(json.dumps({"ok": status == 200} | body).encode())

    def do_GET(self):
        """As a heartbeat monitor."""
        self.server.heartbeats.append(self.path)
        self.send_response(200 if self.path == HEARTBEAT_PATH else 404)
        self.end_headers()

    def date_time_string(self, _=None):
        return super().date_time_string(true_time())

    def log_message(self, *_):
        pass


class FakeTelegram(ThreadingHTTPServer):
    """`troubles` are the (status, body) of the next answers to a send.

    `offline` drops every connection.

    A document is taken only while `uplink` is set.
    """

    def __init__(self, per_second=30):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.messages, self.files, self.troubles, self.n_requests = [], [], [], 0
        self.updates, self.moved, self.offline, self.per_second = [], {}, False, per_second
        self._sent_at, self._n_updates, self._news = [], 0, threading.Condition()
        self.token, self.topics, self.closed_topics, self.heartbeats = TOKEN, [], set(), []
        self.uplink, self.allowed_updates = threading.Event(), None
        self.uplink.set()
        self.heartbeat_url = f"http://127.0.0.1:{self.server_port}{HEARTBEAT_PATH}"
        self.base_url = f"http://127.0.0.1:{self.server_port}/bot"
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def write(self, text, chat_id=7, age_s=0, kind="message", **more):
        """As somebody in that chat.

        Telegram drops the kinds of update that the last poll did not ask for.
        """
        if self.allowed_updates and kind not in (*self.allowed_updates, "edited_message"):
            return
        with self._news:
            self._n_updates += 1
            message = {
                "message_id": 1,
                "date": int(true_time() - age_s),
                "chat": {"id": chat_id, "type": "private" if chat_id > 0 else "supergroup"},
                "text": text,
            } | more
            self.updates.append({"update_id": self._n_updates, kind: message})
            self._news.notify_all()

    def texts(self, words=""):
        return [text for _, text in self.messages if words in text]

    def answer(self, method, form):
        if self.offline:
            return None, {}
        if method == "getMe":
            return 200, {"result": BOT}
        with self._news:
            if method != "getUpdates":
                return self._send(method, form)
            self.allowed_updates = (
                json.loads(form.get("allowed_updates", "null")) or self.allowed_updates
            )
            self.updates = [
                one for one in self.updates if one["update_id"] >= int(form.get("offset", 0))
            ]
            self._news.wait_for(lambda: self.updates, float(form.get("timeout", 0)))
            return 200, {"result": list(self.updates)}

    def _send(self, method, form):
        self.n_requests += 1
        chat_id, now = int(form["chat_id"]), time.monotonic()
        self._sent_at = [at for at in self._sent_at if at > now - 1]
        if self.troubles:
            return self.troubles.pop(0)
        if len(self._sent_at) >= self.per_second:
            return 429, {
                "description": "Too Many Requests: retry after 1",
                "parameters": {"retry_after": 1},
            }
        if chat_id in self.moved:
            return 400, {
                "description": "Bad Request: group chat was upgraded",
                "parameters": {"migrate_to_chat_id": self.moved[chat_id]},
            }
        if (topic := int(form.get("message_thread_id", 0))) in self.closed_topics:
            return 400, {"description": "Bad Request: TOPIC_CLOSED"}
        if method == "sendMessage":
            if (
                text := plain_text(form["text"]) if form.get("parse_mode") else form["text"]
            ) is None:
                return 400, {"description": "Bad Request: can't parse entities"}
            self.topics.append(topic)
            self.messages.append((chat_id, text))
        else:
            name, most_bytes, magic = FILE_LIMITS[method]
            if len(form[name]) > most_bytes or not form[name].startswith(magic):
                return 400, {"description": "Bad Request: wrong file"}
            self.files.append((chat_id, name, form[name]))
        self._sent_at.append(now)
        return 200, {
            "result": {
                "message_id": self.n_requests,
                "date": 0,
                "chat": {"id": chat_id, "type": "private"},
            }
        }

    def __exit__(self, *_):
        self.uplink.set()
        self.shutdown()
        self.socket.close()
