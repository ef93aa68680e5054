"""Boots a Debian kernel in QEMU, with phpperf and real PHP in its initramfs."""

import base64
import io
import re
import shutil
import tarfile
import time
from collections.abc import Sequence
from pathlib import Path

from harness import CASES, ROOT
from harness.cache import cached, run_tool
from harness.debian import Suite
from harness.processes import Process, wait_for
from harness.profiler import BINARY
from harness.servers import require_program

HOST = run_tool("dpkg", "--print-architecture").strip()
TRIPLES = {"amd64": "x86_64-linux-gnu", "arm64": "aarch64-linux-gnu"}
QEMU = {
    "amd64": ("qemu-system-x86_64", "qemu-system-x86", "ttyS0", ["-cpu", "max"]),
    "arm64": (
        "qemu-system-aarch64",
        "qemu-system-arm",
        "ttyAMA0",
        ["-M", "virt", "-cpu", "cortex-a72"],
    ),
}
SUITES = {"5.10": "bullseye", "6.1": "bookworm", "6.12": "trixie"}
PAUSE_SECONDS = 1


def kernel(version: str, architecture: str) -> Path:
    def fill(folder: Path) -> None:
        with Suite(SUITES[version], architecture=architecture) as suite:
            (image,) = suite.dependencies(f"linux-image-cloud-{architecture}", "linux-image-")
            suite.unpack(folder / "root", [], alone=[image])
        (file,) = folder.glob("root/boot/vmlinuz-*")
        file.rename(folder / "vmlinuz")
        shutil.rmtree(folder / "root")

    return cached(f"linux-{version}-{architecture}", fill) / "vmlinuz"


def system_root(architecture: str) -> Path:
    """Debian 12's PHP, a shell, and all that phpperf is built against."""
    build = (ROOT / "packaging/deps/build.txt").read_text().split()
    libraries = [name for name in build if name.endswith("-dev")] + ["libgcc-12-dev"]
    packages = [
        "php8.2-cli",
        "busybox-static",
        "util-linux",
        *(libraries if architecture != HOST else []),
    ]

    def fill(folder: Path) -> None:
        with Suite("bookworm", architecture=architecture) as suite:
            suite.unpack(folder, packages)
        for link in folder.rglob("*"):
            if link.is_symlink() and link.readlink().is_absolute():
                target = folder / link.readlink().relative_to("/")
                link.unlink()
                link.symlink_to(target)

    return cached(f"guest-{architecture}-{len(packages)}", fill)


def cross_build(architecture: str, root: Path) -> Path:
    triple, folder = TRIPLES[architecture], ROOT / f"build-{architecture}"
    settings = {
        "SYSTEM_NAME": "Linux",
        "SYSTEM_PROCESSOR": triple.split("-")[0],
        "SYSROOT": root,
        "C_COMPILER": "clang",
        "C_COMPILER_TARGET": triple,
        "EXE_LINKER_FLAGS": "-fuse-ld=lld",
    }
    run_tool(
        *("env", f"PKG_CONFIG_SYSROOT_DIR={root}"),
        f"PKG_CONFIG_LIBDIR={root}/usr/lib/{triple}/pkgconfig:{root}/usr/share/pkgconfig",
        *("cmake", "-S", ROOT, "-B", folder, "-G", "Ninja"),
        *(f"-DCMAKE_{name}={value}" for name, value in settings.items()),
    )
    run_tool("ninja", "-C", folder, "phpperf")
    return folder / "phpperf"


def install(program: Path, name: str, root: Path, triple: str, image: Path) -> None:
    """Copies a program or library to `name` in the image, with all that it needs from `root`."""
    target = image / name
    if target.exists():
        return
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(program, target)
    headers = run_tool("llvm-readelf", "--dynamic", "--program-headers", program)
    needed = [f"lib/{triple}/{file}" for file in re.findall(r"Shared library: \[(.*)\]", headers)]
    for library in needed + re.findall(r"program interpreter: /(.*)\]", headers):
        install(root / library, library, root, triple, image)


def boot(argv: list[str]) -> str:
    """Runs QEMU to its end and returns all that it printed. A guest may ask to be paused."""
    qemu, pauses, deadline = Process(argv), 0, time.monotonic() + 900
    try:
        while True:
            wait_for(
                lambda: qemu.returncode is not None or qemu.stdout.count("PAUSE-GUEST") > pauses,
                "the guest",
                timeout=deadline - time.monotonic(),
            )
            if qemu.returncode is not None:
                return qemu.stdout + qemu.stderr
            with qemu.paused():
                time.sleep(PAUSE_SECONDS)
            pauses += 1
    finally:
        qemu.kill()


def run(
    version: str, architecture: str, script: Path, folder: Path, options: Sequence[str] = ()
) -> Path:
    """Runs `script` as the guest's only process. Returns a folder with what it left in /out."""
    program, package, console, machine = QEMU[architecture]
    root, triple, image = system_root(architecture), TRIPLES[architecture], folder / "image"
    if architecture == HOST:
        install(BINARY, "bin/phpperf", Path("/"), triple, image)
    else:
        install(cross_build(architecture, root), "bin/phpperf", root, triple, image)
    install(root / "usr/bin/php8.2", "bin/php", root, triple, image)
    install(root / "bin/busybox", "bin/busybox", root, triple, image)
    install(root / "usr/bin/setpriv", "usr/bin/setpriv", root, triple, image)
    shutil.copytree(CASES, image / "cases")
    shutil.copy(script, image / "init")
    run_tool("sh", "-c", "find . | cpio --quiet -o -H newc >../initramfs", cwd=image)

    console_text = boot(
        [require_program(program, package), *machine, "-accel", "tcg", "-smp", "2", "-m", "1024"]
        + ["-nic", "none", "-nographic", "-no-reboot", "-initrd", str(folder / "initramfs")]
        + ["-kernel", str(kernel(version, architecture)), *options]
        + ["-append", f"console={console} loglevel=1 panic=-1 softlockup_panic=1"]
    )
    results = re.search(r"RESULTS-BEGIN(.*)RESULTS-END", console_text, re.DOTALL)
    assert results, console_text[-4000:]
    with tarfile.open(fileobj=io.BytesIO(base64.b64decode(results[1]))) as archive:
        archive.extractall(folder)
    return folder / "out"
