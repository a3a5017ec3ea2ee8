#!/bin/sh
# Runs the compiler with the flags for Holdfast, which it finds beside itself, so the tree can be moved.
# HOLDFAST_CC, HOLDFAST_CXX and HOLDFAST_FC choose the compiler. It also answers the questions that build systems put to
# Open MPI's and MPICH's wrappers; docs/installing.md lists them.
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

# Prints words that a shell reads back. CMake reads only double quotes, and only after the option's name.
print_words() {
    separator=
    for word in "$@"; do
        case $word in
        '' | *[\$\`\\\"!]*) word="'$(printf '%s' "$word" | sed "s/'/'\\\\''/g")'" ;;
        -[IL]*[!A-Za-z0-9_@%+=:,./-]*) word="${word%"${word#-?}"}\"${word#-?}\"" ;;
        -Wl,*[!A-Za-z0-9_@%+=:,./-]*) word="-Wl,\"${word#-Wl,}\"" ;;
        *[!A-Za-z0-9_@%+=:,./-]*) word="\"$word\"" ;;
        esac
        printf '%s%s' "$separator" "$word"
        separator=' '
    done
    echo
}

# Runs its arguments with the flags for linking after them.
# shellcheck disable=SC2086 # one word for each library
with_libraries() {
    case $prefix in
    *,*) "$@" "-L$prefix/lib" -Xlinker -rpath -Xlinker "$prefix/lib" $libraries ;;
    *) "$@" "-L$prefix/lib" "-Wl,-rpath,$prefix/lib" $libraries ;;
    esac
}

# shellcheck disable=SC2086 # these are lists of words
answer() {
    case $1 in
    compile) print_words @EXTRA_FLAGS@ $leniency "-I$prefix/include" ;;
    link) with_libraries print_words @EXTRA_FLAGS@ ;;
    command) print_words $compiler ;;
    incdirs) print_words "$prefix/include" ;;
    libdirs) print_words "$prefix/lib" ;;
    libs) echo "$libraries" | sed 's/-l//g' ;;
    version) echo "Holdfast @VERSION@" ;;
    *)
        echo "${0##*/}: --showme takes compile, link, command, incdirs, libdirs, libs or version, not '$1'" >&2
        exit 2
        ;;
    esac
    exit
}

action='exec'
link=true
for argument in "$@"; do
    shift
    case $argument in
    -showme:* | --showme:*) answer "${argument#*:}" ;;
    -show-compile-info) answer compile ;;
    -show-link-info) answer link ;;
    -show | -showme | --showme | -link[-_]info) action=print_words && continue ;;
    -compile[-_]info) action=print_words link=false && continue ;;
    -static-mpi) libraries="-Wl,-Bstatic $libraries -Wl,-Bdynamic -pthread -ldl -lrt" && continue ;;
    -static) libraries="$libraries -pthread -ldl -lrt" ;;
    -c | -S | -E | -M | -MM | -fsyntax-only) link=false ;;
    esac
    set -- "$@" "$argument"
done

# With nothing to compile, link flags would turn a question such as -v into a failed link.
if [ $action = exec ] && { [ $# = 0 ] || [ "$*" = -v ]; }; then
    link=false
fi
# shellcheck disable=SC2086 # the compiler may be several words, as in "ccache gcc"
set -- $action $compiler @EXTRA_FLAGS@ $leniency "-I$prefix/include" "$@"
if $link; then
    with_libraries "$@"
else
    "$@"
fi
