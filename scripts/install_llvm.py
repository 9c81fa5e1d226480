"""Install LLVM 22 and the Firefox driver from conda-forge into a folder, without root: `install_llvm.py PREFIX`."""

import asyncio
import os
import sys

import rattler

PACKAGES = ["llvm-tools 22.*", "lld 22.*", "clang-22 22.*", "geckodriver"]
# clang needs its clang-offload-bundler to build for several processors. Its other programs are not used, so it comes
# without its dependencies, which would bring a second LLVM and hold the first to an older release.
BUNDLER = "clang-tools"


async def install(prefix: str) -> None:
    machine = rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], PACKAGES, virtual_packages=machine)
    clang = next(record for record in records if record.name.normalized == "clang-22")
    tools = await rattler.solve(["conda-forge"], [f"{BUNDLER} =={clang.version}"], virtual_packages=machine)
    records += [record for record in tools if record.name.normalized == BUNDLER]
    await rattler.install(records, prefix, show_progress=False)


if __name__ == "__main__":
    asyncio.run(install(os.path.abspath(sys.argv[1])))
    # rattler's worker threads can crash an interpreter that is shutting down.
    os._exit(0)
