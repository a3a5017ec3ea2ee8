#!/bin/sh
# Installs into INSTALL_ROOT/INSTALL_PREFIX, or uninstalls. The tree keeps a list of its own files, so that an upgrade
# or an uninstall removes exactly those, wherever the tree has been moved.
# Usage: install.sh install BUILD | uninstall
set -eu

fail() {
    printf '%s\n' "$*" >&2
    exit 1
}

# Some shells leave the tilde in PREFIX=~/folder alone.
case $INSTALL_PREFIX in
'') fail "PREFIX is empty" ;;
\~ | \~/*) prefix=$HOME${INSTALL_PREFIX#\~} ;;
/*) prefix=$INSTALL_PREFIX ;;
*) prefix=$PWD/$INSTALL_PREFIX ;;
esac
target=${INSTALL_ROOT:-}$prefix
list=share/holdfast/installed-files
umask 022

# A folder goes too if that empties it, unless others expect it to be there.
remove_listed() {
    files=$(cat "$target/$list")
    printf '%s\n' "$files" | (cd "$target" && tr '\n' '\0' | xargs -0 rm -f --)
    printf '%s\n' "$files" | sed -n 's|/[^/]*$||p' | sort -ru | while read -r folder; do
        while [ "$folder" != "${folder%/*}" ] && rmdir "$target/$folder" 2>/dev/null; do
            folder=${folder%/*}
        done
    done
}

if [ "$1" = uninstall ]; then
    [ -f "$target/$list" ] || fail "Holdfast is not installed in $target; give the PREFIX that make install was given"
    remove_listed
    printf 'Removed Holdfast from %s\n' "$target"
    exit
fi

tree=$(mktemp -d)
trap 'rm -rf "$tree"' EXIT
"$(dirname "$0")/stage.sh" "$2" "$tree"
: >"$tree/$list"
find "$tree" ! -type d -printf '%P\n' | sort -o "$tree/$list"

while read -r file; do
    if { [ -e "$target/$file" ] || [ -L "$target/$file" ]; } && ! grep -qsxF "$file" "$target/$list"; then
        fail "$target/$file is there already, perhaps from another MPI. Remove that, or choose another PREFIX."
    fi
done <"$tree/$list"
mkdir -p "$target"
[ -w "$target" ] || fail "cannot write in $target; use sudo, or choose another PREFIX"

# Old files are unlinked and not overwritten, so running jobs keep theirs. The list goes first, so that an install that
# is cut short can be undone.
[ ! -f "$target/$list" ] || remove_listed
(cd "$target" && find "$tree" -mindepth 1 -type d -printf '%P\0' | xargs -0 mkdir -p --)
cp "$tree/$list" "$target/$list"
tar -C "$tree" -cf - --no-recursion -T "$tree/$list" | tar -C "$target" -xf - --no-same-owner --keep-directory-symlink
printf 'Installed Holdfast in %s. Try %s\n' "$target" "$target/share/holdfast/examples/demo.sh"
