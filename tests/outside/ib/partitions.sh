#!/bin/bash
# madlab route finds a path where OpenSM does, in the same partition and on that partition's SL.
. "$TESTS/outside/lib.sh"

guid() {
    field PortGUID node-info --dr 0 --on "$1"
}

cat >partitions.conf <<END
Default=0x7fff : ALL=limited, SELF=full ;
storage=0x0005, sl=3 : $(guid node0001)=full, $(guid node0020)=limited, $(guid node0021)=limited ;
END
subnet_up node0032 -Q -P partitions.conf

count 4 'P_Key 0x8005  SL 3  VL 3' madlab route node0001 node0020
count 4 'P_Key 0x0005  SL 3  VL 3' madlab route node0020 node0001
count 4 'P_Key 0x7fff  SL 0  VL 0' madlab route node0001 node0032
refuse 'bad_pkey.*partition in common' madlab route node0001 node0002
refuse 'bad_pkey.*full member' madlab route node0020 node0021
refuse 'does not admit the P_Key 0x7fff' madlab route node0001 node0020 --pkey 0xffff
