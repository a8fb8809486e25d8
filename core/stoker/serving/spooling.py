"""Large bodies and replies wait in temporary files, so that only the request being predicted takes memory.

JSON of up to 64 rows and 64 kB is predicted at once. Other bodies of up to 256 kB take turns, and never wait behind a
larger one. Larger ones go one at a time, and get 503 when the waiting ones hold four times `--max-body-mb`.
"""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from io import BytesIO
from tempfile import SpooledTemporaryFile, TemporaryFile
from typing import IO

from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

from stoker.serving.bodies import RequestError

SMALL_BYTES = 2**16
_WAITING_BODIES = 4
_BLOCK_BYTES = 2**20


@dataclass
class Body:
    """A request's bytes."""

    file: IO[bytes]
    size: int = 0

    def read(self) -> bytes:
        self.file.seek(0)
        return self.file.read()

    def move_to_disk(self) -> None:
        if isinstance(self.file, BytesIO):
            start, self.file = self.file.getvalue(), TemporaryFile()  # noqa: SIM115 (`Spool.release` closes it)
            self.file.write(start)


class Spool:
    """Holds bodies of up to `body_bytes` each, and a few times that in all. A small one always finds room."""

    def __init__(self, body_bytes: int) -> None:
        self._body_bytes, self._room = body_bytes, _WAITING_BODIES * body_bytes

    async def receive(self, request: Request) -> Body:
        """The body, which the caller must `release`. Only bytes that have arrived take room."""
        stated, chunks = request.headers.get("content-length", ""), request.stream()
        self._check_size(int(stated) if stated.isdecimal() else 0)
        body, whole = Body(BytesIO()), False
        try:
            async for chunk in chunks:
                body.size, self._room = body.size + len(chunk), self._room - len(chunk)
                self._check_size(body.size)
                if chunk and body.size > SMALL_BYTES:
                    if self._room < 0:
                        break
                    body.move_to_disk()
                body.file.write(chunk)
            else:
                whole = True
                return body
        finally:
            if not whole:
                self.release(body)
        async for chunk in chunks:  # A client that is cut off while it sends never sees the answer.
            body.size += len(chunk)
            self._check_size(body.size)
        raise RequestError("The server is busy with other large requests. Send this one again shortly.", status=503)

    def release(self, body: Body) -> None:
        self._room += body.size
        body.file.close()

    def _check_size(self, size: int) -> None:
        if size > self._body_bytes:
            raise RequestError(f"A body holds at most {self._body_bytes:,} bytes. Send the rows in parts.", status=413)


def spooled_reply(parts: Iterable[bytes], media_type: str = "application/json") -> Response:
    """A reply that is written now, and read back as fast as the client takes it."""
    with ExitStack() as stack:
        file = stack.enter_context(SpooledTemporaryFile(_BLOCK_BYTES))
        size = sum(map(file.write, parts))
        file.seek(0)
        if size <= _BLOCK_BYTES:
            return Response(file.read(), media_type=media_type)
        stack.pop_all()

    def sent() -> Iterator[bytes]:
        with file:
            yield from iter(lambda: file.read(_BLOCK_BYTES), b"")

    return StreamingResponse(sent(), headers={"Content-Length": str(size)}, media_type=media_type)
