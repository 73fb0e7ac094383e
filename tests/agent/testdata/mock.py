#!/usr/bin/python3
"""A small agent. It asks its model once, runs each argument as a command, and prints the output between << and >>."""
import os
import subprocess
import sys
import urllib.request

request = urllib.request.Request(os.environ["MOCK_URL"] + "/ask", b'{"model": "big"}', {"Authorization": "Bearer " + os.environ["MOCK_KEY"]})
print("model:", urllib.request.urlopen(request).read().decode(), flush=True)
for command in sys.argv[1:]:
    done = subprocess.run(["sh", "-c", command], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    print(f"<<{done.stdout}>>", flush=True)
