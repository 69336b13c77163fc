"""Signature Version 4, from its specification: to sign requests to MinIO, and to check ours."""

import hashlib
import hmac
from collections.abc import Mapping
from urllib.parse import parse_qsl, quote


def signature(
    secret: str, scope: str, method: str, target: str, headers: Mapping[str, str], digest: str
) -> str:
    """`headers` are the signed ones, in lower case."""
    path, _, query = target.partition("?")
    pairs = sorted((quote(k, safe=""), quote(v, safe="")) for k, v in parse_qsl(query, True))
    names = sorted(headers)
    request = [
        method,
        path,
        "&".join(f"{key}={value}" for key, value in pairs),
        "".join(f"{name}:{headers[name]}\n" for name in names),
        ";".join(names),
        digest,
    ]
    text = ["AWS4-HMAC-SHA256", headers["x-amz-date"], scope, sha256("\n".join(request).encode())]
    key = f"AWS4{secret}".encode()
    for part in [*scope.split("/"), "\n".join(text)]:
        key = hmac.digest(key, part.encode(), "sha256")
    return key.hex()


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
