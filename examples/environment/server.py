"""A mailbox as an agentenv environment: `python server.py PORT`. It needs agentenv-framework-protocol and uvicorn."""

import json
import sys
import urllib.request

import uvicorn
from agentenv_protocol import (
    AgentEnvStarletteApplication,
    DataPart,
    EnvironmentCard,
    FilePart,
    add_data,
    get_data,
    reset_data,
)
from starlette.applications import Starlette


class Mailbox:
    def __init__(self) -> None:
        self.messages: list[dict[str, object]] = []

    @reset_data
    def reset(self) -> None:
        self.messages = []

    @add_data
    def add(self, parts: list[FilePart]) -> None:
        for part in parts:
            with urllib.request.urlopen(part.file.uri, timeout=60) as file:
                self.messages += json.load(file)["messages"]

    @get_data
    def get(self) -> list[DataPart]:
        return [DataPart(data={"messages": self.messages})]


app = Starlette()
AgentEnvStarletteApplication(EnvironmentCard(name="mail"), Mailbox()).add_routes_to_app(app)
uvicorn.run(app, host="127.0.0.1", port=int(sys.argv[1]), log_level="warning")
