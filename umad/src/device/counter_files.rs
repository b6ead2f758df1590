//! The files of sysfs that show a counter which the lab keeps.

use CounterSource::{Extended, Flits, Narrow, Whole};

/// Where a file's number comes from. Each holds the counter's name in the specification.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CounterSource {
    /// The field of PortCounters, which stops at its largest value.
    Narrow(&'static str),
    /// The field of PortCountersExtended.
    Extended(&'static str),
    /// The hardware's counter of 64 bits.
    Whole(&'static str),
    /// The same for a counter of flits, which the file shows in words of 4 bytes.
    Flits(&'static str),
}

/// A file's name, and what it shows.
pub type CounterFile = (&'static str, CounterSource);

/// `ports/N/counters`, as Linux makes it for a PMA that has PortCountersExtended.
pub const PMA_COUNTERS: &[CounterFile] = &[
    ("symbol_error", Narrow("SymbolErrorCounter")),
    ("link_error_recovery", Narrow("LinkErrorRecoveryCounter")),
    ("link_downed", Narrow("LinkDownedCounter")),
    ("port_rcv_errors", Narrow("PortRcvErrors")),
    ("port_rcv_remote_physical_errors", Narrow("PortRcvRemotePhysicalErrors")),
    ("port_rcv_switch_relay_errors", Narrow("PortRcvSwitchRelayErrors")),
    ("port_xmit_discards", Narrow("PortXmitDiscards")),
    ("port_xmit_constraint_errors", Narrow("PortXmitConstraintErrors")),
    ("port_rcv_constraint_errors", Narrow("PortRcvConstraintErrors")),
    ("local_link_integrity_errors", Narrow("LocalLinkIntegrityErrors")),
    ("excessive_buffer_overrun_errors", Narrow("ExcessiveBufferOverrunErrors")),
    ("VL15_dropped", Narrow("VL15Dropped")),
    ("port_xmit_wait", Narrow("PortXmitWait")),
    ("port_xmit_data", Extended("PortXmitData")),
    ("port_rcv_data", Extended("PortRcvData")),
    ("port_xmit_packets", Extended("PortXmitPkts")),
    ("port_rcv_packets", Extended("PortRcvPkts")),
    ("unicast_xmit_packets", Extended("PortUnicastXmitPkts")),
    ("unicast_rcv_packets", Extended("PortUnicastRcvPkts")),
    ("multicast_xmit_packets", Extended("PortMulticastXmitPkts")),
    ("multicast_rcv_packets", Extended("PortMulticastRcvPkts")),
];

/// hfi1's `ports/N/hw_counters`. The driver ends a name with `,32` if it counts in 32 bits.
pub const HFI1_PORT_COUNTERS: &[CounterFile] = &[
    ("TxPkt", Whole("PortXmitPkts")),
    ("TxWords", Flits("PortXmitData")),
    ("TxWait", Whole("PortXmitWait")),
    ("RxPkt", Whole("PortRcvPkts")),
    ("RxWords", Flits("PortRcvData")),
    ("SwLinkDown,32", Whole("LinkDownedCounter")),
    ("XmitDscd,32", Whole("PortXmitDiscards")),
    ("XmitCstrErr", Whole("PortXmitConstraintErrors")),
    ("RcvCstrErr", Whole("PortRcvConstraintErrors")),
];

/// hfi1's `hw_counters` of the whole adapter, from which its PMA takes these counters.
pub const HFI1_ADAPTER_COUNTERS: &[CounterFile] = &[
    ("DcXmitFlits", Whole("PortXmitData")),
    ("DcRcvFlits", Whole("PortRcvData")),
    ("DcXmitPkts", Whole("PortXmitPkts")),
    ("DcRcvPkts", Whole("PortRcvPkts")),
    ("DcMcXmitPkts", Whole("PortMulticastXmitPkts")),
    ("DcMcRcvPkts", Whole("PortMulticastRcvPkts")),
    ("DcRcvFcn", Whole("PortRcvFECN")),
    ("DcRcvBcn", Whole("PortRcvBECN")),
    ("DcRcvBbl", Whole("PortRcvBubble")),
    ("DcRecvErr", Whole("PortRcvErrors")),
    ("DcRmtPhyErr", Whole("PortRcvRemotePhysicalErrors")),
    ("DcFmCfgErr", Whole("FMConfigErrors")),
    ("DcUnctblErr", Whole("UncorrectableErrors")),
    ("DcRxReplay", Whole("LocalLinkIntegrityErrors")),
    ("DcLinkSeqCrc", Whole("LinkErrorRecoveryCounter")),
    ("RcvOverflow", Whole("ExcessiveBufferOverrunErrors")),
];

/// The file of this name. No two directories have the same one.
pub fn find(name: &[u8]) -> Option<CounterFile> {
    let all = [PMA_COUNTERS, HFI1_PORT_COUNTERS, HFI1_ADAPTER_COUNTERS].into_iter().flatten();
    all.copied().find(|(own, _)| own.as_bytes() == name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_enough_to_find_each_file() {
        for file in [PMA_COUNTERS, HFI1_PORT_COUNTERS, HFI1_ADAPTER_COUNTERS].concat() {
            assert_eq!(find(file.0.as_bytes()), Some(file));
        }
    }
}
