"""The HTTP side: paths, bodies, and the faults of a network."""

import json
import re
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qs, urlparse

from pydantic_core import to_json


def error(status, message, code=0):
    return status, {"errors": [{"code": code, "message": message}], "trace": "made-up"}


class Handler(BaseHTTPRequestHandler):
    def answer(self):
        url = urlparse(self.path)
        path, key = re.sub(r"^(/experimental)?/api/v1", "", url.path), None
        if found := re.match(r"/(jobs|sessions|backends|catalog)/([^/]+)(.*)", path):
            path, key = f"/{found[1]}/{{id}}{found[3]}", found[2]
        raw = self.rfile.read(int(self.headers.get("Content-Length") or 0)).decode()
        route = f"{self.command} {path}"
        self.server.on_request(route)
        fault = self.server.broken.get(route)
        if fault == "hang":
            self.server.hanging.set()
            self.server.closing.wait(300)
            return
        with self.server.lock:
            body = json.loads(raw) if raw[:1] == "{" else parse_qs(raw)
            if fault:
                status, reply = error(fault, f"injected fault for {self.server.leak}")
            else:
                status, reply = self.server.route(
                    route, key, parse_qs(url.query), body, self.headers.get("Service-CRN")
                )
        if status == "drop":
            return
        payload = reply.encode() if isinstance(reply, str) else to_json(reply)
        with suppress(ConnectionError):  # a test has killed the client
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(payload)))
            self.end_headers()
            self.wfile.write(payload)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = answer  # noqa: N815

    def log_message(self, *args):
        pass
