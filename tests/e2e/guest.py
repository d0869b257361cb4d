"""A QEMU guest on Debian's kernel, for what a host may lack: RDMA, VFIO and PCI NICs.

It has no disk and no network. The host's root is its own, read-only, and /run is writable.
"""
import contextlib
import functools
import os
import re
import select
import shutil
import socket
import subprocess
import time

from conftest import BUILD, ROOT

CACHE = BUILD / "guest"
INIT = """#!/bin/busybox sh
for module in $(/bin/busybox cat /modules); do /bin/busybox insmod "/$module"; done
m() {{ /bin/busybox mkdir -p "$3" 2>/dev/null; /bin/busybox mount -t "$@"; }}
m 9p host /host -o trans=virtio,version=9p2000.L,ro,msize=512000,cache=loose
m proc proc /host/proc; m sysfs sys /host/sys; m devtmpfs dev /host/dev
m tmpfs run /host/run; m tmpfs shm /host/dev/shm
export PATH={build}:/usr/sbin:/usr/bin:/sbin:/bin MODPROBE_OPTIONS="-d {kernel}" PS1= PS2=
/bin/busybox stty -echo -onlcr -icanon
echo "guest is up"
exec /bin/busybox switch_root /host /bin/sh
"""


def output_of(*command, **options):
    return subprocess.check_output(command, text=True, **options)


def unpacked_kernel():
    kernel = CACHE / "kernel"
    if not list(kernel.glob("lib/modules/*/modules.dep")):
        shutil.rmtree(CACHE, ignore_errors=True)
        CACHE.mkdir(parents=True)
        package = re.search(r"Depends: (linux-image-\S+)",
                            output_of("apt-cache", "depends", "linux-image-amd64"))[1]
        output_of("apt-get", "-qq", "download", package, cwd=CACHE)
        output_of("dpkg-deb", "-x", next(CACHE.glob("*.deb")), kernel)
        output_of("/sbin/depmod", "-b", kernel, next(kernel.glob("lib/modules/*")).name)
    return kernel


@functools.cache
def debian_13():
    """Returns a Debian 13 root, for programs that are too old in Debian 12."""
    root = BUILD / "debian-13"
    output_of(ROOT / "scripts/debian-root", "make", root, "qemu-system-x86", "frr", "iproute2")
    return root


def qemu():
    """Returns the command for QEMU 10, which emulates igb. It runs on its own root's libraries."""
    root = debian_13()
    libraries = root / "usr/lib/x86_64-linux-gnu"
    return ["env", f"QEMU_MODULE_DIR={libraries}/qemu", libraries / "ld-linux-x86-64.so.2",
            "--library-path", libraries, root / "usr/bin/qemu-system-x86_64",
            "-L", root / "usr/share/qemu", "-L", root / "usr/share/seabios"]


def make_initramfs(kernel, directory):
    root = directory / "initramfs"
    (root / "bin").mkdir(parents=True)
    shutil.copy("/bin/busybox", root / "bin")
    version = next(kernel.glob("lib/modules/*")).name
    needed = output_of("/sbin/modprobe", "-d", kernel, "-S", version,
                       "--show-depends", "-a", "virtio_pci", "9pnet_virtio", "9p")
    modules = dict.fromkeys(re.findall(r"^insmod (\S+)", needed, re.M))
    (root / "modules").write_text(" ".join(os.path.basename(shutil.copy(module, root))
                                           for module in modules))
    (root / "init").write_text(INIT.format(build=BUILD, kernel=kernel))
    (root / "init").chmod(0o755)
    output_of("sh", "-c", "find . | cpio --quiet -o -H newc >../initramfs.cpio", cwd=root)
    return directory / "initramfs.cpio"


class EmulatorFroze(Exception):
    """QEMU runs, but the guest's kernel does not even answer SysRq."""


class Guest:
    LONGEST_COMMAND = 300

    def __init__(self, directory, *devices, iommu=True):
        kernel = unpacked_kernel()
        self.is_frozen = False
        self.monitor = socket.socket(socket.AF_UNIX)
        self.monitor.settimeout(60)
        self.qemu = subprocess.Popen([
            "timeout", "1800", *qemu(), "-accel", "tcg", "-cpu", "max", "-smp", "2",
            "-m", "2048", "-display", "none", "-no-reboot", "-nic", "none", "-serial", "stdio",
            "-monitor", f"unix:{directory}/monitor,server,nowait",
            "-M", "q35,kernel-irqchip=split",
            *(["-device", "intel-iommu,intremap=on,caching-mode=on"] if iommu else []),
            "-kernel", next(kernel.glob("boot/vmlinuz-*")),
            "-initrd", make_initramfs(kernel, directory),
            "-append", "console=ttyS0 loglevel=1 intel_iommu=on iommu=pt panic=-1 "
            "sysrq_always_enabled",
            "-virtfs",
            "local,path=/,mount_tag=host,security_model=none,readonly=on,multidevs=remap",
            *devices], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
        try:
            self.read_until("guest is up", 120)
            self.monitor.connect(f"{directory}/monitor")
            self.run("cd /run; ip link set lo up")
        except BaseException:
            self.close()
            raise

    def read_until(self, pattern, seconds):
        text = ""
        deadline = time.monotonic() + seconds
        while not (found := re.search(pattern, text)):
            ready = select.select([self.qemu.stdout], [], [], max(0, deadline - time.monotonic()))
            chunk = ready[0] and self.qemu.stdout.read(65536)
            assert chunk or not ready[0], f"the guest ended after:\n{text}"
            if not chunk:
                stacks = self.stacks()
                assert not stacks, f"the guest fell silent after:\n{text}\n{stacks}"
                self.is_frozen = True
                raise EmulatorFroze(text)
            text += chunk.decode(errors="replace")
        return found

    def stacks(self):
        """Returns the kernel's stacks of all tasks, and ends the guest, whose shell is stuck."""
        text = b""
        with contextlib.suppress(OSError):
            self.monitor.sendall(b"sendkey alt-sysrq-8\nsendkey alt-sysrq-t\n")
            while len(text) < 1 << 20 and select.select([self.qemu.stdout], [], [], 10)[0] and (
                    chunk := self.qemu.stdout.read(65536)):
                text += chunk
        self.qemu.terminate()
        return text.decode(errors="replace")

    def run(self, script, status=0):
        """Runs shell commands that must end with that status, and returns what they print."""
        if self.is_frozen:
            raise EmulatorFroze(script)
        self.qemu.stdin.write(f'{{ {script}\n}} 2>&1 </dev/null; echo "@status $?."\n'.encode())
        found = self.read_until(r"@status (\d+)\.", self.LONGEST_COMMAND)
        output = found.string[:found.start()]
        assert int(found[1]) == status, f"{script}\n{output}"
        return output

    def set_link(self, nic, state):
        self.monitor.sendall(f"set_link {nic} {state}\n".encode())

    def close(self):
        self.monitor.close()
        self.qemu.terminate()
        self.qemu.wait(60)
