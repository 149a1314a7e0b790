"""Installs one conda-forge package, without its dependencies, where no conda client is installed."""

import asyncio
import sys

import rattler


async def install(spec: str, folder: str) -> None:
    records = await rattler.solve(["conda-forge"], [spec], virtual_packages=rattler.VirtualPackage.detect())
    wanted = [record for record in records if rattler.MatchSpec(spec).matches(record)]
    await rattler.install(wanted, target_prefix=folder, show_progress=False)


asyncio.run(install(*sys.argv[1:]))
