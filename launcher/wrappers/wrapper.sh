#!/bin/sh
# Runs the compiler with the flags for Holdfast, which it finds beside itself, so the tree can be moved.
# HOLDFAST_CC, HOLDFAST_CXX and HOLDFAST_FC choose the compiler. -show prints the command instead.
set -eu

language=@LANGUAGE@
prefix=$(dirname "$(dirname "$(readlink -f "$0")")")
libraries=-lmpi_abi
leniency=
case $language in
FC)
    compiler=${HOLDFAST_FC:-@FC@}
    libraries="-lmpifort_abi $libraries"
    # With mpif.h, one subroutine is called with buffers of several types.
    leniency=-fallow-argument-mismatch
    ;;
CXX) compiler=${HOLDFAST_CXX:-c++} ;;
*) compiler=${HOLDFAST_CC:-cc} ;;
esac

show=false
link=true
for argument in "$@"; do
    shift
    case $argument in
    -show | -showme | --showme)
        show=true
        continue
        ;;
    -c | -S | -E | -M | -MM | -fsyntax-only) link=false ;;
    esac
    set -- "$@" "$argument"
done

# With nothing to compile, link flags would turn a question such as -v into a failed link.
if ! $show && { [ $# = 0 ] || [ "$*" = -v ]; }; then
    link=false
fi
# shellcheck disable=SC2086 # the compiler may be several words, as in "ccache gcc"
set -- $compiler @EXTRA_FLAGS@ $leniency "-I$prefix/include" "$@"
if $link; then
    # shellcheck disable=SC2086 # one word for each library
    set -- "$@" "-L$prefix/lib" "-Wl,-rpath,$prefix/lib" $libraries
fi

$show || exec "$@"
separator=
for word in "$@"; do
    case $word in
    '' | *[!A-Za-z0-9_@%+=:,./-]*) word="'$(printf '%s' "$word" | sed "s/'/'\\\\''/g")'" ;;
    esac
    printf '%s%s' "$separator" "$word"
    separator=' '
done
echo
