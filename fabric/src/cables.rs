//! The memory of each cable, which is worked out when it is read until someone changes it.

use std::collections::BTreeMap;

use madlab_mad::attr::{CablePage, Speed};
use madlab_mad::wire::{Ascii, Flavor, Record};

use crate::InputErrorKind::InvalidValue;
use crate::{Fabric, InputError, PortId};

/// The pages that cannot be worked out from where their cable is.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct CablePages {
    /// By the end that has the lower id.
    pub stored: BTreeMap<PortId, Box<CablePage>>,
    /// How many cables have been added to those of the topology.
    pub added: usize,
}

/// A checked list of `Field=value`, which can be applied to any number of pages.
#[derive(Clone, Debug)]
pub struct CableChange {
    /// What it makes of a page of zeros and of one of ones. They agree in the bits that it sets.
    from_zeros: CablePage,
    from_ones: CablePage,
}

impl CableChange {
    /// Reads assignments to the fields of a [`CablePage`]. A later one wins.
    pub fn new(assignments: &[impl AsRef<str>]) -> Result<Self, InputError> {
        let mut pages =
            [0, 0xff].map(|byte| CablePage::from_bytes(&[byte; CablePage::LAYOUT.size]));
        for page in &mut pages {
            for assignment in assignments {
                page.assign(assignment.as_ref())
                    .map_err(|error| InputError::new(InvalidValue, error.to_string()))?;
            }
        }
        let [from_zeros, from_ones] = pages;
        Ok(Self { from_zeros, from_ones })
    }

    /// The checksums follow the other fields, unless they are themselves given.
    fn apply(&self, page: &CablePage) -> CablePage {
        self.overwrite(self.overwrite(page).update_checksums())
    }

    fn overwrite(&self, page: &CablePage) -> CablePage {
        let [old, zeros, ones] = [page, &self.from_zeros, &self.from_ones].map(Record::as_bytes);
        let bytes: [u8; CablePage::LAYOUT.size] =
            std::array::from_fn(|at| old[at] & ones[at] | zeros[at]);
        CablePage::from_bytes(&bytes)
    }
}

impl Fabric {
    /// The memory of a port's cable, even if that has been pulled. Both ends have the same.
    pub fn cable_page(&self, port: PortId) -> Option<CablePage> {
        let end = self.lower_end(port)?;
        let stored = self.cable_pages.stored.get(&end).map(|page| **page);
        Some(stored.unwrap_or_else(|| self.factory_page(end, end.index())))
    }

    /// The memory of the cable that is plugged into a port, which is what its node can read.
    pub fn plugged_cable_page(&self, port: PortId) -> Option<CablePage> {
        self.cable_page(port).filter(|_| !self[port].is_cable_pulled())
    }

    /// Changes the memory of a port's cable, if it has one.
    pub fn change_cable_page(&mut self, port: PortId, change: &CableChange) {
        if let Some((end, page)) = self.lower_end(port).zip(self.cable_page(port)) {
            self.cable_pages.stored.insert(end, Box::new(change.apply(&page)));
        }
    }

    /// Gives a cable that has just been added a serial number that no other has had.
    pub(crate) fn number_new_cable(&mut self, port: PortId) {
        let Some(end) = self.lower_end(port) else { return };
        let page = self.factory_page(end, self.port_slots() + self.cable_pages.added);
        self.cable_pages.added += 1;
        self.cable_pages.stored.insert(end, Box::new(page));
    }

    /// Forgets the memory of a cable that is about to be thrown away.
    pub(crate) fn forget_cable_page(&mut self, port: PortId) {
        if let Some(end) = self.lower_end(port) {
            self.cable_pages.stored.remove(&end);
        }
    }

    pub(crate) fn lower_end(&self, port: PortId) -> Option<PortId> {
        self[port].cabled_to().map(|peer| peer.min(port))
    }

    fn factory_page(&self, port: PortId, serial: usize) -> CablePage {
        const OPA_CERTIFIED: u8 = 0xab;
        const FOUR_LANES_OF_25_GB: u8 = 2;
        let speed = self.full_rate(port).unwrap_or(self[port].rate()).speed;
        let mut page = active_optical_cable(speed);
        if self.flavor == Flavor::Opa {
            page.set_vendor_pn(Ascii::new("AOC-OPA-10M")).set_speeds(0);
            page.set_opa_certified(OPA_CERTIFIED).set_opa_certified_rate(FOUR_LANES_OF_25_GB);
        }
        *add_readings(&mut page, serial)
            .set_vendor_sn(Ascii::new(&format!("ML{serial:08}")))
            .update_checksums()
    }
}

/// What 10 m cables for a speed have in common. They are optical, as copper has no sensors.
fn active_optical_cable(speed: Speed) -> CablePage {
    const QSFP_PLUS: u8 = 0x0d;
    const QSFP28: u8 = 0x11;
    const SFF_8636_2_5: u8 = 7;
    const UP_TO_2500_MW: u8 = 2;
    const NOT_SEPARABLE: u8 = 0x23;
    const CODE_8B10B: u8 = 1;
    const CODE_64B66B: u8 = 5;
    const PAM4: u8 = 8;
    /// Temperature, voltage, and the average power that is received and sent.
    const ALL_SENSORS: u8 = 0x3c;
    /// It is of the locally administered range, and so is no company's.
    const OUI: u32 = 0x02_4d4c;
    // SFF-8636 ends at HDR. Faster cables have another layout, and here pass for HDR ones.
    let (megabaud, encoding, speeds): (u32, _, _) = match speed {
        Speed::Sdr => (2_500, CODE_8B10B, 0x01),
        Speed::Ddr => (5_000, CODE_8B10B, 0x03),
        Speed::Qdr => (10_000, CODE_8B10B, 0x07),
        Speed::Fdr10 => (10_300, CODE_64B66B, 0x07),
        Speed::Fdr => (14_100, CODE_64B66B, 0x0f),
        Speed::Edr => (25_750, CODE_64B66B, 0x1f),
        _ => (26_500, PAM4, 0x3f),
    };
    let is_fast = speed >= Speed::Edr;
    let module = if is_fast { QSFP28 } else { QSFP_PLUS };
    *CablePage::default()
        .set_identifier(module)
        .set_upper_identifier(module)
        .set_revision_compliance(SFF_8636_2_5)
        .set_flat_memory(true)
        .set_power_class(UP_TO_2500_MW)
        .set_tx_cdr(is_fast)
        .set_rx_cdr(is_fast)
        .set_connector(NOT_SEPARABLE)
        .set_encoding(encoding)
        .set_bit_rate(u8::try_from(megabaud / 100).unwrap_or(u8::MAX))
        .set_extended_bit_rate(if is_fast { (megabaud / 250) as u8 } else { 0 })
        .set_length(10)
        .set_speeds(speeds)
        .set_vendor_name(Ascii::new("madlab"))
        .set_vendor_oui(OUI)
        .set_vendor_pn(Ascii::new(&format!("AOC-{speed}-10M")))
        .set_vendor_rev(Ascii::new("A1"))
        .set_date_code(Ascii::new("240115"))
        .set_wavelength(850 * 20)
        .set_max_case_temperature(70)
        .set_monitoring(ALL_SENSORS)
}

/// Healthy readings, which differ a little from cable to cable and from lane to lane: 38 to 46 °C,
/// about 3.3 V, 0.7 to 1 mW, and about 7 mA.
fn add_readings(page: &mut CablePage, serial: usize) -> &mut CablePage {
    let mut random = fastrand::Rng::with_seed(serial as u64);
    page.set_temperature(random.u16(38 * 4..46 * 4) * 64)
        .set_voltage(random.u16(32_700..33_300))
        .set_rx_power([(); 4].map(|()| random.u16(7_000..8_500)))
        .set_tx_power([(); 4].map(|()| random.u16(8_500..10_000)))
        .set_tx_bias([(); 4].map(|()| random.u16(3_300..3_700)))
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::testing::{generated, port};

    /// `star:2`, with the two ends of its first host's cable.
    fn star() -> (Fabric, [PortId; 2]) {
        let fabric = generated("star:2");
        let ends = ["node0001:1", "switch001:1"].map(|name| port(&fabric, name));
        (fabric, ends)
    }

    fn change(fabric: &mut Fabric, port: PortId, assignment: &str) -> CablePage {
        fabric.change_cable_page(port, &CableChange::new(&[assignment]).unwrap());
        fabric.cable_page(port).unwrap()
    }

    fn has_right_checksums(page: CablePage) -> bool {
        let mut updated = page;
        *updated.update_checksums() == page
    }

    #[test]
    fn every_cable_has_its_own_serial_number_and_none_is_stored() {
        let fabric = generated("fat-tree:8,2");
        let ends = fabric.find_cables("*").unwrap();
        let pages = ends.iter().map(|&end| fabric.cable_page(end).unwrap());
        assert!(pages.clone().all(has_right_checksums));
        let serials: BTreeSet<_> = pages.map(|page| page.vendor_sn().to_string()).collect();
        assert_eq!((serials.len(), fabric.cable_pages.stored.len()), (64, 0));
    }

    #[test]
    fn both_ends_have_the_same_page_before_and_after_a_change() {
        let (mut fabric, [near, far]) = star();
        assert_eq!(fabric.cable_page(near), fabric.cable_page(far));
        assert_eq!(Some(change(&mut fabric, near, "Length=3")), fabric.cable_page(far));
    }

    #[test]
    fn a_change_touches_only_its_field_and_the_checksums() {
        let (mut fabric, [near, _]) = star();
        let mut expected = fabric.cable_page(near).unwrap();
        expected.set_vendor_sn(Ascii::new("X")).update_checksums();
        assert_eq!(change(&mut fabric, near, "VendorSN=X"), expected);
    }

    #[test]
    fn a_wrong_checksum_can_be_given_and_lasts_until_the_next_change() {
        let (mut fabric, [near, _]) = star();
        assert!(!has_right_checksums(change(&mut fabric, near, "CC_EXT=1")));
        assert!(has_right_checksums(change(&mut fabric, near, "Length=3")));
    }

    #[test]
    fn a_pulled_cable_keeps_its_page_but_its_node_cannot_read_it() {
        let (mut fabric, [near, _]) = star();
        let page = change(&mut fabric, near, "Length=3");
        fabric.set_pulled(near, true);
        assert_eq!(fabric.plugged_cable_page(near), None);
        fabric.set_pulled(near, false);
        fabric.restart(fabric[near].node);
        assert_eq!(fabric.plugged_cable_page(near), Some(page));
    }

    #[test]
    fn a_cable_that_replaces_another_is_a_new_one() {
        let (mut fabric, ends @ [near, _]) = star();
        let old = change(&mut fabric, near, "Length=3");
        fabric.set_pulled(near, true);
        fabric.add_cable(ends).unwrap();
        let new = fabric.cable_page(near).unwrap();
        assert_eq!((new.length(), new.vendor_sn() == old.vendor_sn()), (10, false));
    }

    #[test]
    fn a_degraded_link_has_the_same_cable() {
        let (mut fabric, [near, _]) = star();
        let page = fabric.cable_page(near);
        fabric.limit_rate(near, "1xSDR".parse().ok());
        assert_eq!(fabric.cable_page(near), page);
    }
}
