import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from evenhand import EvenhandError, guesswhat
from tests.paper.games import splits, write_corpus


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        server.requests.append((self.path, self.headers["Range"]))
        step = server.script.pop(0) if server.script else "whole"
        if isinstance(step, int):
            return self.send_error(step)
        content = b"<html>Moved</html>" if step == "page" else (server.folder / self.path[1:]).read_bytes()
        resumes = self.headers["Range"] and self.headers["If-Range"] == server.version
        content = content[int(self.headers["Range"][6:-1]) :] if resumes else content
        self.send_response(206 if resumes else 200)
        self.send_header("Content-Length", str(len(content)))
        self.send_header("ETag", server.version)
        self.end_headers()
        self.wfile.write(content[:100] if step == "drop" else content)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr("time.sleep", lambda seconds: None)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as running:
        running.folder = write_corpus(tmp_path / "remote", splits())
        running.requests, running.script, running.version = [], [], '"1"'
        running.url = f"http://127.0.0.1:{running.server_port}"
        threading.Thread(target=running.serve_forever, args=[0.01], daemon=True).start()
        yield running
        running.shutdown()


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_dropped_connections_and_server_errors_resume(server, tmp_path, cli):
    server.script = ["drop", 503, "drop"]
    assert cli("guesswhat", "download", "--out", "here", "--source", server.url).status == 0
    assert contents(tmp_path / "here") == contents(server.folder)
    assert [asked for _, asked in server.requests[:4]] == [None, "bytes=100-", "bytes=100-", "bytes=200-"]
    server.requests.clear()
    guesswhat.download(tmp_path / "here", source=server.url)
    assert server.requests == []


@pytest.mark.parametrize("changed", [False, True])
def test_a_later_call_resumes_unless_the_file_changed(server, tmp_path, changed):
    server.script = ["drop", 404]
    with pytest.raises(EvenhandError, match=r"404.*--source"):
        guesswhat.download(tmp_path / "here", source=server.url)
    if changed:
        server.version = '"2"'
        write_corpus(server.folder, {"train": splits()["test"]})
    guesswhat.download(tmp_path / "here", source=server.url)
    assert server.requests[2][1] == "bytes=100-"
    assert contents(tmp_path / "here") == contents(server.folder)


def test_a_web_page_is_not_kept_as_the_corpus(server, tmp_path):
    server.script = ["page"]
    with pytest.raises(EvenhandError, match="not a whole archive"):
        guesswhat.download(tmp_path / "here", source=server.url)
    assert contents(tmp_path / "here") == {}


def test_a_folder_is_a_source(tmp_path):
    source = write_corpus(tmp_path / "there", splits(), packed=False)
    guesswhat.download(tmp_path / "here", source=source)
    assert contents(tmp_path / "here") == contents(source)
