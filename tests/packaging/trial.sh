#!/bin/sh
# Installs Holdfast from the Debian package, the tarball and a clone, and runs each one's demo as the user nobody. The
# package is tried alone, and beside Debian's MPICH and Open MPI. It all happens in a private mount namespace, over a
# throwaway copy of the system, in which the checkout is hidden. Needs root.
# Usage: trial.sh PACKAGE TARBALL
set -eu

if [ "$1" != --inside ]; then
    work=$(mktemp -d)
    trap 'rmdir "$work"' EXIT
    unshare --mount --propagation private "$0" --inside "$work" "$@"
    exit
fi

work=$2
checkout=$PWD
mount -t tmpfs -o mode=755 trial "$work"
cp "$3" "$work/holdfast.deb"
tar -C "$work" -xf "$4" --one-top-level=tarball --strip-components=1
git clone -q "file://$checkout" "$work/clone"
cd "$work"
mount -t tmpfs hidden "$checkout"
for folder in usr etc var; do
    mkdir -p "layers/$folder" "scratch/$folder"
    mount -t overlay overlay -o "lowerdir=/$folder,upperdir=$work/layers/$folder,workdir=$work/scratch/$folder" "/$folder"
done
# So that the package's scripts do not reach this machine's systemd.
[ ! -d /run/systemd ] || mount -t tmpfs hidden /run/systemd
export DEBIAN_FRONTEND=noninteractive

as_nobody() {
    setpriv --reuid=nobody --regid=nogroup --clear-groups env -i PATH=/usr/bin:/bin "$@"
}

expect() {
    if [ "$1" != "$2" ]; then
        echo "FAILED: expected '$2', but got '$1'" >&2
        exit 1
    fi
}

demo() {
    output=$(as_nobody timeout 120 "$1/share/holdfast/examples/demo.sh" 2>&1) || { echo "$output" && exit 1; }
    echo "$1: $(echo "$output" | tail -n 1)"
}

apt-get update -qq
apt-get purge -y -qq openmpi-bin mpich >/dev/null
apt-get install -y -qq --no-install-recommends ./holdfast.deb >/dev/null
demo /usr
expect "$(as_nobody mpicc --showme:incdirs)" /usr/lib/holdfast/include
expect "$(as_nobody mpiexec -n 1 printenv HOLDFAST_SIZE)" 1
expect "$(as_nobody pkg-config --variable=libdir holdfast)" /usr/lib/holdfast/lib
expect "$(dpkg --verify holdfast)" ''

for other in mpich openmpi-bin; do
    apt-get install -y -qq --no-install-recommends "$other" >/dev/null
    dpkg -i holdfast.deb >/dev/null
    expect "$(readlink /etc/alternatives/mpi)" "/usr/bin/mpicc.${other%-bin}"
    expect "$(readlink /etc/alternatives/mpiexec)" "/usr/bin/mpiexec.${other%-bin}"
done
expect "$(ldconfig -p | grep -c holdfast)" 0
demo /usr
dpkg --purge holdfast >/dev/null
expect "$(find layers/usr layers/etc -ipath '*holdfast*' ! -type c)" ''
expect "$(readlink /etc/alternatives/mpirun)" /usr/bin/mpirun.openmpi

for source in tarball clone; do
    make -s -C $source install PREFIX="$work/installed" >/dev/null
    rm -rf $source
    mv installed from-$source
    demo "$work/from-$source"
done
echo "All three installations work."
