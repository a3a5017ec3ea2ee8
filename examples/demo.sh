#!/bin/sh
# Builds ring_plain.c, runs it on four virtual nodes, once undisturbed and once losing a node, and compares the
# outputs. Usage: demo.sh [PREFIX], where PREFIX/bin has mpicc and mpiexec. The default is the tree that holds this file.
set -eu

examples=$(dirname "$(readlink -f "$0")")
prefix=$examples/../build
[ -x "$prefix/bin/mpiexec" ] || prefix=$examples/../../..
PATH=$(cd "${1:-$prefix}/bin" && pwd):$PATH
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
trap 'exit 130' INT TERM
cp "$examples/ring.h" "$examples/ring_plain.c" "$folder"
cd "$folder"

# Shows the command and its output as it comes, and keeps the output.
run() {
    printf '$ %s\n' "$*"
    { "$@" 2>&1 || echo "exit status $?"; } | tee output
    if grep -q '^exit status' output; then
        exit 1
    fi
}

echo "This program is plain MPI, with no error handling and no checkpoints."
run mpicc -O2 ring_plain.c -o ring

echo
echo "First, a run in which nothing fails."
run mpiexec -n 8 --virtual-nodes 4 ./ring 400 0
mv output expected

echo
echo "Now the same, slowed to two seconds, with node 2 killed after one."
run mpiexec -n 8 --virtual-nodes 4 --on-failure rollback --snapshot-every 0.2 --inject node=2@1s ./ring 400 5000

echo
if ! grep -q 'node2 was lost' output; then
    echo "The job did not lose a node." >&2
    exit 1
fi
if ! grep -v '^mpiexec:' output | cmp -s - expected; then
    echo "The outputs differ." >&2
    exit 1
fi
start="went back to a snapshot"
grep -q 'rolling the job back' output || start="started afresh as it had no snapshot yet"
echo "The job lost a node, $start, and reached the same answer to the last bit."
