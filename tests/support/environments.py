"""Environments on agentenv's own server package, on loopback, that note what they are sent."""

import hashlib
import io
import json
import socket
import tarfile
import threading
import urllib.parse
import urllib.request

import uvicorn
from agentenv_protocol import AgentEnvStarletteApplication, DataPart, EnvironmentCard, add_data, get_data, reset_data
from starlette.applications import Starlette

DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def fetch(uri):
    """Like agentenv's sample servers, it opens a file URL's path without decoding it."""
    return open(urllib.parse.urlsplit(uri).path, "rb") if uri.startswith("file:") else DIRECT.open(uri, timeout=60)


class Environment:
    """Its state joins the lists of the JSON files that it was given. `on_add` and `export` are for tests to replace."""

    def __init__(self, name):
        self.forget()
        self.app = Starlette()
        AgentEnvStarletteApplication(EnvironmentCard(name=name), self).add_routes_to_app(self.app)
        listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{listener.getsockname()[1]}"
        self.url = f"http://{self.address}"
        config = uvicorn.Config(self.noting, interface="asgi3", lifespan="off", log_level="critical", ws="none")
        self.server = uvicorn.Server(config)
        self.thread = threading.Thread(target=self.server.run, args=([listener],), daemon=True)
        self.thread.start()

    def forget(self):
        self.requests, self.uris, self.digests, self.state = [], {}, {}, {"items": [{"id": "stale"}]}
        self.on_add, self.export = lambda: None, lambda state: state

    @property
    def calls(self):
        return [json.loads(request["body"])["method"] for request in self.requests if request["body"]]

    async def noting(self, scope, receive, send):
        headers = {name.decode(): value.decode() for name, value in scope["headers"]}
        request = {"method": scope["method"], "path": scope["path"], "headers": headers, "body": b""}
        self.requests.append(request)

        async def receive_and_note():
            message = await receive()
            request["body"] += message.get("body", b"")
            return message

        await self.app(scope, receive_and_note, send)

    @reset_data
    def reset(self):
        self.uris, self.digests, self.state = {}, {}, {}

    @add_data
    def add(self, parts):
        self.on_add()
        for part in parts:
            path = (part.metadata or {}).get("urn:agentenv:data-objects/v1", {}).get("path", part.file.name)
            self.uris[path] = part.file.uri
            with fetch(part.file.uri) as file:
                if part.file.mimeType == "application/json":
                    content = file.read()
                    self.digests[path] = hashlib.sha256(content).hexdigest()
                    for entity, records in json.loads(content).items():
                        self.state[entity] = self.state[entity] + records if entity in self.state else records
                else:
                    self.digests[path] = hashlib.file_digest(file, "sha256").hexdigest()

    @get_data
    def get(self):
        return [DataPart(data=self.export(self.state))]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.server.should_exit = True
        self.thread.join()


def digests(files):
    return {
        path: hashlib.sha256(content if isinstance(content, bytes) else content.encode()).hexdigest()
        for path, content in files.items()
    }


def put(service, name, files):
    """Uploads a new version, and returns its tar."""
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as tar:
        for path, text in files.items():
            entry, content = tarfile.TarInfo(path), text if isinstance(text, bytes) else text.encode()
            entry.size = len(content)
            tar.addfile(entry, io.BytesIO(content))
    assert service.call("PUT", f"/api/artifacts/{name}", packed.getvalue()).status == 201
    return packed.getvalue()
