"""The prober's `audio.command`: passes its pipe on to the room's socket. `client.py SOCKET`."""

import os
import socket
import sys
import threading

room = socket.socket(socket.AF_UNIX)
room.connect(sys.argv[1])


def send() -> None:
    while data := os.read(0, 1 << 16):
        room.sendall(data)
    room.shutdown(socket.SHUT_WR)


threading.Thread(target=send, daemon=True).start()
while data := room.recv(1 << 16):
    sys.stdout.buffer.write(data)
    sys.stdout.buffer.flush()
