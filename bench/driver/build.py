"""Installs packages, and builds Weft and the contenders."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
OUT = ROOT / "build" / "bench"

# Every contender, with the Debian packages that it needs.
CONTENDERS: dict[str, tuple[str, ...]] = {
    "weft": (),
    "weft-shared": (),
    "serial": (),
    "mutex": (),
    "posix-spawn": (),
    "tbb": ("libtbb-dev",),
    "omp-gnu": (),
    "omp-llvm": ("clang", "libomp-dev"),
    "pthreadpool": ("libpthreadpool-dev",),
    "glib": ("libglib2.0-dev", "pkg-config"),
    "libuv": ("libuv1-dev",),
    "asio": ("libboost-dev",),
    "rayon": ("librust-rayon-dev",),
    "tbb-conda": (),
    "omp-conda": ("clang", "libomp-dev"),
    "taskflow": (),
    "taskflow-pool": (),
    "folly": (),
}


class BuildError(Exception):
    """A build step failed. The message has its output."""


def executable(contender: str) -> Path:
    return OUT / "bin" / contender


def quietly(*command: str | Path) -> None:
    result = subprocess.run(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False
    )
    if result.returncode != 0:
        raise BuildError(f"{' '.join(map(str, command))} failed:\n{result.stdout}")


def install_packages(contenders: list[str]) -> None:
    packages = ["gcc", "g++", "cmake", "ninja-build"]
    packages += [package for name in contenders for package in CONTENDERS[name]]
    if "rayon" in contenders and not shutil.which("cargo"):
        packages.append("cargo")
    result = subprocess.run([ROOT / "scripts" / "need-packages", *packages], check=False)
    if result.returncode != 0:
        print("bench: going on with the packages that are here", file=sys.stderr)


def make(folder: Path, *targets: str) -> None:
    quietly("cmake", "--build", folder, "--parallel", str(os.cpu_count() or 1), *targets)


def install_weft() -> None:
    folder = OUT / "weft"
    if not (folder / "build.ninja").exists():
        options = ["-DCMAKE_BUILD_TYPE=RelWithDebInfo", "-DCMAKE_INSTALL_LIBDIR=lib"]
        quietly("cmake", "-GNinja", "-S", ROOT, "-B", folder, *options)
    make(folder)
    quietly("cmake", "--install", folder, "--prefix", OUT / "prefix")


def build(contenders: list[str]) -> list[str]:
    """Builds those of the contenders whose libraries are present, and returns their names."""
    install_packages(contenders)
    if any(name.startswith("weft") for name in contenders):
        install_weft()
    peers = os.environ.get("WEFT_BENCH_PREFIX", "")
    options = [
        f"-DWEFT_PREFIX={OUT / 'prefix'}",
        f"-DPEER_PREFIX={Path(peers).resolve() if peers else ''}",
    ]
    folder = OUT / "contenders"
    quietly("cmake", "-GNinja", "-S", ROOT / "bench", "-B", folder, *options)
    found = (folder / "present.txt").read_text().split()
    present = [name for name in contenders if name in found]
    if present:
        make(folder, "--target", *(f"run-{name}" for name in present))
    return present
