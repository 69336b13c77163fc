"""Stand-ins for stores with no server to be had. Each checks its rules, and MinIO does the rest.

A stand-in is also an HTTP proxy, so that a client can address a bucket by a host's name.
"""

import base64
import json
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from urllib.parse import quote, unquote

from servers.minio import BUCKET, KEY, SECRET, Answer, Minio
from servers.process import HOST
from servers.signing import sha256, signature

OSS_ENDPOINT = "oss-cn-test.invalid"
GCS_ACCOUNT = "tester@project.invalid"
FORWARDED = {"range", "if-match", "if-none-match", "content-md5", "x-amz-copy-source"}


@dataclass
class Request:
    method: str
    target: str
    headers: dict[str, str]
    body: bytes


Forward = Callable[[Request], Answer]
Rules = Callable[[Request, Forward], Answer]


@dataclass
class Gateway:
    url: str
    rules: Rules
    log: list[Request] = field(default_factory=list)


def refusal(status: int, code: str) -> Answer:
    return Answer(status, {}, f"<Error><Code>{code}</Code></Error>".encode())


def s3(request: Request, forward: Forward) -> Answer:
    return forward(request)


def careless_s3(request: Request, forward: Forward) -> Answer:
    request.headers.pop("if-none-match", None)
    return forward(request)


def oss(request: Request, forward: Forward, versioned: bool = False) -> Answer:
    """OSS's interface for S3's clients: hosted buckets only, and no conditions on PutObject."""
    headers = request.headers
    if headers["host"] != f"{BUCKET}.{OSS_ENDPOINT}":
        return refusal(403, "SecondLevelDomainForbidden")
    if not is_signed(request):
        return refusal(403, "SignatureDoesNotMatch")
    if request.method == "PUT" and {"if-match", "if-none-match"} & headers.keys():
        return refusal(400, "NotImplemented")
    if headers.get("x-oss-forbid-overwrite") == "true" and not versioned:
        headers["if-none-match"] = "*"
    request.target = f"/{BUCKET}{request.target}"
    answer = forward(request)
    is_taken = answer.status == 412 and request.method == "PUT"
    return refusal(409, "FileAlreadyExists") if is_taken else answer


def gcs(request: Request, forward: Forward) -> Answer:
    """The XML API: a bearer token, whose signature is not checked, and generation 0 for absent."""
    headers = request.headers
    token = re.fullmatch(r"Bearer .+\.(.+)\..+", headers.get("authorization", ""))
    if not token or json.loads(base64.urlsafe_b64decode(token[1] + "=="))["iss"] != GCS_ACCOUNT:
        return refusal(401, "AuthenticationRequired")
    headers.pop("if-none-match", None)
    if headers.get("x-goog-if-generation-match") == "0":
        headers["if-none-match"] = "*"
    if source := headers.get("x-goog-copy-source"):
        headers["x-amz-copy-source"] = source
    if request.method == "DELETE" and "?" not in request.target:
        found = forward(Request("HEAD", request.target, {}, b""))
        if found.status == 404:
            return refusal(404, "NoSuchKey")
    return forward(request)


def is_signed(request: Request) -> bool:
    form = f"AWS4-HMAC-SHA256 Credential={KEY}/(.+), SignedHeaders=(.+), Signature=(.+)"
    if not (found := re.fullmatch(form, request.headers.get("authorization", ""))):
        return False
    scope, names, proof = found.groups()
    signed = {name: request.headers.get(name, "") for name in names.split(";")}
    due = {name for name in request.headers if name.startswith(("x-amz-", "x-oss-"))}
    digest = sha256(request.body)
    expected = signature(SECRET, scope, request.method, request.target, signed, digest)
    return due <= signed.keys() and proof == expected


@contextmanager
def start(minio: Minio) -> Iterator[Gateway]:
    def forward(request: Request) -> Answer:
        headers = {name: value for name, value in request.headers.items() if name in FORWARDED}
        # Go's server signs a path as S3's clients encode it, which is not as those of GCS do.
        path, mark, query = request.target.partition("?")
        target = quote(unquote(path)) + mark + query
        return minio.request(request.method, target, request.body, headers)

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def serve(self) -> None:
            headers = {name.lower(): value for name, value in self.headers.items()}
            body = self.rfile.read(int(headers.get("content-length", 0)))
            request = Request(self.command, re.sub("^http://[^/]*", "", self.path), headers, body)
            gateway.log.append(request)
            answer = gateway.rules(request, forward)
            answer.headers.pop("transfer-encoding", None)
            answer.headers.setdefault("content-length", str(len(answer.body)))
            self.send_response_only(answer.status)
            for name, value in answer.headers.items():
                self.send_header(name, value)
            with suppress(ConnectionError):
                self.end_headers()
                self.wfile.write(b"" if self.command == "HEAD" else answer.body)

        do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = serve

    class Server(ThreadingHTTPServer):
        request_queue_size = 128

    with Server((HOST, 0), Handler) as server:
        gateway = Gateway(f"http://{HOST}:{server.server_port}", s3)
        Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield gateway
        finally:
            server.shutdown()
