# shellcheck shell=bash
# What scripts/demo and scripts/compare-pigz share. Takes the file to compress, or nothing, and
# sets $file, $pgzip, $threads and $scratch.

export LC_NUMERIC=C

die() {
    echo "${0##*/}: $*" >&2
    exit 1
}

# Whoever has built Weft has a compiler and CMake: large, and typical of real data.
find_sample() {
    local candidate
    for candidate in "$(cc -print-prog-name=cc1)" "$(command -v cmake)"; do
        if [[ -f $candidate ]]; then
            echo "$candidate"
            return
        fi
    done
    die "found no large file to compress; name one"
}

# time_into OUTPUT COMMAND... feeds $file to the command, and prints the microseconds that it took.
time_into() {
    local output=$1 started
    shift
    rm -f "$output"
    started=${EPOCHREALTIME/[.,]/}
    "$@" <"$file" >"$output" || exit
    echo $((${EPOCHREALTIME/[.,]/} - started))
}

# ratio A B [DECIMALS]
ratio() { awk -v a="$1" -v b="$2" "BEGIN { printf \"%.${3:-2}f\", a / b }"; }

size_of() { wc -c <"$1"; }

check_round_trip() {
    gzip -dc <"$1" | cmp -s - <(cat <"$file") || die "gzip -d did not restore $file"
}

pgzip=${PGZIP:-$(dirname "$0")/../build/demo/examples/pgzip}
[[ -x $pgzip ]] || die "$pgzip is not there; 'make demo' builds it"

file=${1:-$(find_sample)}
[[ -e $file ]] || die "$file does not exist"
[[ -f $file ]] || die "$file is not a regular file, and it has to be read several times"
[[ -r $file ]] || die "$file is not readable"
cat <"$file" >/dev/null # or the first run alone would pay for the disk

# shellcheck disable=SC2034 # for the script that sources this
threads=$(nproc)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
