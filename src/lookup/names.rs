//! The names of attributes, those that madlab has no layout for included.
//!
//! The ids are those of rdma-core's `umad_*.h` and `mad.h`, OpenSM's `ib_types.h`, and opa-fm's
//! `stl_sa_types.h` and `stl_pa_types.h`.

use madlab_mad::attr::{carried_by, named};
use madlab_mad::wire::{Flavor, Header, MgmtClass};

type Names = &'static [(u16, &'static str)];

/// The vendor class of Omni-Path's performance administrator, which has class version 0x80.
const PERFORMANCE_ADMIN: MgmtClass = MgmtClass(0x32);
const PERFORMANCE_ADMIN_VERSION: u8 = 0x80;

const IN_EVERY_CLASS: Names = &[(0x01, "ClassPortInfo"), (0x02, "Notice"), (0x03, "InformInfo")];

const SUBNET: Names = &[
    (0x1a, "RandomForwardingTable"),
    (0x1c, "LinkSpeedWidthPairsTable"),
    (0x1d, "VendorSpecificMadsTable"),
    (0x1e, "HierarchyInfo"),
    (0x30, "VendorDiag"),
    (0x32, "CableInfo"),
    (0x33, "PortInfoExtended"),
];

const SUBNET_ADMIN: Names = &[
    (0x13, "SlToVlMappingTableRecord"),
    (0x16, "RandomForwardingTableRecord"),
    (0x17, "MftRecord"),
    (0x19, "LinkSpeedWidthPairsTableRecord"),
    (0x30, "GuidInfoRecord"),
    (0x31, "ServiceRecord"),
    (0x33, "PKeyTableRecord"),
    (0x35, "PathRecord"),
    (0x36, "VlArbitrationTableRecord"),
    (0x38, "McMemberRecord"),
    (0x39, "TraceRecord"),
    (0x3a, "MultiPathRecord"),
    (0x3b, "ServiceAssociationRecord"),
    (0x3c, "HierarchyInfoRecord"),
    (0x3d, "CableInfoRecord"),
    (0x3e, "PortInfoExtendedRecord"),
    (0xf3, "InformInfoRecord"),
];

const DEVICE: Names = &[
    (0x10, "IoUnitInfo"),
    (0x11, "IoControllerProfile"),
    (0x12, "ServiceEntries"),
    (0x20, "DiagnosticTimeout"),
    (0x21, "PrepareToTest"),
    (0x22, "TestDeviceOnce"),
    (0x23, "TestDeviceLoop"),
    (0x24, "DiagCode"),
];

const COMMUNICATION: Names = &[
    (0x10, "ConnectRequest"),
    (0x11, "MsgRcptAck"),
    (0x12, "ConnectReject"),
    (0x13, "ConnectReply"),
    (0x14, "ReadyToUse"),
    (0x15, "DisconnectRequest"),
    (0x16, "DisconnectReply"),
    (0x17, "ServiceIdResReq"),
    (0x18, "ServiceIdResReqResp"),
    (0x19, "LoadAlternatePath"),
    (0x1a, "AlternatePathResponse"),
    (0x1b, "SuggestAlternatePath"),
    (0x1c, "SuggestPathResponse"),
];

const OPA_SUBNET: Names = &[(0x94, "ScToScMultiSet")];

const OPA_SUBNET_ADMIN: Names = &[
    (0x13, "ScToScMappingTableRecord"),
    (0x80, "SlToScMappingTableRecord"),
    (0x81, "ScToSlMappingTableRecord"),
    (0x82, "ScToVlntMappingTableRecord"),
    (0x83, "ScToVltMappingTableRecord"),
    (0x84, "ScToVlrMappingTableRecord"),
    (0x85, "PortGroupForwardingTableRecord"),
    (0x86, "MultiPathGuidRecord"),
    (0x87, "MultiPathLidRecord"),
    (0x88, "CableInfoRecord"),
    (0x89, "VfInfoRecord"),
    (0x8a, "PortStateInfoRecord"),
    (0x8b, "PortGroupTableRecord"),
    (0x8c, "BufferControlTableRecord"),
    (0x8d, "FabricInfoRecord"),
    (0x90, "QuarantinedNodeRecord"),
    (0x91, "CongestionInfoRecord"),
    (0x92, "SwitchCongestionRecord"),
    (0x93, "SwitchPortCongestionRecord"),
    (0x94, "HfiCongestionRecord"),
    (0x95, "HfiCongestionControlRecord"),
    (0x9b, "DeviceGroupMemberRecord"),
    (0x9c, "DeviceGroupNameRecord"),
    (0x9d, "DeviceTreeMemberRecord"),
    (0xa3, "SwitchCostRecord"),
];

const OPA_PERFORMANCE_ADMIN: Names = &[
    (0xa0, "GroupList"),
    (0xa1, "GroupInfo"),
    (0xa2, "GroupConfig"),
    (0xa3, "PaPortCounters"),
    (0xa4, "ClearPortCounters"),
    (0xa5, "ClearAllPortCounters"),
    (0xa6, "PmConfig"),
    (0xa7, "FreezeImage"),
    (0xa8, "ReleaseImage"),
    (0xa9, "RenewImage"),
    (0xaa, "FocusPorts"),
    (0xab, "ImageInfo"),
    (0xac, "MoveFreezeFrame"),
    (0xad, "VfList"),
    (0xae, "VfInfo"),
    (0xaf, "VfConfig"),
    (0xb0, "VfPortCounters"),
    (0xb1, "ClearVfPortCounters"),
    (0xb2, "VfFocusPorts"),
    (0xb4, "FocusPortsMultiSelect"),
    (0xb5, "GroupNodeInfo"),
    (0xb6, "GroupLinkInfo"),
    (0xb7, "GroupList2"),
    (0xb8, "VfList2"),
];

const BY_CLASS: &[(MgmtClass, Names)] = &[
    (MgmtClass::SUBNET, SUBNET),
    (MgmtClass::SUBNET_ADMIN, SUBNET_ADMIN),
    (MgmtClass::DEVICE, DEVICE),
    (MgmtClass::COMMUNICATION, COMMUNICATION),
];

/// These come before InfiniBand's names, in a MAD that has Omni-Path's layout.
const OPA_BY_CLASS: &[(MgmtClass, Names)] =
    &[(MgmtClass::SUBNET, OPA_SUBNET), (MgmtClass::SUBNET_ADMIN, OPA_SUBNET_ADMIN)];

/// The name of the attribute that a MAD with this header carries.
pub(crate) fn name_of(header: &Header) -> Option<&'static str> {
    if let Some(schema) = carried_by(header) {
        return Some(schema.layout.name);
    }
    let class = if header.class().is_subnet() { MgmtClass::SUBNET } else { header.class() };
    let of_class = |tables: &[(MgmtClass, Names)]| {
        tables.iter().find(|(own, _)| *own == class).map_or(&[][..], |(_, names)| names)
    };
    let opa_names = match (class, header.class_version()) {
        (PERFORMANCE_ADMIN, PERFORMANCE_ADMIN_VERSION) => OPA_PERFORMANCE_ADMIN,
        _ if header.has_opa_layout() => of_class(OPA_BY_CLASS),
        _ => &[],
    };
    let mut names = opa_names.iter().chain(of_class(BY_CLASS)).chain(IN_EVERY_CLASS);
    names.find(|(id, _)| *id == header.attribute_id()).map(|(_, name)| *name)
}

/// The id of an attribute, and its class unless every class has it. Unlike [`find`](super::find),
/// this knows those that madlab has no layout for too.
///
/// ```
/// use madlab::{Flavor, MgmtClass, attr};
///
/// let found = attr::find_id(Flavor::Ib, "trace-record");
/// assert_eq!(found, Some((0x39, Some(MgmtClass::SUBNET_ADMIN))));
/// ```
pub fn find_id(flavor: Flavor, name: &str) -> Option<(u16, Option<MgmtClass>)> {
    let letters = name.replace(['-', '_'], "");
    let among = |names: Names| {
        names.iter().find(|(_, own)| own.eq_ignore_ascii_case(&letters)).map(|(id, _)| *id)
    };
    let opa = OPA_BY_CLASS.iter().chain([&(PERFORMANCE_ADMIN, OPA_PERFORMANCE_ADMIN)]);
    let mut tables = opa.filter(|_| flavor == Flavor::Opa).chain(BY_CLASS);
    let in_one_class = tables.find_map(|(class, names)| Some((among(names)?, Some(*class))));
    in_one_class.or_else(|| Some((among(IN_EVERY_CLASS)?, None))).or_else(|| {
        let schema = named(flavor, name).or_else(|| named(Flavor::Ib, name))?;
        Some((schema.id, Some(schema.class)))
    })
}

#[cfg(test)]
mod tests {
    use madlab_mad::wire::Method;

    use super::*;

    fn name(flavor: Flavor, class: MgmtClass, id: u16) -> Option<&'static str> {
        name_of(Header::new(flavor, class, Method::GET).set_attribute_id(id))
    }

    #[test]
    fn an_attribute_without_a_layout_has_a_name() {
        assert_eq!(name(Flavor::Ib, MgmtClass::SUBNET_ADMIN, 0x39), Some("TraceRecord"));
        assert_eq!(name(Flavor::Ib, MgmtClass::SUBNET_DIRECTED, 0x30), Some("VendorDiag"));
    }

    #[test]
    fn an_attribute_with_a_layout_has_an_id_too() {
        let found = find_id(Flavor::Ib, "port-xmit-data-sl");
        assert_eq!(found, Some((0x36, Some(MgmtClass::PERFORMANCE))));
    }

    #[test]
    fn one_id_has_another_name_on_omni_path() {
        let of_flavor = |flavor| name(flavor, MgmtClass::SUBNET_ADMIN, 0x13).unwrap();
        assert_eq!(of_flavor(Flavor::Ib), "SlToVlMappingTableRecord");
        assert_eq!(of_flavor(Flavor::Opa), "ScToScMappingTableRecord");
    }

    #[test]
    fn a_vendor_class_has_only_the_names_of_every_class() {
        assert_eq!(name(Flavor::Ib, MgmtClass(0x32), 0x01), Some("ClassPortInfo"));
        assert_eq!(name(Flavor::Ib, MgmtClass(0x32), 0xa0), None);
    }
}
