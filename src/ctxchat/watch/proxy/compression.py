"""Decompressing our copy of a body, by its `Content-Encoding`."""

import sys
import zlib

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_ZLIB_OR_GZIP = zlib.MAX_WBITS | 32


def decompressed(body: bytes, encoding: str, max_bytes: int) -> bytes | None:
    """The body, cut one byte past `max_bytes` if it grows larger. `None` if it cannot be read."""
    encoding = encoding.strip().lower()
    if encoding in ("", "identity"):
        return body
    reader = zstd.ZstdDecompressor() if encoding == "zstd" else zlib.decompressobj(_ZLIB_OR_GZIP)
    try:
        return reader.decompress(body, max_bytes + 1)
    except (zlib.error, zstd.ZstdError):
        return None
