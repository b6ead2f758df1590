//! The directories `counters` and `hw_counters`.

use std::io;
use std::path::Path;

use madlab_fabric::{Counter, PortId};
use madlab_mad::attr::ib::{PortCounters, PortCountersExtended};
use madlab_mad::wire::{Flavor, Record};
use madlab_umad::device::counter_files::{
    CounterFile, CounterSource, HFI1_ADAPTER_COUNTERS, HFI1_PORT_COUNTERS, PMA_COUNTERS,
};

use super::files::{self, Files, READ_ONLY};
use crate::engine::SubnetState;

/// For how many milliseconds Linux keeps the values of `hw_counters`.
const LIFESPAN: (&str, &str) = ("lifespan", "10");
const WORDS_IN_FLIT: u64 = 2;

/// mlx5 counts events of the transports here. MADs cause none, so these stay 0.
const MLX5_TRANSPORT: &str = "duplicate_request implied_nak_seq_err local_ack_timeout_err \
    out_of_buffer out_of_sequence packet_seq_err rnr_nak_retry_err req_cqe_error \
    req_cqe_flush_error req_remote_access_errors req_remote_invalid_request resp_cqe_error \
    resp_cqe_flush_error resp_local_length_error resp_remote_access_errors roce_adp_retrans \
    roce_adp_retrans_to roce_slow_restart roce_slow_restart_cnps roce_slow_restart_trans \
    rx_atomic_requests rx_dct_connect rx_icrc_encapsulated rx_read_requests rx_write_requests";
/// The same for a port of hfi1, with the faults of its send engine.
const HFI1_TRANSPORT: &str = "TxUnVLErr TxInvalLen TxMMLenErr TxUnderrun TxFlowStall TxDropped \
    TxHdrErr UnknownFrame LoopPkts RcResend RnrNak OtherNak RcTimeOut PktDrop DmaWait RcSeqNak \
    RcDupRew RdmaSeq Unaligned SeqNak RcCrWait RcAcks RcQacks RcDelayComp";
/// What only an hfi1's own chip and driver could cause.
const HFI1_FAULTS: &str = "RxLenErr RxShrErr RxICrcErr RxEbpCnt DcDroppedPkt DcTotCrc DcCrcLn0 \
    DcCrcLn1 DcCrcLn2 DcCrcLn3 DcMultLn DcTxReplay DcReinitPeer DRIVER_KernIntr DRIVER_ErrorIntr \
    DRIVER_Tx_Errs DRIVER_Rcv_Errs DRIVER_HW_Errs DRIVER_NoPIOBufs DRIVER_CtxtsOpen \
    DRIVER_RcvLen_Errs DRIVER_EgrBufFull DRIVER_EgrHdrFull";

/// The number that a file of a port shows now.
pub fn read(subnet: &mut SubnetState, port: PortId, source: CounterSource) -> Option<u64> {
    let mut pma = subnet.firmware_of(port);
    match source {
        CounterSource::Narrow(name) => pma.read_field(PortCounters::LAYOUT, name),
        CounterSource::Extended(name) => pma.read_field(PortCountersExtended::LAYOUT, name),
        CounterSource::Whole(name) => Some(pma.read_counter(Counter::named(name)?)),
        CounterSource::Flits(name) => {
            Some(pma.read_counter(Counter::named(name)?).saturating_mul(WORDS_IN_FLIT))
        }
    }
}

/// A stand-in is never written again, since `exec` asks the lab whenever one is read.
fn create_stand_ins(
    subnet: &mut SubnetState,
    port: PortId,
    directory: &Path,
    stand_ins: &[CounterFile],
) -> io::Result<()> {
    stand_ins.iter().try_for_each(|&(name, source)| {
        let value = read(subnet, port, source).unwrap_or_default();
        // With hard links, `cmp` and `diff` would take two counters for one file.
        files::create_line(&directory.join(name), &value.to_string(), READ_ONLY)
    })
}

fn create_zeros(files: &mut Files, directory: &Path, names: &'static str) -> io::Result<()> {
    files.add_all(directory, names.split_whitespace().map(|name| (name, "0")).chain([LIFESPAN]))
}

pub fn create_for_port(
    files: &mut Files,
    subnet: &mut SubnetState,
    port: PortId,
    directory: &Path,
) -> io::Result<()> {
    create_stand_ins(subnet, port, &directory.join("counters"), PMA_COUNTERS)?;
    let hardware = directory.join("hw_counters");
    if subnet.fabric.flavor() != Flavor::Opa {
        return create_zeros(files, &hardware, MLX5_TRANSPORT);
    }
    create_stand_ins(subnet, port, &hardware, HFI1_PORT_COUNTERS)?;
    create_zeros(files, &hardware, HFI1_TRANSPORT)
}

/// hfi1 also has counters of the whole adapter, which are those of its one port.
pub fn create_for_hfi1(
    files: &mut Files,
    subnet: &mut SubnetState,
    port: PortId,
    adapter: &Path,
) -> io::Result<()> {
    let directory = adapter.join("hw_counters");
    create_stand_ins(subnet, port, &directory, HFI1_ADAPTER_COUNTERS)?;
    create_zeros(files, &directory, HFI1_FAULTS)
}

#[cfg(test)]
mod tests {
    use madlab_fabric::{Fabric, Topology};
    use madlab_umad::device::counter_files::find;

    use super::*;

    /// What a file shows once a counter has been set.
    fn shown(file: &str, counter: Counter, value: u64) -> Option<u64> {
        let mut subnet = SubnetState::new(Fabric::new(Topology::generate("star:1").unwrap()));
        let port = subnet.fabric.origin();
        subnet.fabric[port].counters.set(counter, value);
        read(&mut subnet, port, find(file.as_bytes())?.1)
    }

    #[test]
    fn every_file_has_a_counter() {
        for (file, _) in [PMA_COUNTERS, HFI1_PORT_COUNTERS, HFI1_ADAPTER_COUNTERS].concat() {
            assert_eq!(shown(file, Counter::QP1Dropped, 1), Some(0), "{file}");
        }
    }

    #[test]
    fn an_error_counter_stops_where_its_field_of_port_counters_does() {
        assert_eq!(shown("link_downed", Counter::LinkDownedCounter, 1000), Some(255));
    }

    #[test]
    fn data_is_counted_in_64_bits() {
        assert_eq!(shown("port_rcv_data", Counter::PortRcvData, 1 << 40), Some(1 << 40));
    }

    #[test]
    fn hfi1_shows_a_flit_as_two_words() {
        assert_eq!(shown("RxWords", Counter::PortRcvData, 21), Some(42));
    }
}
