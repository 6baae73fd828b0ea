#!/usr/bin/env python3
"""What the mesh costs: a remote pin call, a node's return after kill -9, and an idle member's footprint.

    DIR/venv/bin/python cluster_bench.py target/release/construct

One server and two edges on 127.0.0.1, all of which stop by themselves. Prints one JSON line.
"""

import argparse
import asyncio
import contextlib
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import aiohttp
from daemon_bench import load, proc_field, until_healthy
from workflow_peers import free_port


class Node:
    def __init__(self, binary: Path, root: Path, name: str, http: aiohttp.ClientSession) -> None:
        self.argv, self.name, self.http = [binary, "--config-dir", root / name], name, http
        self.port, self.mesh_port = free_port(), free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.auth = {"Authorization": f"Bearer {self.cli('token', 'create', 'bench')}"}
        self.start()

    def cli(self, *words: str) -> str:
        return subprocess.run([*self.argv, *words], capture_output=True, text=True, check=True).stdout.strip()

    def start(self) -> None:
        options = ["--name", self.name, "--port", str(self.port), "--listen", f"127.0.0.1:{self.mesh_port}"]
        self.daemon = subprocess.Popen([*self.argv, "daemon", *options], stderr=subprocess.DEVNULL)

    def kill(self) -> None:
        self.daemon.kill()
        self.daemon.wait()

    def cpu_seconds(self) -> float:
        threads = Path(f"/proc/{self.daemon.pid}/task").glob("*/schedstat")
        return sum(int(thread.read_text().split()[0]) for thread in threads) / 1e9

    async def read_pin(self, on: "Node") -> None:
        call = {"capability": "gpio_read", "args": {"pin": 1}}
        async with self.http.post(f"{self.url}/api/nodes/{on.name}/invoke", json=call, headers=self.auth) as reply:
            if (await reply.json())["output"] != "0":
                sys.exit("wrong level")

    async def until_reaches(self, other: "Node") -> None:
        """Until a call goes through and the list says `up`."""
        for _ in range(2000):
            with contextlib.suppress(aiohttp.ClientError):
                await self.read_pin(other)
                async with self.http.get(f"{self.url}/api/nodes", headers=self.auth) as reply:
                    if any(n["name"] == other.name and n["status"] == "up" for n in (await reply.json())["nodes"]):
                        return
            await asyncio.sleep(0.005)
        sys.exit(f"{self.name} never reached {other.name}")


async def bench(hub: Node, shed: Node, porch: Node, seconds: float) -> dict[str, float]:
    nodes, figures = (hub, shed, porch), {}
    for node in nodes:
        await until_healthy(node.http, node.url)
        node.cli("peripheral", "add", "virtual")
        if node is not hub:
            node.cli("node", "join", hub.cli("node", "invite"))

    for role, node in (("edge", shed), ("server", hub)):
        for how in ("restart", "move"):
            took = []
            for away in (0, 0.5, 2, 6):
                node.kill()
                await asyncio.sleep(away)
                node.mesh_port = free_port() if how == "move" else node.mesh_port
                began = time.perf_counter()
                node.start()
                await asyncio.gather(*(other.until_reaches(node) for other in nodes if other is not node))
                took.append(time.perf_counter() - began)
            figures[f"{role}_{how}_worst_ms"] = round(max(took) * 1000)

    await asyncio.sleep(3)
    before = [(node.cpu_seconds(), proc_field(node.daemon.pid, "io", "write_bytes")) for node in (hub, shed)]
    await asyncio.sleep(10)
    for role, node, (cpu, written) in zip(("server", "edge"), (hub, shed), before, strict=True):
        figures[f"idle_{role}_cpu_percent"] = round((node.cpu_seconds() - cpu) * 10, 2)
        figures[f"idle_{role}_bytes_written"] = proc_field(node.daemon.pid, "io", "write_bytes") - written
        figures[f"idle_{role}_rss_mb"] = round(proc_field(node.daemon.pid, "status", "VmRSS") / 1024, 1)

    for place, node in (("local", hub), ("remote", shed)):
        figures[f"{place}_pin_p50_ms"] = (await load(lambda on=node: hub.read_pin(on), 1, seconds))[0]
        figures[f"{place}_pin_per_s"] = (await load(lambda on=node: hub.read_pin(on), 64, seconds))[1]
    return figures


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("binary", type=lambda p: Path(p).resolve())
    parser.add_argument("--seconds", type=float, default=3)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as root, contextlib.ExitStack() as running:
        async with aiohttp.ClientSession(raise_for_status=True) as http:
            nodes = []
            for name in ("hub", "shed", "porch"):
                nodes.append(Node(args.binary, Path(root), name, http))
                running.callback(nodes[-1].kill)
            print(json.dumps(await bench(*nodes, args.seconds)))


if __name__ == "__main__":
    asyncio.run(main())
