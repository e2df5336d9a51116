"""What the recording proxy adds to the first byte of a 1 MB request, and its memory over 1,000 requests."""

import http.client
import json
import os
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

from common import HEEDED, environment
from support import lay_out

REQUESTS = 1000


class Upstream(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n{}")


def first_byte(connection, body):
    started = time.perf_counter()
    connection.request("POST", "/v1/messages", body)
    response = connection.getresponse()
    taken = time.perf_counter() - started
    response.read()
    return taken


def resident_mb(pid):
    return int(subprocess.run(["ps", "-o", "rss=", "-p", str(pid)], capture_output=True).stdout) / 1024


def client(direct_url):
    """Runs under `heeded record`, in the agent's place, with a conversation that grows by a turn each time."""
    urls = (direct_url, os.environ["ANTHROPIC_BASE_URL"])
    direct, proxied = (http.client.HTTPConnection(urlsplit(url).netloc) for url in urls)
    times, memory = [], {}
    for number in range(1, REQUESTS + 1):
        turn = [{"role": "assistant", "content": "ok"}, {"role": "user", "content": "word " * (200_000 // number)}]
        messages = [{"role": "user", "content": "Begin."}, *turn * number]
        body = json.dumps({"model": "m", "tools": [{"name": "Read"}], "messages": messages}).encode()
        times.append((first_byte(direct, body), first_byte(proxied, body)))
        # No model answers sooner than this.
        time.sleep(0.05)
        if number in (100, REQUESTS):
            memory[number] = resident_mb(os.getppid())
    plain, relayed = (statistics.median(column) * 1000 for column in zip(*times, strict=True))
    print(f"first byte, median: {plain:.2f} ms direct, {relayed:.2f} ms relayed, {relayed - plain:+.2f} ms")
    print(f"memory: {memory[100]:.0f} MB after 100 requests, {memory[REQUESTS]:.0f} MB after {REQUESTS}")


def main():
    server = ThreadingHTTPServer(("127.0.0.1", 0), Upstream)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    url = f"http://127.0.0.1:{server.server_port}"
    with tempfile.TemporaryDirectory() as folder:
        world = lay_out(Path(folder), "claude", {"repo/CLAUDE.md": "Be brief.\n"}).world
        command = [*HEEDED, "record", "--agent", "claude", "--", sys.executable, os.path.abspath(__file__), url]
        subprocess.run(command, cwd=world.cwd, env=environment(world.home) | {"ANTHROPIC_BASE_URL": url}, check=True)


client(sys.argv[1]) if sys.argv[1:] else main()
