"""Model downloads from a local mock hub.

Each runs in a subprocess, because huggingface_hub reads its environment variables at import.
"""

import os
import socket
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from indexer.embedding.download import fetch_model_files
from tests.support.sandbox import CHECKOUT

CONTENT = b'{"hidden_size": 384}'


class HubHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_HEAD(self):
        self.send_response(200 if self.path.endswith("/config.json") else 403)
        self.send_header("X-Repo-Commit", "a" * 40)
        self.send_header("ETag", '"1"')
        self.send_header("Content-Length", str(len(CONTENT)))
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        self.wfile.write(CONTENT)


@pytest.fixture(autouse=True)
def empty_model_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HOME", str(tmp_path))


@pytest.fixture
def hub_port():
    with ThreadingHTTPServer(("127.0.0.1", 0), HubHandler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server.server_port
        server.shutdown()


def run_download(port, filename, **variables):
    environment = os.environ | variables
    environment |= {"HF_ENDPOINT": f"http://127.0.0.1:{port}", "HF_HUB_OFFLINE": "0"}
    command = [sys.executable, "-m", "tests.indexer.embedding.test_download", filename]
    return subprocess.check_output(command, cwd=CHECKOUT, env=environment, text=True).strip()


def test_download_succeeds_with_huge_timeouts(hub_port):
    timeouts = dict.fromkeys(("HF_HUB_ETAG_TIMEOUT", "HF_HUB_DOWNLOAD_TIMEOUT"), "1500000000")
    assert run_download(hub_port, "config.json", **timeouts) == CONTENT.decode()


def test_download_error_names_file_and_http_status(hub_port):
    expected = "downloading 'weights.bin' from acme/model failed: HTTP 403 Forbidden"
    assert run_download(hub_port, "weights.bin") == expected


def test_download_error_names_refused_connection():
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        assert "Connection refused" in run_download(not_listening.getsockname()[1], "config.json")


if __name__ == "__main__":
    time.sleep = lambda _: None  # huggingface_hub waits 23 s between its retries
    try:
        print(fetch_model_files("acme/model", "a" * 40, sys.argv[1:], lambda: None)[0].read_text())
    except OSError as error:
        print(error)
