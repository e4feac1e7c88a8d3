"""Serves a folder on loopback as a CDN would: ranges, keep-alive, cache headers and revalidation.

usage: mirror.py FOLDER BYTES_PER_SECOND_PER_CONNECTION LATENCY_SECONDS  (0 for none). It prints its address.
"""

import os
import re
import sys
import time
import urllib.parse
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

ROOT, CAP, LATENCY = Path(sys.argv[1]), float(sys.argv[2]), float(sys.argv[3])
SLICE = 512 << 10


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def setup(self) -> None:
        super().setup()
        # The round trips of TCP and TLS.
        time.sleep(2 * LATENCY)

    def log_message(self, *_: object) -> None:
        pass

    def do_HEAD(self) -> None:
        self.do_GET()

    def do_GET(self) -> None:
        time.sleep(LATENCY)
        name = urllib.parse.unquote(self.path.split("?")[0]).lstrip("/")
        is_page = name.startswith("simple/")
        path = ROOT / name / "index.json" if is_page else ROOT / name
        if not path.is_file():
            return self.send_empty(404)
        size = path.stat().st_size
        tag = f'"{size}"'
        if self.headers.get("If-None-Match") == tag:
            return self.send_empty(304)
        start, end = 0, size
        asked = re.fullmatch(r"bytes=(\d*)-(\d*)", self.headers.get("Range", ""))
        if asked and asked[1]:
            start, end = int(asked[1]), min(size, int(asked[2] or size) + 1)
        elif asked:
            start = max(0, size - int(asked[2]))
        self.send_response(206 if asked else 200)
        if asked:
            self.send_header("Content-Range", f"bytes {start}-{end - 1}/{size}")
        self.send_header("Content-Type", "application/vnd.pypi.simple.v1+json" if is_page else "application/x-binary")
        self.send_header("Content-Length", str(end - start))
        self.send_header("Accept-Ranges", "bytes")
        self.send_header("Cache-Control", "public, max-age=600")
        self.send_header("ETag", tag)
        self.send_header("Last-Modified", formatdate(path.stat().st_mtime, usegmt=True))
        self.end_headers()
        if self.command == "GET":
            self.send_file(path, start, end)

    def send_empty(self, status: int) -> None:
        self.send_response(status)
        self.send_header("Content-Length", "0")
        self.send_header("Cache-Control", "public, max-age=600")
        self.end_headers()

    def send_file(self, path: Path, start: int, end: int) -> None:
        began, at = time.monotonic(), start
        with path.open("rb") as file:
            while at < end:
                at += os.sendfile(self.connection.fileno(), file.fileno(), at, min(end - at, SLICE if CAP else end))
                if CAP:
                    time.sleep(max(0, began + (at - start) / CAP - time.monotonic()))


class Server(ThreadingHTTPServer):
    request_queue_size = 256

    def handle_error(self, *_: object) -> None:
        """A client that hangs up is no news."""


if __name__ == "__main__":
    server = Server(("127.0.0.1", 0), Handler)
    print(f"http://127.0.0.1:{server.server_port}", flush=True)
    server.serve_forever()
