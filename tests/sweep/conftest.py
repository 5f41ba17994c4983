import hashlib
import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import pytest
from huggingface_hub import constants


class StandInHub(ThreadingHTTPServer):
    """Serves `lab/tiny`. `revisions` maps a branch to a folder; `broken` branches cut weights short."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.revisions, self.broken, self.served, self.on_download = {}, set(), [], lambda revision: None


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        words = urlsplit(self.path).path.strip("/").split("/")
        hub, api = self.server, words[0] == "api"
        repo, rest = (words[2:4], words[4:]) if api else (words[:2], words[2:])
        if repo == ["lab", "tiny"] and rest == ["refs"]:
            refs = [
                {"name": name, "ref": f"refs/heads/{name}", "targetCommit": "0"} for name in hub.revisions
            ]
            return self._send(json.dumps({"branches": refs, "tags": [], "converts": []}).encode())
        if repo != ["lab", "tiny"] or rest[1] not in hub.revisions:
            return self.send_error(404)
        files = {path.name: path.read_bytes() for path in sorted(hub.revisions[rest[1]].iterdir())}
        commit = hashlib.sha1(b"".join([rest[1].encode(), *files.values()])).hexdigest()
        if api:
            listing = {"id": "lab/tiny", "sha": commit, "siblings": [{"rfilename": name} for name in files]}
            return self._send(json.dumps(listing).encode())
        content, weights = files[rest[2]], rest[2].endswith((".safetensors", ".bin"))
        if self.command == "GET" and weights:
            hub.on_download(rest[1])
            hub.served.append((rest[1], rest[2]))
        headers = {"X-Repo-Commit": commit, "ETag": f'"{hashlib.sha256(content).hexdigest()}"'}
        return self._send(content, headers, cut=weights and rest[1] in hub.broken)

    do_HEAD = do_GET

    def _send(self, content, headers=(), cut=False):
        self.send_response(200)
        for name, value in {**dict(headers), "Content-Length": len(content)}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(content[: len(content) // 2] if cut else content)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def hub(tiny_run, tmp_path, monkeypatch):
    server = StandInHub()
    server.revisions = {f"step{step}": tiny_run / f"checkpoint-{step}" for step in (0, 20, 100)}
    server.revisions["main"], server.cache = server.revisions["step100"], tmp_path / "hub-cache"
    address = f"http://127.0.0.1:{server.server_port}"
    monkeypatch.setattr(constants, "ENDPOINT", address)
    monkeypatch.setattr(
        constants, "HUGGINGFACE_CO_URL_TEMPLATE", address + "/{repo_id}/resolve/{revision}/{filename}"
    )
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(server.cache))
    monkeypatch.setenv("HF_TOKEN", "stand-in")
    monkeypatch.setattr(time, "sleep", lambda seconds, sleep=time.sleep: sleep(min(seconds, 0.01)))
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()
