//! Subnet administration: class 0x03, version 0x80. Paths, services and multicast groups have
//! InfiniBand's records.

use super::{
    LinearForwardingTable, NodeDescription, NodeInfo, Notice, PortInfo, SmInfo, SwitchInfo, Trap,
};
use crate::attr::{Mtu, NodeType, ib};
use crate::wire::{Components, Description, Gid, Guid, Lid, PKey, attribute, record};

// These are the bits of opa-fm's `stl_sa_types.h`. Bit 2 of a PortInfoRecord is for options, and
// none is defined.
const PORT_INFO_COMPONENTS: Components =
    Components::Listed(&[(0, "EndPortLID"), (1, "PortNum"), (3, "CapabilityMask")]);
const SWITCH_INFO_COMPONENTS: Components = Components::Listed(&[
    (0, "LID"),
    (2, "LinearFDBCap"),
    (4, "MulticastFDBCap"),
    (5, "LinearFDBTop"),
    (7, "MulticastFDBTop"),
    (8, "CollectiveCap"),
    (9, "CollectiveTop"),
    (11, "IPAddrIPV6"),
    (12, "IPAddrIPV4"),
    (17, "PortStateChange"),
    (18, "LifeTimeValue"),
    (19, "PartitionEnforcementCap"),
    (20, "PortGroupCap"),
    (21, "PortGroupTop"),
    (22, "RoutingModeSupported"),
    (23, "RoutingModeEnabled"),
    (28, "EnhancedPort0"),
    (31, "CollectiveMask"),
    (32, "MulticastMask"),
    (40, "CapabilityMask"),
    (41, "CapabilityMaskCollectives"),
]);
const VF_INFO_COMPONENTS: Components = Components::Listed(&[
    (0, "VFIndex"),
    (1, "P_Key"),
    (3, "VFName"),
    (4, "ServiceID"),
    (5, "MGID"),
    (7, "BaseSL"),
]);
const DEVICE_TREE_COMPONENTS: Components = Components::Listed(&[
    (0, "LID"),
    (1, "NumPorts"),
    (2, "NodeType"),
    (4, "ActivePortMask"),
    (6, "GUID"),
    (7, "SystemImageGUID"),
    (8, "NodeString"),
]);
const INFORM_INFO_COMPONENTS: Components = Components::Listed(&[
    (0, "SubscriberLID"),
    (1, "Enum"),
    (3, "GID"),
    (4, "LIDRangeBegin"),
    (5, "LIDRangeEnd"),
    (6, "IsGeneric"),
    (7, "Subscribe"),
    (8, "Type"),
    (10, "TrapNumber"),
    (11, "QPN"),
    (13, "RespTimeValue"),
    (15, "ProducerType"),
]);
const NO_COMPONENTS: Components = Components::Listed(&[]);

attribute! {
    Opa SUBNET_ADMIN;

    /// An end port, and its node.
    NodeRecord = 0x0011, 116 bytes {
        lid "LID": u32 @ 0,
        info "NodeInfo": NodeInfo @ 64,
        description "NodeDescription": NodeDescription @ 416,
    }

    /// A port. The history of its link's failures, which follows, is not decoded.
    PortInfoRecord = 0x0012, 378 bytes, PORT_INFO_COMPONENTS {
        end_port_lid "EndPortLID": u32 @ 0,
        port "PortNum": u8 @ 32,
        info "PortInfo": PortInfo @ 64,
    }

    /// A switch.
    SwitchInfoRecord = 0x0014, 92 bytes, SWITCH_INFO_COMPONENTS {
        lid "LID": u32 @ 0,
        info "SwitchInfo": SwitchInfo @ 64,
    }

    /// One block of a switch's forwarding table.
    LftRecord = 0x0015, 72 bytes {
        lid "LID": u32 @ 0,
        block "BlockNum": u32 @ 46 + 18,
        table "LinearForwardingTable": LinearForwardingTable @ 64,
    }

    /// A subnet manager.
    SmInfoRecord = 0x0018, 34 bytes {
        lid "LID": u32 @ 0,
        info "SMInfo": SmInfo @ 64,
    }

    /// One direction of a link.
    LinkRecord = 0x0020, 12 bytes {
        from_lid "FromLID": u32 @ 0,
        from_port "FromPort": u8 @ 32,
        to_port "ToPort": u8 @ 40,
        to_lid "ToLID": u32 @ 64,
    }

    /// How many nodes and links the subnet has. There is one such record, and only a Get gives it.
    /// An ISL joins two switches, and an internal link two nodes of one system. A degraded link
    /// runs below the best rate that both ends have enabled, and an omitted one was left in Init.
    FabricInfoRecord = 0x008d, 408 bytes, NO_COMPONENTS {
        hfis "NumHFIs": u32 @ 0,
        switches "NumSwitches": u32 @ 32,
        internal_hfi_links "NumInternalHFILinks": u32 @ 64,
        external_hfi_links "NumExternalHFILinks": u32 @ 96,
        internal_isls "NumInternalISLs": u32 @ 128,
        external_isls "NumExternalISLs": u32 @ 160,
        degraded_hfi_links "NumDegradedHFILinks": u32 @ 192,
        degraded_isls "NumDegradedISLs": u32 @ 224,
        omitted_hfi_links "NumOmittedHFILinks": u32 @ 256,
        omitted_isls "NumOmittedISLs": u32 @ 288,
    }

    /// One node on a path. GetTraceTable asks for them with a PathRecord. On the wire each ID is
    /// XORed with 0x55555555, and NodeID is little-endian. `SaClient` undoes both.
    TraceRecord = 0x0039, 40 bytes, NO_COMPONENTS {
        id_generation "IDGeneration": u16 as Hex @ 0,
        node_type "NodeType": NodeType @ 24,
        entry_port "EntryPort": u8 @ 32,
        exit_port "ExitPort": u8 @ 40,
        node_id "NodeID": Guid @ 64,
        chassis_id "ChassisID": Guid @ 128,
        entry_port_id "EntryPortID": Guid @ 192,
        exit_port_id "ExitPortID": Guid @ 256,
    }

    /// A virtual fabric. ServiceID and MGID are those of the request, which it is the one for.
    VfInfoRecord = 0x0089, 128 bytes, VF_INFO_COMPONENTS {
        index "VFIndex": u16 @ 0,
        pkey "P_Key": PKey @ 16,
        name "VFName": Description @ 64,
        service_id "ServiceID": u64 as Hex @ 576,
        mgid "MGID": Gid @ 640,
        select_flags "SelectFlags": u8 as Hex @ 768 + 2,
        base_sl "BaseSL": u8 @ 771 + 5,
        mtu_specified "MTUSpecified": bool @ 776,
        mtu "MTU": Mtu @ 778 + 6,
        rate_specified "RateSpecified": bool @ 784,
        rate "Rate": u8 as PATH_RATE @ 786 + 6,
        life_time_specified "PktLifeSpecified": bool @ 792,
        life_time_increment "PktLifeTimeInc": u8 @ 797 + 3,
        option_flags "OptionFlags": u8 as Hex @ 800,
        bandwidth_percent "BandwidthPercent": u8 @ 808,
        priority "Priority": bool @ 823,
        routing_sls "RoutingSLs": u8 @ 824,
        preemption_rank "PreemptionRank": u8 @ 833 + 7,
        hoq_life "HOQLife": u8 @ 843 + 5,
        response_sl_specified "ResponseSLSpecified": bool @ 848,
        response_sl "ResponseSL": u8 @ 851 + 5,
        multicast_sl_specified "MulticastSLSpecified": bool @ 856,
        multicast_sl "MulticastSL": u8 @ 859 + 5,
    }

    /// A node that the manager keeps out of the subnet, and the trusted port that it is cabled to.
    QuarantinedNodeRecord = 0x0090, 216 bytes, NO_COMPONENTS {
        trusted_lid "TrustedLID": u32 @ 0,
        trusted_port "TrustedPortNum": u8 @ 32,
        trusted_node_guid "TrustedNodeGUID": Guid @ 64,
        trusted_neighbor_node_guid "TrustedNeighborNodeGUID": Guid @ 128,
        description "NodeDescription": NodeDescription @ 192,
        info "NodeInfo": NodeInfo @ 704,
        reasons "QuarantineReasons": u32 as Hex @ 1056,
        expected_description "ExpectedNodeString": Description @ 1088,
        expected_node_guid "ExpectedNodeGUID": Guid @ 1600,
        expected_port_guid "ExpectedPortGUID": Guid @ 1664,
    }

    /// A port's membership of a device group.
    DeviceGroupMemberRecord = 0x009b, 144 bytes {
        lid "LID": u32 @ 0,
        port "PortNum": u8 @ 32,
        group "DeviceGroupName": Description @ 64,
        guid "GUID": Guid @ 576,
        description "NodeDescription": NodeDescription @ 640,
    }

    /// A device group.
    DeviceGroupNameRecord = 0x009c, 64 bytes {
        name "DeviceGroupName": Description @ 0,
    }

    /// A node and its active ports. Port 0 is the lowest bit of a mask's last word.
    DeviceTreeMemberRecord = 0x009d, 216 bytes, DEVICE_TREE_COMPONENTS {
        lid "LID": u32 @ 0,
        num_ports "NumPorts": u8 @ 32,
        node_type "NodeType": NodeType @ 40,
        active_ports "ActivePortMask": [u64; 4] as Hex @ 64,
        link_mode_ports "PortLinkModeMask": [u64; 4] as Hex @ 576,
        guid "GUID": Guid @ 832,
        system_image_guid "SystemImageGUID": Guid @ 896,
        description "NodeDescription": NodeDescription @ 960,
    }

    /// The cost of the cheapest route from a switch to each of up to 64 others. On the wire the
    /// entries are little-endian, which `SaClient` undoes.
    SwitchCostRecord = 0x00a3, 516 bytes {
        slid "SLID": u32 @ 0,
        costs "Costs": [SwitchCost; 64] @ 32,
    }

    /// Which events a port wants Reports of, as in [`ib::InformInfo`].
    InformInfo = 0x0003, 40 bytes {
        gid "GID": Gid @ 0,
        lid_range_begin "LIDRangeBegin": u32 @ 128,
        lid_range_end "LIDRangeEnd": u32 @ 160,
        is_generic "IsGeneric": bool @ 199,
        subscribe "Subscribe": bool @ 207,
        kind "Type": u16 @ 208,
        trap_number "TrapNumber": u16 @ 240,
        qp "QPN": u32 @ 256 + 24,
        response_time "RespTimeValue": u8 @ 283 + 5,
        producer_type "ProducerType": u32 @ 296 + 24,
    }

    /// A subscription.
    InformInfoRecord = 0x00f3, 48 bytes, INFORM_INFO_COMPONENTS {
        subscriber_lid "SubscriberLID": u32 @ 0,
        number "Enum": u16 @ 32,
        info "InformInfo": InformInfo @ 64,
    }

    /// An event as a Report carries it.
    SaNotice = 0x0002, 96 bytes {
        notice "Notice": Notice @ 0,
    }
}

record! {
    /// An entry of a [`SwitchCostRecord`]. One that is not used has the DLID 0.
    SwitchCost, 8 bytes {
        dlid "DLID": u32 @ 0,
        cost "Cost": u16 @ 32,
    }
}

// The byte order that opa-fm and its tools use is wrong in these two records. They agree with each
// other, though, so that order is the protocol.

impl TraceRecord {
    const ID_MASK: u64 = 0x5555_5555;

    /// The record as it travels.
    #[must_use]
    pub fn to_wire(self) -> Self {
        let mut record = self.with_mask_toggled();
        *record.set_node_id(Guid(record.node_id().0.swap_bytes()))
    }

    /// The record that has travelled as this one.
    #[must_use]
    pub fn to_host(mut self) -> Self {
        self.set_node_id(Guid(self.node_id().0.swap_bytes())).with_mask_toggled()
    }

    fn with_mask_toggled(mut self) -> Self {
        let [node, chassis, entry, exit] =
            [self.node_id(), self.chassis_id(), self.entry_port_id(), self.exit_port_id()]
                .map(|id| Guid(id.0 ^ Self::ID_MASK));
        *self
            .set_node_id(node)
            .set_chassis_id(chassis)
            .set_entry_port_id(entry)
            .set_exit_port_id(exit)
    }
}

impl SwitchCostRecord {
    /// The record with its entries in the other byte order: as it travels, or back from that.
    #[must_use]
    pub fn with_entries_swapped(mut self) -> Self {
        let swapped = |mut entry: SwitchCost| {
            let (dlid, cost) = (entry.dlid().swap_bytes(), entry.cost().swap_bytes());
            *entry.set_dlid(dlid).set_cost(cost)
        };
        *self.set_costs(self.costs().map(swapped))
    }
}

impl InformInfo {
    /// A subscription to every generic trap of every port.
    pub fn every_trap() -> Self {
        ib::InformInfo::every_trap().into()
    }
}

impl From<ib::InformInfo> for InformInfo {
    fn from(info: ib::InformInfo) -> Self {
        let wide = |lid: Lid| if lid == Lid::PERMISSIVE { u32::MAX } else { lid.0.into() };
        *Self::default()
            .set_gid(info.gid())
            .set_lid_range_begin(wide(info.lid_range_begin()))
            .set_lid_range_end(wide(info.lid_range_end()))
            .set_is_generic(info.is_generic())
            .set_subscribe(info.subscribe())
            .set_kind(info.kind())
            .set_trap_number(info.trap_number())
            .set_qp(info.qp())
            .set_response_time(info.response_time())
            .set_producer_type(info.producer_type())
    }
}

/// A LID that does not fit 16 bits becomes the permissive one.
impl From<InformInfo> for ib::InformInfo {
    fn from(info: InformInfo) -> Self {
        let narrow = |lid: u32| lid.try_into().map_or(Lid::PERMISSIVE, Lid);
        *Self::default()
            .set_gid(info.gid())
            .set_lid_range_begin(narrow(info.lid_range_begin()))
            .set_lid_range_end(narrow(info.lid_range_end()))
            .set_is_generic(info.is_generic())
            .set_subscribe(info.subscribe())
            .set_kind(info.kind())
            .set_trap_number(info.trap_number())
            .set_qp(info.qp())
            .set_response_time(info.response_time())
            .set_producer_type(info.producer_type())
    }
}

impl SaNotice {
    /// The port or the group that one of the traps 64 to 67 is about.
    pub fn subject(&self) -> Option<Gid> {
        match self.notice().trap()? {
            Trap::GidInService(details)
            | Trap::GidOutOfService(details)
            | Trap::GroupCreated(details)
            | Trap::GroupDeleted(details) => Some(details.gid()),
            _ => None,
        }
    }
}
