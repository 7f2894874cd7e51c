"""A stand-in for the Hugging Face Hub, with as much of its API as uploading and downloading a folder need."""

import base64
import hashlib
import json
import re
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler
from urllib.parse import unquote, urlsplit

TOKEN = "hf_test"


@dataclass
class Repository:
    is_private: bool
    commits: dict[str, dict[str, bytes]] = field(default_factory=dict)

    @property
    def head(self):
        return list(self.commits)[-1]

    @property
    def files(self):
        return self.commits[self.head]

    def commit(self, files):
        self.commits[hashlib.sha1(f"{len(self.commits)} {files}".encode()).hexdigest()] = files
        return self


def hub_handler(repositories, requests):
    """Return a request handler that keeps its state in `repositories`, and lists each path in `requests`."""

    class Hub(BaseHTTPRequestHandler):
        def do_POST(self):
            path = self.record_path()
            body = self.rfile.read(int(self.headers["Content-Length"]))
            if self.headers["Authorization"] != f"Bearer {TOKEN}":
                return self.reply(401, {"error": "Invalid credentials"})
            if path == "/api/validate-yaml":
                return self.reply(200, {})
            if path == "/api/repos/create":
                return self.create(json.loads(body))
            name, action = re.fullmatch(r"/api/models/(.+)/(preupload|commit)/main", path).groups()
            if action == "preupload":
                modes = {"uploadMode": "regular", "shouldIgnore": False}
                return self.reply(
                    200, {"files": [{"path": file["path"], **modes} for file in json.loads(body)["files"]]}
                )
            return self.commit(name, [json.loads(line) for line in body.splitlines()])

        def do_GET(self):
            path = self.record_path()
            match = re.fullmatch(r"(?:/api/models)?/([^/]+/[^/]+)(?:/(tree|resolve|revision)/([^/]+)/?(.*))?", path)
            if not match or match[1] not in repositories:
                return self.reply(404, {}, {"X-Error-Code": "RepoNotFound"})
            name, action, revision, file = match.groups()
            repository = repositories[name]
            commit = repository.head if revision in (None, "main") else revision
            files = repository.commits[commit]
            if action == "tree":
                entries = [{"type": "file", "path": file, "size": len(files[file]), "oid": "0" * 40} for file in files]
                return self.reply(200, entries)
            if action != "resolve":
                siblings = [{"rfilename": file} for file in files]
                return self.reply(
                    200, {"id": name, "sha": commit, "private": repository.is_private, "siblings": siblings}
                )
            if file not in files:
                return self.reply(404, {}, {"X-Error-Code": "EntryNotFound", "X-Repo-Commit": commit})
            return self.reply(
                200, files[file], {"X-Repo-Commit": commit, "ETag": hashlib.sha1(files[file]).hexdigest()}
            )

        do_HEAD = do_GET

        def create(self, request):
            name = f"{request['organization']}/{request['name']}"
            status = 409 if name in repositories else 200
            is_private = request.get("private") or request.get("visibility") == "private"
            repositories.setdefault(name, Repository(is_private).commit({".gitattributes": b""}))
            self.reply(status, {"url": self.address_of(name)})

        def commit(self, name, operations):
            files = dict(repositories[name].files)
            for operation in operations:
                value = operation["value"]
                if operation["key"] == "file":
                    files[value["path"]] = base64.b64decode(value["content"])
                elif operation["key"] == "deletedFile":
                    del files[value["path"]]
            head = repositories[name].commit(files).head
            self.reply(200, {"commitUrl": f"{self.address_of(name)}/commit/{head}", "commitOid": head})

        def address_of(self, name):
            return f"http://{self.headers['Host']}/{name}"

        def record_path(self):
            requests.append(unquote(urlsplit(self.path).path))
            return requests[-1]

        def reply(self, status, content, headers=None):
            body = content if isinstance(content, bytes) else json.dumps(content).encode()
            self.send_response(status)
            for name, value in {"Content-Length": len(body), **(headers or {})}.items():
                self.send_header(name, str(value))
            self.end_headers()
            if self.command != "HEAD":
                self.wfile.write(body)

        def log_message(self, *arguments):
            pass

    return Hub
