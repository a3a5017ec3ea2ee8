#!/bin/sh
# Lays out the tree that is installed, in an empty folder. Nothing in it names the place where it will stand.
# Usage: stage.sh BUILD FOLDER
set -eu

build=$1
tree=$2
share=$tree/share
completions=$share/bash-completion/completions
umask 022

mkdir -p "$tree" "$share/holdfast/examples" "$share/doc/holdfast/docs" "$completions"
cp -RP "$build/bin" "$build/include" "$build/lib" "$tree"
rm -rf "$tree/lib/python/holdfast/__pycache__"
install -D -m 644 -t "$tree/lib/systemd/system" daemon/main/holdfastd.service
install -D -m 644 -t "$share/holdfast/proto" proto/wire/control.proto proto/wire/admin.proto proto/wire/types.proto
find examples -maxdepth 1 -type f -exec cp -t "$share/holdfast/examples" {} +
find docs -maxdepth 1 -type f -exec cp -t "$share/doc/holdfast/docs" {} +
cp README.md CHANGELOG.md "$share/doc/holdfast"
for page in docs/man/*.[1-8]; do
    install -D -m 644 -t "$share/man/man${page##*.}" "$page"
done
find launcher -name '*.bash' | while read -r script; do
    cp "$script" "$completions/$(basename "$script" .bash)"
done

# link FOLDER SUFFIX NAME OTHER-NAME...: for each of those programs that was built.
link() {
    folder=$1 suffix=$2 name=$3
    shift 3
    for other in "$@"; do
        if [ -e "$folder/$name$suffix" ] && [ -e "$tree/bin/$other" ]; then
            ln -sf "$name$suffix" "$folder/$other$suffix"
        fi
    done
}
link "$completions" '' mpiexec mpirun
link "$share/man/man1" .1 mpiexec mpirun
link "$share/man/man1" .1 mpicc mpicxx mpic++ mpifort mpif90 mpif77
chmod -R u+w,go-w,a+rX "$tree"
