"""Serve one request through Flask's in-process test client."""

import flask

app = flask.Flask("demo")


@app.route("/ping")
def ping():
    return "pong"


reply = app.test_client().get("/ping")
assert reply.data == b"pong", reply.status
