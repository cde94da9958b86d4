"""Starlette's test client is built on httpx, and passes it an argument that later releases lack."""

from starlette.responses import PlainTextResponse
from starlette.testclient import TestClient

client = TestClient(PlainTextResponse("hello"))
assert client.get("/").text == "hello"
