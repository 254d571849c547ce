"""Both ends of an HTTP connection as bare bytes, to see exactly what a proxy changes."""

import asyncio
from contextlib import asynccontextmanager, suppress


class Peer:
    """One end of a connection."""

    def __init__(self, reader, writer):
        self.reader, self.writer = reader, writer

    def send(self, *parts):
        self.writer.write(b"".join(parts))

    async def until(self, mark):
        return await asyncio.wait_for(self.reader.readuntil(mark), 20)

    async def head(self):
        return await self.until(b"\r\n\r\n")

    async def take(self, size):
        return await asyncio.wait_for(self.reader.readexactly(size), 20)

    async def rest(self):
        """All that comes until the other end hangs up."""
        with suppress(ConnectionError):
            return await asyncio.wait_for(self.reader.read(), 20)
        return b""

    def close(self):
        self.writer.close()


class Network:
    """A server whose connections the test answers by hand, and clients of any local port."""

    def __init__(self):
        self.arrivals = asyncio.Queue()
        self.peers = []

    async def accept(self):
        return await asyncio.wait_for(self.arrivals.get(), 20)

    async def connect(self, port):
        self.peers.append(Peer(*await asyncio.open_connection("127.0.0.1", port)))
        return self.peers[-1]

    def _arrived(self, reader, writer):
        self.peers.append(Peer(reader, writer))
        self.arrivals.put_nowait(self.peers[-1])


@asynccontextmanager
async def network():
    made = Network()
    made.server = await asyncio.start_server(made._arrived, "127.0.0.1", 0)
    made.address = f"127.0.0.1:{made.server.sockets[0].getsockname()[1]}"
    try:
        yield made
    finally:
        made.server.close()
        for peer in made.peers:
            peer.close()


def head(first_line, *headers):
    return "\r\n".join([first_line, *headers, "", ""]).encode()


def chunk(data):
    return b"%x\r\n%s\r\n" % (len(data), data)
