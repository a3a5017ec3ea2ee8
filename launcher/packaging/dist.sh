#!/bin/sh
# Makes the source tarball: the files that git tracks, or all of them in a tree that came from a tarball.
# Usage: dist.sh BUILD VERSION
set -eu

name=holdfast-$2
mkdir -p "$1"
if [ -e .git ]; then
    git ls-files
else
    find Makefile README.md CHANGELOG.md pyproject.toml .ci .clang-* .flake8 .gitignore daemon docs examples include \
        launcher libmpi proto tests \
        -name __pycache__ -prune -o -name .pytest_cache -prune -o ! -type d -print
fi >"$1/$name.files"
LC_ALL=C sort "$1/$name.files" |
    tar -czf "$1/$name.tar.gz" --owner=0 --group=0 --numeric-owner --mode=go-w,a+rX --transform="s|^|$name/|S" -T -
rm "$1/$name.files"
echo "Made $1/$name.tar.gz"
