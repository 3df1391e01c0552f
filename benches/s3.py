"""An S3 server on loopback, for the time of one run."""

from __future__ import annotations

import os
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import boto3

from data import tool


@contextmanager
def serve(table: Path) -> Iterator[str]:
    """Uploads a table, points this process and its children at the server, and gives the URL."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    variables = {name: value for name, value in os.environ.items() if not name.startswith("AWS_")}
    variables |= {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
        "AWS_ALLOW_HTTP": "true",
        "AWS_ACCESS_KEY_ID": "bench",
        "AWS_SECRET_ACCESS_KEY": "bench",
        "AWS_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    command = [str(tool("moto_server")), "--host=127.0.0.1", f"--port={port}"]
    with (
        patch.dict(os.environ, variables, clear=True),
        subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server,
    ):
        try:
            while server.poll() is None and not listens(port):
                time.sleep(0.1)
            client = boto3.Session().client("s3")
            client.create_bucket(Bucket="bench")
            for file in filter(Path.is_file, table.rglob("*")):
                key = f"t/{file.relative_to(table).as_posix()}"
                client.put_object(Bucket="bench", Key=key, Body=file.read_bytes())
            yield "s3://bench/t"
        finally:
            server.terminate()


def listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
