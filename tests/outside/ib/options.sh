# shellcheck shell=bash
# For the scripts that walk every option of a diagnostic. Each option is used by its long name.

# common_options TOOL NODE PATTERN BEFORE [AFTER]: with each option that the diagnostics share,
# `TOOL BEFORE ADDRESS AFTER` reaches NODE, and prints PATTERN.
common_options() {
    local tool=$1 pattern=$3 before=$4 after=("${@:5}") address guid option
    address=$(lid "$2") guid=$(field PortGUID node-info --to "$2")
    echo 'CA=mlx5_0' >ibdiag.conf
    for option in --config=ibdiag.conf --Ca=mlx5_0 --Port=1 --Lid --timeout=5000 --errors --verbose --debug; do
        expect "$pattern" "$tool" "$option" "$before" "$address" "${after[@]}"
    done
    expect "$pattern" "$tool" --Guid --sm_port "$(field MasterSMLID port-info --dr 0)" "$before" "$guid" "${after[@]}"
    if [ "$tool" != vendstat ]; then
        expect "$pattern" "$tool" --m_key 0x1234 "$before" "$address" "${after[@]}"
    fi
    expect 'BUILD VERSION' "$tool" --version
}

# all_options_used TOOL: every option and operation that its help lists is in the calling script,
# or in this one.
all_options_used() {
    local word words
    words=$(timeout 20 "$1" --help 2>&1 | sed -En 's/^  (--\w+),? .*/\1/p; s/^  (\w+) \(\w\w\) .*/\1/p')
    [ -n "$words" ] || fail "$1 lists no options"
    for word in $words; do
        grep -qw -- "$word" "$0" "${BASH_SOURCE[0]}" || fail "$word of $1 is not tested"
    done
}
