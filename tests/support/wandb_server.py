"""A stand-in for W&B's server on loopback, which answers just enough for a run to start, log and end."""

import gzip
import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def _answer(request, url):
    query = request.get("query", "")
    variables = request.get("variables") or {}
    if "upsertBucket" in query:
        project = {"id": "p", "name": "wicexp", "entity": {"id": "e", "name": "me"}}
        return {"upsertBucket": {"bucket": {"id": "b", "name": variables.get("name"), "project": project}}}
    if "createRunFiles" in query:
        files = [{"name": name, "uploadUrl": f"{url}/upload"} for name in variables["files"]]
        return {"createRunFiles": {"runID": "b", "uploadHeaders": [], "files": files}}
    return {"viewer": {"id": "u", "entity": "me", "username": "me", "flags": "{}", "teams": {"edges": []}}}


@contextmanager
def wandb_server(is_up):
    """Gives its address, and a list that fills with what runs stream to it."""
    received = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            body = gzip.decompress(body) if self.headers.get("Content-Encoding") == "gzip" else body
            if self.path.endswith("file_stream"):
                received.append(body.decode())
            content = json.dumps({"data": _answer(json.loads(body), url)} if "graphql" in self.path else {}).encode()
            self.send_response(200 if is_up else 503)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)

        do_PUT = do_GET = do_POST

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield url, received
        server.shutdown()
