"""Boots Debian's kernel under emulation, with no network. The guest sees this machine's files, read-only, and has a
disk of its own as /var/tmp. Killing it loses its page cache, as a power cut does. A guest for aarch64 has a root folder
of its own, and sees only the checkout."""

import shutil
import subprocess

from support import jobs

UNPACKED = jobs.BUILD / "guest"
MODULES = "virtio_pci virtio_blk 9pnet_virtio 9p crc32c_generic ext4 overlay".split()
INIT = """#!/busybox sh
set -e
/busybox mkdir /bin /new
/busybox --install -s /bin
for module in {modules}; do insmod /$module || true; done
mount -t 9p -o trans=virtio,ro,cache=loose,msize=262144 files /new
if {with_systemd}; then
    mkdir /lower /changes
    mount --move /new /lower
    mount -t tmpfs none /changes
    mkdir /changes/upper /changes/work
    mount -t overlay -o lowerdir=/lower,upperdir=/changes/upper,workdir=/changes/work none /new
    cp /script /new/script
    cp /test.service /new/etc/systemd/system
    rm -f /new/.dockerenv
    exec switch_root /new /lib/systemd/systemd --unit=test.service
fi
for kind in proc:proc sysfs:sys cgroup2:sys/fs/cgroup devtmpfs:dev tmpfs:run tmpfs:tmp; do
    [ "${{kind#*:}}" = "{hidden}" ] || mount -t "${{kind%:*}}" none "/new/${{kind#*:}}"
done
if {is_aarch64}; then
    mkdir -p "/new{checkout}"
    mount -t 9p -o trans=virtio,ro,cache=loose,msize=262144 checkout "/new{checkout}"
fi
mkdir /new/dev/shm
mount -t tmpfs none /new/dev/shm
mount -t ext4 /new/dev/vda /new/var/tmp
ip link set lo up
hostname guest
cp /script /new/run/script
chroot /new /usr/bin/env -i PATH=/usr/bin:/bin:/usr/sbin:/sbin TMPDIR=/run BUILD="{build}" \\
    /bin/sh -e /run/script && echo "it passed"
poweroff -f
"""
SERVICE = """[Unit]
SuccessAction=poweroff-immediate
FailureAction=poweroff-immediate
[Service]
Type=oneshot
ExecStart=/bin/sh -ec 'sh -ex /script; echo it passed'
StandardOutput=tty
TTYPath=/dev/ttyS0
"""


def tool(name, *words, **options):
    command = [shutil.which(name) or f"/usr/sbin/{name}", *map(str, words)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, **options).stdout


class Guest:
    """One disk and one script, which each boot runs. `with_systemd` runs the script as a service, on a root folder that
    it may change, and without the disk."""

    def __init__(self, folder, script, with_systemd=False, modules=()):
        self.disk, self.ramdisk, contents = folder / "disk", folder / "ramdisk", folder / "contents"
        (self.kernel,) = UNPACKED.glob("boot/vmlinuz-*")
        self.is_aarch64 = self.kernel.name.endswith("-arm64")
        for name in ["proc", "sys", "dev", "run", "tmp", "var/tmp", str(jobs.ROOT)[1:]] * self.is_aarch64:
            (UNPACKED / name).mkdir(parents=True, exist_ok=True)
        release = self.kernel.name.removeprefix("vmlinuz-")
        needed = tool("modprobe", "-d", UNPACKED, "-S", release, "--show-depends", "-a", *MODULES, *modules, text=True)
        modules = dict.fromkeys(line.split()[1] for line in needed.splitlines() if line.startswith("insmod"))
        contents.mkdir()
        for path in (*modules, UNPACKED / "bin/busybox"):
            shutil.copy(path, contents)
        (contents / "script").write_text(script)
        (contents / "test.service").write_text(SERVICE)
        # A checkout under /tmp must not be covered.
        (contents / "init").write_text(INIT.format(modules=" ".join(path.rpartition("/")[2] for path in modules),
                                                   hidden="" if self.is_aarch64 else jobs.ROOT.parts[1],
                                                   build=jobs.BUILD, checkout=jobs.ROOT,
                                                   is_aarch64=str(self.is_aarch64).lower(),
                                                   with_systemd=str(with_systemd).lower()))
        (contents / "init").chmod(0o755)
        names = "\n".join(path.name for path in contents.iterdir()).encode()
        self.ramdisk.write_bytes(tool("cpio", "--create", "--format=newc", "--quiet", input=names, cwd=contents))
        tool("mkfs.ext4", "-q", self.disk, "4G")

    def boot(self, processors=1, kernel_options=""):
        machine, console = (["qemu-system-aarch64", "-machine", "virt", "-cpu", "cortex-a72"], "ttyAMA0") \
            if self.is_aarch64 else (["qemu-system-x86_64", "-cpu", "max"], "ttyS0")
        shares = {"files": UNPACKED, "checkout": jobs.ROOT} if self.is_aarch64 else {"files": "/"}
        return jobs.Job([
            *machine, "-accel", "tcg", "-m", f"{processors}G", "-smp", processors, "-nic", "none", "-nographic",
            "-kernel", self.kernel, "-initrd", self.ramdisk, "-drive", f"file={self.disk},format=raw,if=virtio",
            "-append", f"console={console} quiet panic=-1 mitigations=off {kernel_options}", "-no-reboot",
            *(word for tag, path in shares.items() for word in (
                "-virtfs", f"local,path={path},mount_tag={tag},security_model=none,readonly=on,multidevs=remap"))])
