#!/bin/sh
# Prints the share of lines that ran in each folder of the product, and fails if the total is too low.
# Usage: coverage.sh BUILD FLOOR-PERCENT
set -eu

build=$1
floor=$2
folders='daemon libmpi launcher proto'

# Prints the figure of a trace file under a name, and passes further arguments on to lcov.
summarize() {
    name=$1
    trace=$2
    shift 2
    status=0
    summary=$(lcov --summary "$trace" "$@" 2>&1) || status=$?
    printf '%-9s %s\n' "$name" "$(echo "$summary" | sed -n 's/^ *lines\.*: //p')"
    return $status
}

llvm-profdata merge --sparse "$build"/counts/* -o "$build/all.profdata"
set -- "$build/bin/holdfastd"
for object in bin/mpiexec bin/holdfast bin/holdfast-pmix bin/holdfast-symbols lib/libmpi_abi.so.1 lib/libmpifort_abi.so.1 \
    lib/mpich/libmpi.so.12 lib/mpich/libmpifort.so.12 lib/openmpi/libmpi.so.40 lib/openmpi/libmpi_mpifh.so.40; do
    set -- "$@" --object="$build/$object"
done
set -- "$@" --instr-profile="$build/all.profdata"

for folder in $folders; do
    llvm-cov export --format=lcov --skip-functions "$@" "$folder" >"$build/$folder.info"
    summarize "$folder" "$build/$folder.info"
    cat "$build/$folder.info" >&3
done 3>"$build/all.info"

# shellcheck disable=SC2086 # one word for each folder
llvm-cov show --output-dir="$build/lines" "$@" $folders
summarize total "$build/all.info" --fail-under-lines "$floor" || {
    echo "Less than $floor% of the lines ran. $build/lines shows which." >&2
    exit 1
}
