#!/bin/bash
# A wrong M_Key is refused, and so is one limited member of a partition by another.
. "$TESTS/outside/lib.sh"

printf 'm_key 0x1234\nm_key_protection_level 2\n' >keys.conf
echo 'Default=0x7fff : ALL=limited, SELF=full, 0x0002c90300100007=full;' >partitions.conf
subnet_up node0032 -F keys.conf -P partitions.conf
address() { field LID port-info --to "$1" --m-key 0x1234; }
limited=$(address node0002) full=$(address node0003)

expect 'node0002' smpquery -y 0x1234 nodedesc "$limited"
refuse 'failed' smpquery -t 50 -y 0x4321 nodedesc "$limited"
expect 'MkeyViolations:\.+[1-9]' smpquery -y 0x1234 portinfo "$limited"
await 'num:256' cat node0032.log

expect 'PortXmitPkts' perfquery "$full" 1
refuse 'failed' perfquery -t 50 "$limited" 1
expect 'PkeyViolations:\.+[1-9]' smpquery -y 0x1234 portinfo "$limited"
await 'num:257' cat node0032.log
