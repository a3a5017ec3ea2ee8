#!/bin/sh
# Runs one fuzz target, from its seeds and from what earlier runs kept. A finding is saved beside the target.
# Usage: run.sh FOLDER TARGET SECONDS
set -eu
# The target changes its current folder.
base=$(realpath "$1")/$2
mkdir -p "$base.corpus" "$base.tmp"
trap 'rm -rf "$base.tmp"' EXIT

for seed in "tests/fuzz/seeds/$2"/*; do
    case $seed in
    *.txtpb)
        type=$(sed -n 's/^# proto-message: //p' "$seed")
        protoc-c --proto_path=proto/wire --proto_path=tests/fuzz --encode="hf.$type" tests/fuzz/script.proto <"$seed"
        ;;
    *.hex) sed 's/#.*//' "$seed" | tr -d ' \n' | basenc --base16 --decode ;;
    *) cat "$seed" ;;
    esac >"$base.corpus/${seed##*/}"
done

if ! TMPDIR=$base.tmp "$base.fuzzer" -max_total_time="$3" -max_len=2048 -timeout=100 -close_fd_mask=3 \
    -detect_leaks=0 -entropic_scale_per_exec_time=1 -print_funcs=0 -reload=0 -artifact_prefix="$base." "$base.corpus" \
    >"$base.log" 2>&1; then
    grep -v '^#[0-9]' "$base.log"
    exit 1
fi
awk -v target="$2" '$2 == "DONE" { print target ": no finding in " substr($1, 2) " runs over " $4 " edges" }' \
    "$base.log"
