"""Install LLVM 22 and the Firefox driver from conda-forge into a folder, without root: `install_llvm.py PREFIX`."""

import asyncio
import os
import sys

import rattler

PACKAGES = ["llvm-tools 22.*", "lld 22.*", "clang-22 22.*", "geckodriver"]


async def install(prefix: str) -> None:
    records = await rattler.solve(["conda-forge"], PACKAGES, virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(records, prefix, show_progress=False)


if __name__ == "__main__":
    asyncio.run(install(os.path.abspath(sys.argv[1])))
    # rattler's worker threads can crash an interpreter that is shutting down.
    os._exit(0)
