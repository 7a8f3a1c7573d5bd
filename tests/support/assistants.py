"""The official MCP client, for tests that are not async."""

import asyncio
from contextlib import asynccontextmanager

import httpx2
from mcp import Client, StdioServerParameters
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client

from . import clean_env


def on_stdio(command, arguments, env=None):
    return Client(
        stdio_client(StdioServerParameters(command=str(command), args=list(map(str, arguments)), env=clean_env(env)))
    )


@asynccontextmanager
async def over_http(service, user):
    headers = {"Authorization": f"Bearer {service.token}", "X-User-ID": user}
    async with httpx2.AsyncClient(headers=headers, timeout=120, trust_env=False) as http:
        async with Client(streamable_http_client(f"http://127.0.0.1:{service.port}/mcp", http_client=http)) as client:
            yield client


def converse(connecting, talk):
    """Gives what the async function `talk` makes of the connected client."""

    async def whole():
        async with asyncio.timeout(120), connecting as client:
            return await talk(client)

    return asyncio.run(whole())
