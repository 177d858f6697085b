"""An asyncio JSON server on loopback, with fifty clients."""

import asyncio
import json


async def handle_connection(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    while line := await reader.readline():
        request = json.loads(line)
        writer.write(json.dumps({"id": request["id"], "words": request["text"].split()}).encode() + b"\n")
        await writer.drain()
    writer.close()


async def run_client(port: int) -> int:
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    word_count = 0
    for number in range(600):
        writer.write(json.dumps({"id": number, "text": f"request number {number} " * 4}).encode() + b"\n")
        word_count += len(json.loads(await reader.readline())["words"])
    writer.close()
    return word_count


async def main() -> None:
    async with await asyncio.start_server(handle_connection, "127.0.0.1") as server:
        print(sum(await asyncio.gather(*[run_client(server.sockets[0].getsockname()[1]) for _ in range(50)])))


asyncio.run(main())
