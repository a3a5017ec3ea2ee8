#!/bin/sh
# Checks for, or installs, the Debian packages that a make target needs.
# Usage: packages.sh check|install SET...
#        packages.sh unpack|unpack-only|unpack-arm64 FOLDER PACKAGE...
set -eu

has_header() {
    printf '#include <%s>\n' "$1" | ${CC:-cc} -E - >/dev/null 2>&1
}

# Each line is a package, and how to tell that it is there.
needs() {
    case $1 in
    build)
        echo 'gcc command cc
libc6-dev header stdio.h
python3 command python3
protobuf-c-compiler command protoc-c
libprotobuf-c-dev header protobuf-c/protobuf-c.h
libuv1-dev header uv.h
libhwloc-dev header hwloc.h
pkg-config command pkg-config
libpmix-dev library pmix
libucx-dev header ucp/api/ucp.h
libfabric-dev header rdma/fabric.h
nettle-dev header nettle/hmac.h
libxxhash-dev header xxhash.h
libisal-dev header isa-l/erasure_code.h
libsqlite3-dev header sqlite3.h
libdw-dev header elfutils/libdwfl.h
libssl-dev header openssl/ssl.h'
        ;;
    test)
        echo 'g++ command c++
gfortran command gfortran
check header check.h
cmake command cmake
meson command meson
autoconf command autoconf
dpkg-dev command dpkg-shlibdeps
iproute2 command ip
nftables command nft
util-linux command unshare
procps command ps
groff-base command groff
openssh-client command ssh
openssl command openssl
protobuf-compiler command protoc
python3-protobuf package python3-protobuf
python3-pytest module pytest
python3-pytest-xdist module xdist'
        ;;
    lint)
        echo 'clang-format command clang-format
clang-tidy command clang-tidy
shellcheck command shellcheck
flake8 module flake8
mypy module mypy'
        ;;
    coverage)
        echo 'clang command clang
libclang-rt-dev package libclang-rt-dev
llvm command llvm-cov
lcov command lcov
acl command setfacl'
        ;;
    bench) echo 'gnuplot-nox command gnuplot' ;;
    deb) echo 'dpkg-dev command dpkg-shlibdeps
gfortran command gfortran' ;;
    guest) echo 'qemu-system-x86 command qemu-system-x86_64
e2fsprogs command mkfs.ext4
kmod command depmod
cpio command cpio
ibverbs-providers package ibverbs-providers
systemd command systemctl' ;;
    aarch64) echo 'gcc-aarch64-linux-gnu command aarch64-linux-gnu-gcc
qemu-system-arm command qemu-system-aarch64' ;;
    model) echo 'spin command spin' ;;
    fuzz) echo 'clang command clang
libclang-rt-dev runtime libclang_rt.fuzzer-*.a' ;;
    *) echo "packages.sh: no set is called $1" >&2 && exit 2 ;;
    esac
}

is_present() {
    case $1 in
    command) PATH=$PATH:/usr/sbin:/sbin command -v "$2" >/dev/null ;;
    library) pkg-config --exists "$2" 2>/dev/null ;;
    package) dpkg-query --status "$2" >/dev/null 2>&1 ;;
    header) has_header "$2" ;;
    runtime) find "$(clang -print-resource-dir 2>/dev/null)/lib/" -name "$2" 2>/dev/null | grep -q . ;;
    module) /usr/bin/python3 -c "import importlib.util as u, sys; sys.exit(not u.find_spec('$2'))" 2>/dev/null ;;
    esac
}

# Servers are only unpacked, with what they need and the machine lacks, so that no service or user is added.
# unpack-only leaves out what they need.
unpack() {
    folder=$1
    shift
    [ ! -d "$folder" ] || return 0
    echo "Unpacking into $folder: $*"
    rm -rf "$folder.new" && mkdir -p "$folder.new"
    apt-cache show "$@" >/dev/null 2>&1 || $as_root apt-get update -qq
    needed=$(apt-get install --simulate --reinstall --no-install-recommends "$@" | awk '$1 == "Inst" { print $2 }')
    [ "$action" = unpack ] || needed=$*
    # shellcheck disable=SC2086 # one word for each package
    (cd "$folder.new" && apt-get download -qq -o APT::Sandbox::User="$(id -un)" $needed)
    for file in "$folder.new"/*.deb; do
        dpkg-deb --extract "$file" "$folder.new" && rm "$file"
    done
    mv "$folder.new" "$folder"
}

# Makes a root folder for aarch64 of the packages and all that they need. The machine's own package lists stay as they are.
unpack_arm64() {
    folder=$1
    shift
    [ ! -d "$folder" ] || return 0
    echo "Unpacking into $folder, for aarch64: $*"
    rm -rf "$folder.new" && mkdir -p "$folder.new/apt/partial" && apt=$(realpath "$folder.new/apt")
    for words in update "install -y --download-only --no-install-recommends $*"; do
        # shellcheck disable=SC2086 # these are several words
        apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o Dir::State::status=/dev/null \
            -o Dir::State::Lists="$apt" -o Dir::Cache="$apt" -o Dir::Cache::Archives="$apt/debs" \
            -o APT::Sandbox::User="$(id -un)" -o Debug::NoLocking=1 $words
        mkdir -p "$apt/debs/partial"
    done
    for file in "$apt"/debs/*.deb; do
        dpkg-deb --extract "$file" "$folder.new"
    done
    # The cross linker would follow an absolute link into this machine's own libraries.
    find "$folder.new/usr/lib" -lname '/*' | while read -r link; do
        ln -sfnr "$folder.new$(readlink "$link")" "$link"
    done
    rm -r "$apt" && mv "$folder.new" "$folder"
}

as_root=
[ "$(id -u)" = 0 ] || as_root=sudo
action=$1
shift
case $action in
unpack | unpack-only)
    unpack "$@"
    exit
    ;;
unpack-arm64)
    unpack_arm64 "$@"
    exit
    ;;
esac
missing=$(for set in "$@"; do needs "$set"; done | while read -r package kind name; do
    is_present "$kind" "$name" || printf '%s ' "$package"
done)
[ -n "$missing" ] || exit 0

if [ "$action" = check ] || ! command -v apt-get >/dev/null; then
    echo "These Debian packages, or their equivalents, are missing: $missing" >&2
    exit 1
fi
echo "Installing missing packages: $missing"
$as_root apt-get update -qq
# shellcheck disable=SC2086 # one word for each package
$as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $missing >/dev/null
