"""moto on loopback, with `in/a.csv` in the bucket `lake`: s3_server.py PORT

Any request to the bucket `denied` is quoted back in an error, as S3 does with a bad signature.
"""

import sys
import threading

from moto.core import DEFAULT_ACCOUNT_ID
from moto.s3.models import s3_backends
from moto.server import create_backend_app
from werkzeug.serving import make_server

moto = create_backend_app("s3")
s3 = s3_backends[DEFAULT_ACCOUNT_ID]["aws"]
s3.create_bucket("lake", "us-east-1")
s3.put_object("lake", "in/a.csv", b"id,p\n5,a b\n")
# S3's conditional put is atomic, and moto's is only while requests take turns.
turn = threading.Lock()


def application(request, respond):
    if request["PATH_INFO"].startswith("/denied"):
        respond("403 Forbidden", [])
        quoted = " ".join(value for name, value in request.items() if name.startswith("HTTP_"))
        return [f"<Error><Code>SignatureDoesNotMatch</Code><Was>{quoted}</Was></Error>".encode()]
    with turn:
        return list(moto(request, respond))


make_server("127.0.0.1", int(sys.argv[1]), application, threaded=True).serve_forever()
