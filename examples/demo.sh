#!/bin/sh
# Runs the heat solver on four virtual nodes, once undisturbed and once losing a node, and compares the answers.
# Usage: demo.sh [BUILD-FOLDER]
set -eu

build=${1:-build}
output=$(mktemp)
trap 'rm -f "$output"' EXIT

# Shows the command and its output as it comes, and keeps the output.
run() {
    printf '$ %s\n' "$*"
    { "$@" 2>&1 || echo "exit status $?"; } | tee "$output"
    if grep -q '^exit status' "$output"; then
        exit 1
    fi
}

echo "First, a run in which nothing fails."
run "$build/bin/mpiexec" -n 8 --virtual-nodes 4 "$build/examples/heat" 128 1000
expected=$(grep '^heat: answer' "$output")

echo
echo "Now the same, slowed to two seconds, with node 2 killed after one."
run "$build/bin/mpiexec" -n 8 --virtual-nodes 4 --on-failure continue --inject node=2@1s \
    "$build/examples/heat" 128 1000 2

echo
if ! grep -q '^heat: lost' "$output"; then
    echo "The job did not notice the loss of a node." >&2
    exit 1
fi
if ! grep -qxF "$expected" "$output"; then
    echo "The answers differ." >&2
    exit 1
fi
echo "The job lost a node, and reached the same answer to the last bit."
