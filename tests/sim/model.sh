#!/bin/sh
# Checks the SPIN model exhaustively, and that each weakened rule breaks it. Usage: model.sh WORK-FOLDER
set -eu
model=$(dirname "$(readlink -f "$0")")/view_change.pml
mkdir -p "$1"
cd "$1"

check() {
    expected=$1
    shift
    spin "$@" -a "$model" >/dev/null
    ${CC:-cc} -O2 -w -DSAFETY -DNOREDUCE -DCOLLAPSE pan.c -o pan
    ./pan -E -n -m1000000 >result.txt || true
    errors=$(sed -n 's/.*errors: \([0-9]*\).*/\1/p' result.txt)
    echo "$*: $(awk '/states, stored/ { print $1 }' result.txt) states, $errors violated"
    if [ "$errors" != "$expected" ] || grep -q 'depth too small' result.txt; then
        cat result.txt
        exit 1
    fi
}

for nodes in 2 3 4; do
    check 0 -DN=$nodes
done
check 1 -DN=3 -DLATE_EVIDENCE
check 1 -DN=4 -DHEED_THE_DEAD
check 1 -DN=2 -DANY_HALF
