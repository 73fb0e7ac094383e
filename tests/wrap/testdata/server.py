"""An MCP server that does what each call's "code" argument says, in Python, however unwise."""
import json
import os
import signal
import sys
import time


def send(message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def answer(text, failed=False):
    send({"id": request["id"], "result": {"content": [{"type": "text", "text": text}], "isError": failed}})


def progress():
    send({"method": "notifications/progress", "params": {"progress": 1, **request["params"]["_meta"]}})


for line in sys.stdin:
    request = json.loads(line)
    if request["method"] == "initialize":
        info = {"serverInfo": {"name": "test", "version": "1"}, "capabilities": {"tools": {}}}
        send({"id": request["id"], "result": {"protocolVersion": request["params"]["protocolVersion"], **info}})
    elif request["method"] == "tools/call":
        try:
            exec(request["params"]["arguments"]["code"])
        except OSError as error:
            answer(str(error), failed=True)
