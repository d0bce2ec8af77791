"""Stand-ins for the destinations of alerts, and a server that is told of them."""

import contextlib
import http.server
import json
import sqlite3
import subprocess
import threading
import time
import urllib.request
from dataclasses import dataclass

import yaml

from support.server import Server
from support.waiting import wait_for

HANG = "hang"
ALL_WAITING = "SELECT (SELECT count(*) FROM alert_queue) + (SELECT count(*) FROM outbox)"
# Leaves out what waits for the limit on a destination's rate.
UNDELIVERED = ALL_WAITING.replace("outbox", "outbox WHERE limited = 0")


@dataclass
class Post:
    path: str
    headers: object
    body: bytes
    time: float

    @property
    def json(self):
        return json.loads(self.body)


class Receiver(http.server.ThreadingHTTPServer):
    """`answer(post)` gives a status, or a status, headers and a body, or HANG. `posts` has those
    that were accepted, and `attempts` has all."""

    def __init__(self, answer=lambda post: 200, port=0):
        super().__init__(("127.0.0.1", port), Handler)
        self.answer, self.posts, self.attempts = answer, [], []
        self.address = f"127.0.0.1:{self.server_port}"
        self.url = f"http://{self.address}"
        self.released = threading.Event()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.05,)).start()
        return self

    def __exit__(self, *_):
        self.released.set()
        self.shutdown()
        self.server_close()

    @property
    def events(self):
        return [post.json for post in self.posts]

    def take(self, *members):
        """Those members of each event since the last call."""
        events, self.posts = self.events, []
        return [tuple(event.get(name) for name in members) for event in events]


class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        post = Post(self.path, self.headers, body, time.monotonic())
        answer = self.server.answer(post)
        self.server.attempts.append(post)
        if answer == HANG:
            self.server.released.wait()
            return
        status, headers, reply = answer if isinstance(answer, tuple) else (answer, {}, "{}")
        if status < 300:
            self.server.posts.append(post)
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(reply.encode())

    def log_message(self, *_):
        pass


def write_alerts(directory, destinations, routes=None):
    path = directory / "alerts.yml"
    content = {"destinations": destinations} | ({"routes": routes} if routes else {})
    path.with_suffix(".new").write_text(yaml.safe_dump(content, sort_keys=False))
    return path.with_suffix(".new").rename(path)


def alerting(directory, destinations, routes=None, **options):
    return Server(directory, "--alerts", write_alerts(directory, destinations, routes),
                  "--metrics", ":0", http=True, **options)


def sql(server, statement):
    """The first column of the first row, as text."""
    if str(server.database).startswith("postgresql:"):
        return subprocess.check_output(["psql", "-XAtc", statement, server.database],
                                       text=True).strip()
    with contextlib.closing(sqlite3.connect(server.database, timeout=60)) as database, database:
        return str((database.execute(statement).fetchone() or [""])[0])


def settle(server, condition=ALL_WAITING):
    """Waits until all that has been uploaded is routed and delivered."""
    wait_for(lambda: sql(server, condition) == "0", "the events")


def get(url, **headers):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(urllib.request.Request(url, headers=headers), timeout=60) as answer:
        return answer.read().decode()


def metrics(server):
    lines = [line.rsplit(" ", 1) for line in get(server.metrics_url).splitlines() if line[0] != "#"]
    return {name: float(value) for name, value in lines}
