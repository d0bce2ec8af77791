"""Makes the images and the guest's disk in build/cluster, while the network is still there."""

import contextlib
import hashlib
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from cluster import manual
from support.foreign import sysroot
from support.guests import kernel_of
from support.jdks import DEBIAN_JDK
from support.paths import BUILD, ROOT

HERE = Path(__file__).parent
OUTPUT = BUILD / "cluster"
DISK = OUTPUT / "guest.ext4"
KERNEL = OUTPUT / "kernel"
INITRD = OUTPUT / "initrd"
STORE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "epitaph/containers")
BASE = "docker.io/library/debian:12-slim"
EPITAPH = "registry.example.com/epitaph:0.1.0"
SHOP = "registry.example.com/shop:1.0"
PAUSE = "registry.example.com/pause:1"
GUEST = "localhost/guest"
# In the order in which they need each other.
MODULES = ["virtio_ring", "virtio", "virtio_pci_legacy_dev", "virtio_pci_modern_dev", "virtio_pci",
           "virtio_blk", "crc16", "crc32c_generic", "mbcache", "jbd2", "ext4"]


def run(*command, **options):
    return subprocess.run(command, check=True, **options)


def use_own_store():
    """podman keeps to a directory of ours, needs no runtime, and may ask no registry."""
    STORE.mkdir(parents=True, exist_ok=True)
    for variable, text in {
        "CONTAINERS_STORAGE_CONF":
            f'[storage]\ndriver="overlay"\ngraphroot="{STORE}/graph"\nrunroot="{STORE}/run"\n',
        "CONTAINERS_CONF":
            '[containers]\ndefault_ulimits=[]\n[engine]\ncgroup_manager="cgroupfs"\n'
            f'events_logger="none"\ntmp_dir="{STORE}/tmp"\n',
        "CONTAINERS_REGISTRIES_CONF":
            '[[registry]]\nlocation="docker.io"\nblocked=true\n',
    }.items():
        (STORE / variable).write_text(text)
        os.environ[variable] = str(STORE / variable)
    # A cached layer would not notice that the packages have changed.
    os.environ |= {"BUILDAH_ISOLATION": "chroot", "BUILDAH_LAYERS": "false"}


def exists(image):
    return subprocess.run(["podman", "image", "exists", image]).returncode == 0


def make_base():
    if exists(BASE):
        return
    mirror = subprocess.check_output(
        ["apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI)",
         "Release: bookworm"], text=True).split()[0]
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch, "root")
        run("unshare", "--mount", "debootstrap", "--variant=minbase", "bookworm", root, mirror)
        shutil.rmtree(root / "var/cache/apt/archives")
        run("tar", "-C", root, "-cf", f"{root}.tar", ".")
        run("podman", "import", "--change", "ENV=PATH=/usr/sbin:/usr/bin", f"{root}.tar", BASE)


def build(name, text, context):
    run("podman", "build", "--pull-never", "-t", name, "-f", "-", context, input=text.encode())


def with_packages(base, *packages):
    """An image with more of Debian's packages, which later runs reuse."""
    name = "localhost/debian:" + hashlib.sha256(repr((base, packages)).encode()).hexdigest()[:12]
    if not exists(name):
        build(name, f"FROM {base}\nRUN apt-get update && apt-get install -y "
              f"--no-install-recommends {' '.join(packages)} && apt-get clean\n", HERE)
    return name


def make_shop(java):
    context = OUTPUT / "shop"
    context.mkdir()
    run(DEBIAN_JDK.tool("javac"), "-d", context, HERE / "shop/Shop.java")
    run("gcc", "-g", "-shared", "-fPIC", HERE / "shop/shop.c", "-o", context / "libshop.so")
    run("musl-gcc", "-g", HERE / "shop/till.c", "-o", context / "till")
    build(SHOP, f"""FROM {java}
        COPY . /shop
        RUN sed -i 's/^PRETTY_NAME=.*/PRETTY_NAME="Shop Linux"/' /usr/lib/os-release
        ENTRYPOINT ["java", "-Xmx2g", "-cp", "/shop", "Shop"]""", context)


@contextlib.contextmanager
def mounted(image):
    yield run("podman", "image", "mount", image, stdout=subprocess.PIPE, text=True).stdout.strip()
    run("podman", "image", "unmount", image)


def make_initrd():
    kernel = kernel_of("amd64", "amd64")
    shutil.copy(kernel, KERNEL)
    root = OUTPUT / "initrd-root"
    for part in (sysroot("amd64-shell", "amd64", ["busybox-static"]), HERE / "guest"):
        shutil.copytree(part, root, symlinks=True, dirs_exist_ok=True)
    (root / "modules").mkdir()
    for number, name in enumerate(MODULES):
        shutil.copy(next(kernel.parents[1].rglob(f"{name}.ko")), root / f"modules/{number:02}.ko")
    INITRD.write_bytes(subprocess.check_output("find . | cpio -o -H newc", shell=True, cwd=root))


def make_guest(java):
    system = with_packages(java, "systemd", "sudo", "iproute2", "openssl", "curl")
    build(GUEST, f"""FROM {system}
        COPY --from={SHOP} /shop /shop
        RUN --mount=type=bind,target=/packages apt-get install -y --no-install-recommends \
            /packages/*.deb""", BUILD / "packages")
    with mounted(GUEST) as root:
        run("mke2fs", "-q", "-t", "ext4", "-d", root, DISK, "2G")


def main():
    use_own_store()
    make_base()
    manual.follow(manual.blocks("The image")[0], ROOT)
    shutil.rmtree(OUTPUT, ignore_errors=True)
    OUTPUT.mkdir()
    java = with_packages(BASE, "openjdk-17-jre-headless", "musl")
    make_shop(java)
    build(PAUSE, f'FROM {BASE}\nENTRYPOINT ["sleep", "infinity"]', HERE)
    run("podman", "save", "-q", "-m", "-o", OUTPUT / "images.tar", EPITAPH, SHOP, PAUSE)
    make_guest(java)
    make_initrd()
    run("podman", "image", "prune", "--force")


if __name__ == "__main__":
    main()
