"""A Bot API server on loopback that holds messages to Telegram's rules."""

import html
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl

TOKEN = "123456:not-a-real-token"


def plain_text(markup):
    """None if Telegram would refuse the markup."""
    bare = re.sub(r"<b>([^<>]*)</b>", r"\1", markup)
    if re.search(r"[<>]|&(?!lt;|gt;|amp;|quot;|#x?[0-9a-f]+;)", bare):
        return None
    text = html.unescape(bare)
    return text if 0 < len(text.strip().encode("utf-16-le")) // 2 <= 4096 else None


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server = self.server
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        server.n_requests += 1
        if self.path != f"/bot{TOKEN}/sendMessage":
            status, body = 401, {"description": "Unauthorized"}
        elif server.troubles:
            status, body = server.troubles.pop(0)
        elif (text := plain_text(form["text"])) is None:
            status, body = 400, {"description": "Bad Request: can't parse entities"}
        else:
            server.messages.append((int(form["chat_id"]), text))
            chat = {"id": int(form["chat_id"]), "type": "private"}
            status, body = 200, {"result": {"message_id": len(server.messages), "date": 0, "chat": chat}}
        if status:  # else the connection just closes
            self.send_response(status)
            self.end_headers()
            self.wfile.write(json.dumps({"ok": status == 200} | body).encode())

    def log_message(self, *_):
        pass


class FakeTelegram(ThreadingHTTPServer):
    """`troubles` are the (status, body) of the next answers."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.messages, self.troubles, self.n_requests = [], [], 0
        self.base_url = f"http://127.0.0.1:{self.server_port}/bot"
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
