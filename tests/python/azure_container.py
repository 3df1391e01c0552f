"""Puts `lake/in/a.csv` in Azurite on loopback: azure_container.py PORT ACCOUNT KEY"""

import hmac
import sys
from base64 import b64decode, b64encode
from email.utils import formatdate
from http.client import HTTPConnection

port, account, key = sys.argv[1:]


def put(path, body=b""):
    headers = {
        "x-ms-blob-type": "BlockBlob",
        "x-ms-date": formatdate(usegmt=True),
        "x-ms-version": "2021-08-06",
    }
    signed = f"PUT\n\n\n{len(body) or ''}" + "\n" * 9
    signed += "".join(f"{name}:{value}\n" for name, value in headers.items())
    signed += f"/{account}/{account}/" + path.replace("?", "\n").replace("=", ":")
    signature = b64encode(hmac.digest(b64decode(key), signed.encode(), "sha256")).decode()
    headers["Authorization"] = f"SharedKey {account}:{signature}"
    connection = HTTPConnection("127.0.0.1", int(port))
    connection.request("PUT", f"/{account}/{path}", body, headers)
    response = connection.getresponse()
    assert response.status == 201, response.read()


put("lake?restype=container")
put("lake/in/a.csv", b"id,p\n5,a b\n")
