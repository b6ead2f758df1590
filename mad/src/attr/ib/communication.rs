//! Communication management: class 0x07, version 2, which Omni-Path uses unchanged.
//!
//! Every message has the method Send. Timeouts and delays are powers of two of 4.096 µs.

use crate::attr::Mtu;
use crate::wire::{Gid, Guid, Kind, Lid, PKey, attribute};

impl Kind {
    const TRANSPORT: Self = Self::Named(&[(0, "RC"), (1, "UC"), (2, "RD"), (3, "Extended")]);
    const ACKNOWLEDGED: Self = Self::Named(&[(0, "REQ"), (1, "REP"), (2, "LAP")]);
    const REJECTED: Self = Self::Named(&[(0, "REQ"), (1, "REP"), (2, "Other")]);
    const FAILOVER: Self = Self::Named(&[(0, "Accepted"), (1, "Unsupported"), (2, "Rejected")]);

    const REJECT_REASON: Self = Self::Named(&[
        (1, "NoQP"),
        (2, "NoEEC"),
        (3, "NoResources"),
        (4, "Timeout"),
        (5, "Unsupported"),
        (6, "InvalidCommID"),
        (7, "InvalidCommInstance"),
        (8, "InvalidServiceID"),
        (9, "InvalidTransportType"),
        (10, "StaleConnection"),
        (11, "NoRDC"),
        (12, "InvalidGID"),
        (13, "InvalidLID"),
        (14, "InvalidSL"),
        (15, "InvalidTrafficClass"),
        (16, "InvalidHopLimit"),
        (17, "InvalidPacketRate"),
        (18, "InvalidAlternateGID"),
        (19, "InvalidAlternateLID"),
        (20, "InvalidAlternateSL"),
        (21, "InvalidAlternateTrafficClass"),
        (22, "InvalidAlternateHopLimit"),
        (23, "InvalidAlternatePacketRate"),
        (24, "PortAndCMRedirect"),
        (25, "PortRedirect"),
        (26, "InvalidMTU"),
        (27, "InsufficientResponderResources"),
        (28, "Consumer"),
        (29, "InvalidRNRRetryCount"),
        (30, "DuplicateLocalCommID"),
        (31, "InvalidClassVersion"),
        (32, "InvalidFlowLabel"),
        (33, "InvalidAlternateFlowLabel"),
        (35, "UnsupportedVendorOption"),
    ]);

    const ALTERNATE_PATH_STATUS: Self = Self::Named(&[
        (0, "Loaded"),
        (1, "InvalidCommID"),
        (2, "Unsupported"),
        (3, "Rejected"),
        (4, "Redirect"),
        (5, "IsCurrent"),
        (6, "InvalidQPN"),
        (7, "InvalidLID"),
        (8, "InvalidGID"),
        (9, "InvalidFlowLabel"),
        (10, "InvalidTrafficClass"),
        (11, "InvalidHopLimit"),
        (12, "InvalidPacketRate"),
        (13, "InvalidSL"),
    ]);

    const SERVICE_STATUS: Self = Self::Named(&[
        (0, "Valid"),
        (1, "Unsupported"),
        (2, "Rejected"),
        (3, "NoQP"),
        (4, "Redirect"),
        (5, "UnsupportedVersion"),
    ]);
}

attribute! {
    Ib COMMUNICATION;

    /// REQ: asks for a connection to a service, along a primary path and perhaps an alternate one.
    ConnectRequest = 0x0010, 232 bytes {
        local_comm_id "LocalCommID": u32 as Hex @ 0,
        vendor_id "VendorID": u32 as Hex @ 40 + 24,
        service_id "ServiceID": u64 as Hex @ 64,
        local_ca_guid "LocalCAGUID": Guid @ 128,
        local_q_key "LocalQ_Key": u32 as Hex @ 224,
        local_qpn "LocalQPN": u32 @ 256 + 24,
        responder_resources "ResponderResources": u8 @ 280,
        local_eecn "LocalEECN": u32 @ 288 + 24,
        initiator_depth "InitiatorDepth": u8 @ 312,
        remote_eecn "RemoteEECN": u32 @ 320 + 24,
        remote_response_timeout "RemoteCMResponseTimeout": u8 @ 344 + 5,
        transport "TransportServiceType": u8 as TRANSPORT @ 349 + 2,
        flow_control "EndToEndFlowControl": bool @ 351,
        starting_psn "StartingPSN": u32 @ 352 + 24,
        local_response_timeout "LocalCMResponseTimeout": u8 @ 376 + 5,
        retry_count "RetryCount": u8 @ 381 + 3,
        pkey "PartitionKey": PKey @ 384,
        mtu "PathPacketPayloadMTU": Mtu @ 400 + 4,
        rdc_exists "RDCExists": bool @ 404,
        rnr_retry_count "RNRRetryCount": u8 @ 405 + 3,
        max_cm_retries "MaxCMRetries": u8 @ 408 + 4,
        srq "SRQ": bool @ 412,
        extended_transport "ExtendedTransportType": u8 @ 413 + 3,
        primary_local_lid "PrimaryLocalPortLID": Lid @ 416,
        primary_remote_lid "PrimaryRemotePortLID": Lid @ 432,
        primary_local_gid "PrimaryLocalPortGID": Gid @ 448,
        primary_remote_gid "PrimaryRemotePortGID": Gid @ 576,
        primary_flow_label "PrimaryFlowLabel": u32 @ 704 + 20,
        primary_rate "PrimaryPacketRate": u8 as PATH_RATE @ 730 + 6,
        primary_traffic_class "PrimaryTrafficClass": u8 @ 736,
        primary_hop_limit "PrimaryHopLimit": u8 @ 744,
        primary_sl "PrimarySL": u8 @ 752 + 4,
        primary_subnet_local "PrimarySubnetLocal": bool @ 756,
        primary_ack_timeout "PrimaryLocalACKTimeout": u8 @ 760 + 5,
        alternate_local_lid "AlternateLocalPortLID": Lid @ 768,
        alternate_remote_lid "AlternateRemotePortLID": Lid @ 784,
        alternate_local_gid "AlternateLocalPortGID": Gid @ 800,
        alternate_remote_gid "AlternateRemotePortGID": Gid @ 928,
        alternate_flow_label "AlternateFlowLabel": u32 @ 1056 + 20,
        alternate_rate "AlternatePacketRate": u8 as PATH_RATE @ 1082 + 6,
        alternate_traffic_class "AlternateTrafficClass": u8 @ 1088,
        alternate_hop_limit "AlternateHopLimit": u8 @ 1096,
        alternate_sl "AlternateSL": u8 @ 1104 + 4,
        alternate_subnet_local "AlternateSubnetLocal": bool @ 1108,
        alternate_ack_timeout "AlternateLocalACKTimeout": u8 @ 1112 + 5,
        sap_supported "SAPSupported": bool @ 1117,
        private_data "PrivateData": [u8; 92] as Hex @ 1120,
    }

    /// MRA: a message has arrived, and its answer will take up to ServiceTimeout.
    MsgRcptAck = 0x0011, 232 bytes {
        local_comm_id "LocalCommID": u32 as Hex @ 0,
        remote_comm_id "RemoteCommID": u32 as Hex @ 32,
        message "MessageMRAed": u8 as ACKNOWLEDGED @ 64 + 2,
        service_timeout "ServiceTimeout": u8 @ 72 + 5,
        private_data "PrivateData": [u8; 222] as Hex @ 80,
    }

    /// REJ: refuses a connection, or gives up on one that is being set up.
    ConnectReject = 0x0012, 232 bytes {
        local_comm_id "LocalCommID": u32 as Hex @ 0,
        remote_comm_id "RemoteCommID": u32 as Hex @ 32,
        message "MessageREJected": u8 as REJECTED @ 64 + 2,
        info_length "RejectInfoLength": u8 @ 72 + 7,
        reason "Reason": u16 as REJECT_REASON @ 80,
        info "AdditionalRejectInformation": [u8; 72] as Hex @ 96,
        private_data "PrivateData": [u8; 148] as Hex @ 672,
    }

    /// REP: accepts a connection.
    ConnectReply = 0x0013, 232 bytes {
        local_comm_id "LocalCommID": u32 as Hex @ 0,
        remote_comm_id "RemoteCommID": u32 as Hex @ 32,
        local_q_key "LocalQ_Key": u32 as Hex @ 64,
        local_qpn "LocalQPN": u32 @ 96 + 24,
        vendor_id_high "VendorIDHigh": u8 as Hex @ 120,
        local_eecn "LocalEECN": u32 @ 128 + 24,
        vendor_id_middle "VendorIDMiddle": u8 as Hex @ 152,
        starting_psn "StartingPSN": u32 @ 160 + 24,
        vendor_id_low "VendorIDLow": u8 as Hex @ 184,
        responder_resources "ResponderResources": u8 @ 192,
        initiator_depth "InitiatorDepth": u8 @ 200,
        target_ack_delay "TargetACKDelay": u8 @ 208 + 5,
        failover "FailoverAccepted": u8 as FAILOVER @ 213 + 2,
        flow_control "EndToEndFlowControl": bool @ 215,
        rnr_retry_count "RNRRetryCount": u8 @ 216 + 3,
        srq "SRQ": bool @ 219,
        local_ca_guid "LocalCAGUID": Guid @ 224,
        private_data "PrivateData": [u8; 196] as Hex @ 288,
    }

    /// RTU: the connection is established.
    ReadyToUse = 0x0014, 232 bytes {
        local_comm_id "LocalCommID": u32 as Hex @ 0,
        remote_comm_id "RemoteCommID": u32 as Hex @ 32,
        private_data "PrivateData": [u8; 224] as Hex @ 64,
    }

    /// DREQ: ends a connection.
    DisconnectRequest = 0x0015, 232 bytes {
        local_comm_id "LocalCommID": u32 as Hex @ 0,
        remote_comm_id "RemoteCommID": u32 as Hex @ 32,
        remote_qpn "RemoteQPN": u32 @ 64 + 24,
        private_data "PrivateData": [u8; 220] as Hex @ 96,
    }

    /// DREP: answers a DREQ.
    DisconnectReply = 0x0016, 232 bytes {
        local_comm_id "LocalCommID": u32 as Hex @ 0,
        remote_comm_id "RemoteCommID": u32 as Hex @ 32,
        private_data "PrivateData": [u8; 224] as Hex @ 64,
    }

    /// SIDR_REQ: asks which QP has a service of unreliable datagrams.
    ServiceIdResReq = 0x0017, 232 bytes {
        request_id "RequestID": u32 as Hex @ 0,
        pkey "PartitionKey": PKey @ 32,
        service_id "ServiceID": u64 as Hex @ 64,
        private_data "PrivateData": [u8; 216] as Hex @ 128,
    }

    /// SIDR_REP: answers a SIDR_REQ.
    ServiceIdResReqResp = 0x0018, 232 bytes {
        request_id "RequestID": u32 as Hex @ 0,
        status "Status": u8 as SERVICE_STATUS @ 32,
        info_length "AdditionalInformationLength": u8 @ 40,
        vendor_id_high "VendorIDHigh": u16 as Hex @ 48,
        qpn "QPN": u32 @ 64 + 24,
        vendor_id_low "VendorIDLow": u8 as Hex @ 88,
        service_id "ServiceID": u64 as Hex @ 96,
        q_key "Q_Key": u32 as Hex @ 160,
        info "AdditionalInformation": [u8; 72] as Hex @ 192,
        private_data "PrivateData": [u8; 136] as Hex @ 768,
    }

    /// LAP: gives a connection a new alternate path.
    LoadAlternatePath = 0x0019, 232 bytes {
        local_comm_id "LocalCommID": u32 as Hex @ 0,
        remote_comm_id "RemoteCommID": u32 as Hex @ 32,
        remote_qpn "RemoteQPN": u32 @ 96 + 24,
        remote_response_timeout "RemoteCMResponseTimeout": u8 @ 120 + 5,
        local_lid "AlternateLocalPortLID": Lid @ 160,
        remote_lid "AlternateRemotePortLID": Lid @ 176,
        local_gid "AlternateLocalPortGID": Gid @ 192,
        remote_gid "AlternateRemotePortGID": Gid @ 320,
        flow_label "AlternateFlowLabel": u32 @ 448 + 20,
        traffic_class "AlternateTrafficClass": u8 @ 472,
        hop_limit "AlternateHopLimit": u8 @ 480,
        rate "AlternatePacketRate": u8 as PATH_RATE @ 490 + 6,
        sl "AlternateSL": u8 @ 496 + 4,
        subnet_local "AlternateSubnetLocal": bool @ 500,
        ack_timeout "AlternateLocalACKTimeout": u8 @ 504 + 5,
        private_data "PrivateData": [u8; 168] as Hex @ 512,
    }

    /// APR: answers a LAP.
    AlternatePathResponse = 0x001a, 232 bytes {
        local_comm_id "LocalCommID": u32 as Hex @ 0,
        remote_comm_id "RemoteCommID": u32 as Hex @ 32,
        info_length "AdditionalInformationLength": u8 @ 64,
        status "APStatus": u8 as ALTERNATE_PATH_STATUS @ 72,
        info "AdditionalInformation": [u8; 72] as Hex @ 96,
        private_data "PrivateData": [u8; 148] as Hex @ 672,
    }

    /// SAP: suggests a port for an alternate path. Only its ids are named here.
    SuggestAlternatePath = 0x001b, 232 bytes {
        local_comm_id "LocalCommID": u32 as Hex @ 0,
        remote_comm_id "RemoteCommID": u32 as Hex @ 32,
        data "Data": [u8; 224] as Hex @ 64,
    }

    /// SPR: answers a SAP. Only its ids are named here.
    SuggestPathResponse = 0x001c, 232 bytes {
        local_comm_id "LocalCommID": u32 as Hex @ 0,
        remote_comm_id "RemoteCommID": u32 as Hex @ 32,
        data "Data": [u8; 224] as Hex @ 64,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::wire::Record;

    #[test]
    fn every_message_ends_with_its_mad() {
        for layout in SCHEMAS.iter().map(|schema| schema.layout) {
            let last = layout.fields.last().unwrap();
            assert_eq!(last.offset + last.bits, (256 - 24) * 8, "{}", layout.name);
        }
    }

    // Wireshark cannot vouch for the fields below. Their places are those of Linux's
    // `ibta_vol1_c12.h`.

    #[test]
    fn a_req_has_a_paths_flow_label_and_rate_at_the_two_ends_of_one_word() {
        let mut req = ConnectRequest::default();
        req.set_primary_flow_label(0xabcde).set_primary_rate(0x3f);
        req.set_alternate_flow_label(0x12345).set_alternate_rate(16);
        assert_eq!(req.as_bytes()[88..92], [0xab, 0xcd, 0xe0, 0x3f]);
        assert_eq!(req.as_bytes()[132..136], [0x12, 0x34, 0x50, 16]);
    }

    #[test]
    fn an_mra_has_its_codes_in_the_high_bits_of_bytes_8_and_9() {
        let ack = *MsgRcptAck::default().set_message(2).set_service_timeout(17);
        assert_eq!(ack.as_bytes()[8..10], [2 << 6, 17 << 3]);
    }

    #[test]
    fn a_lap_packs_its_path_otherwise_than_a_req() {
        let mut lap = LoadAlternatePath::default();
        lap.set_flow_label(0xabcde).set_traffic_class(1).set_hop_limit(2).set_rate(3).set_sl(4);
        lap.set_subnet_local(true).set_ack_timeout(5);
        assert_eq!(lap.as_bytes()[56..64], [0xab, 0xcd, 0xe0, 1, 2, 3, 0x48, 5 << 3]);
    }

    #[test]
    fn a_sidr_reply_has_a_service_id_that_is_not_aligned() {
        let reply = *ServiceIdResReqResp::default().set_qpn(1).set_service_id(2).set_q_key(3);
        assert_eq!(reply.as_bytes()[8..24], [0, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0, 2, 0, 0, 0, 3]);
    }
}
