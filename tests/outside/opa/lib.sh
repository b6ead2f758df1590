# shellcheck shell=bash
. "$TESTS/outside/lib.sh"

[ "$(id -u)" != 0 ] || fail "opa-fm's sm must not run as root"

# fm_on NODE: starts the fabric manager, with its log in NODE/fm.log and its process id in NODE/pid.
fm_on() {
    local folder=$PWD/$1
    mkdir -p "$folder/pm"
    sed -e "s#<!-- <LogFile>/var/log/fm.log</LogFile> -->#<LogFile>$folder/fm.log</LogFile>#" \
        -e 's#<LogMode>0#<LogMode>2#' -e 's#<CoreDumpLimit>10G#<CoreDumpLimit>0#' \
        -e 's#<SslSecurityEnable>1#<SslSecurityEnable>0#' -e "s#/var/lib/opa-fm/pm#$folder/pm#" \
        -e 's#<SubnetSize>9216#<SubnetSize>1280#' -e 's#<SweepInterval>10<#<SweepInterval>2<#' \
        -e 's#<ImageUpdateInterval>5<#<ImageUpdateInterval>1<#' /etc/opa-fm/opafm.xml >"$folder/opafm.xml"
    # shellcheck disable=SC2016
    madlab exec --on "$1" -- sh -c 'echo $$ >"$0/pid"; exec /usr/lib/opa-fm/runtime/sm -e sm_0 -X "$0/opafm.xml"' \
        "$folder" >"$folder/out" 2>&1 &
}

# swept NODE SWITCHES HOSTS: starts it, and waits for a sweep that leaves every port Active.
swept() {
    fm_on "$1"
    await "DISCOVERY CYCLE END\. $2 SWs, $3 HFIs" cat "$1/fm.log"
    count 0 ' (Init|Armed) ' madlab node show
}

# The manager's control sockets are in a directory that only root may write to.
no_complaints() {
    if grep -E 'WARN|ERROR' "$1/fm.log" | grep -v 'conf_server'; then fail "the fabric manager complains"; fi
}
