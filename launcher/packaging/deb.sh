#!/bin/sh
# Makes a Debian package. The tree stands whole in /usr/lib/holdfast, where no other MPI looks. Outside it are only
# links with Holdfast in their names; the plain names come through Debian's alternatives.
# Usage: deb.sh BUILD VERSION
set -eu

here=$(dirname "$0")
home=/usr/lib/holdfast
architecture=$(dpkg --print-architecture)
package=$1/holdfast_$2_$architecture.deb
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
umask 022
root=$work/root
tree=$root$home
"$here/stage.sh" "$1" "$tree"

# link FILE-IN-TREE PLACE
link() {
    mkdir -p "$root${2%/*}"
    ln -sr "$tree/$1" "$root$2"
}

# For a name in a folder of the tree: its name outside.
outside() {
    case $1 in
    holdfast*) echo "$1" ;;
    *.[1-8].gz) echo "${1%%.*}.holdfast.${1#*.}" ;;
    *) echo "$1.holdfast" ;;
    esac
}

for page in "$tree"/share/man/man*/*; do
    if [ -L "$page" ]; then
        ln -s "$(readlink "$page").gz" "$page.gz" && rm "$page"
    else
        gzip -9n "$page"
    fi
done
for file in "$tree"/bin/* "$tree"/share/man/man*/*; do
    file=${file#"$tree/"}
    link "$file" "/usr/${file%/*}/$(outside "${file##*/}")"
done
for file in "$tree"/share/bash-completion/completions/holdfast*; do
    [ ! -e "$file" ] || link "${file#"$tree/"}" "/usr/${file#"$tree/"}"
done
link lib/python/holdfast /usr/lib/python3/dist-packages/holdfast
link share/holdfast /usr/share/holdfast
link share/doc/holdfast /usr/share/doc/holdfast
mkdir -p "$root/lib/systemd" "$root/usr/share/pkgconfig" "$root/etc/holdfast" "$root/DEBIAN"
mv "$tree/lib/systemd/system" "$root/lib/systemd" && rmdir "$tree/lib/systemd"
for file in "$tree"/lib/pkgconfig/holdfast*.pc; do
    sed "s|^prefix=.*|prefix=$home|" "$file" >"$root/usr/share/pkgconfig/${file##*/}"
done

find "$tree/bin" "$tree/lib" -type f | while read -r file; do
    [ "$(head -c 4 "$file" | tail -c 3)" != ELF ] || echo "$file"
done >"$work/binaries"
xargs -d '\n' strip --strip-unneeded <"$work/binaries"
# dpkg-shlibdeps insists on a source package. Our own libraries are in the package, and need no dependency.
mkdir "$work/debian"
printf 'Source: holdfast\n\nPackage: holdfast\nArchitecture: any\n' >"$work/debian/control"
libraries=$(cd "$work" && xargs -d '\n' dpkg-shlibdeps -O --warnings=0 --ignore-missing-info -S"$root" \
    -l"$tree/lib" -l"$tree/lib/mpich" -l"$tree/lib/openmpi" <binaries)

cat >"$root/DEBIAN/control" <<END
Package: holdfast
Version: $2
Architecture: $architecture
Maintainer: ${DEBFULLNAME:-Local build} <${DEBEMAIL:-root@localhost}>
Installed-Size: $(du -sk "$root" | cut -f1)
Depends: ${libraries#shlibs:Depends=}, libnettle8, gcc | c-compiler, libc6-dev
Recommends: openssh-client
Suggests: g++, gfortran, libucx0, libfabric1
Section: devel
Priority: optional
Description: MPI that keeps running when ranks and nodes die
 The library, the compiler wrappers, mpiexec and the cluster daemon. It can be
 installed beside Open MPI and MPICH, whose commands it does not displace.
END
install -m 755 "$here/postinst.sh" "$root/DEBIAN/postinst"
install -m 755 "$here/prerm.sh" "$root/DEBIAN/prerm"
(cd "$root" && find usr lib -type f -exec md5sum {} + >DEBIAN/md5sums)
dpkg-deb --root-owner-group -Zgzip --build "$root" "$package" >/dev/null
echo "Made $package"
