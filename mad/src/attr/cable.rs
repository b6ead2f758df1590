//! The memory of a QSFP cable, which the CableInfo of either flavor reads a piece at a time.

use std::ops::Range;

use crate::wire::{Ascii, Kind, Record, Unit, record};

const CELSIUS: Unit = Unit { symbol: "C", steps: 256, decimals: 2, is_signed: true };

/// The bytes that CC_BASE and CC_EXT are the sums of.
const BASE_ID: Range<usize> = 128..191;
const EXTENDED_ID: Range<usize> = 192..223;

type Ascii2 = Ascii<2>;
type Ascii8 = Ascii<8>;
type Ascii16 = Ascii<16>;

impl Kind {
    const CELSIUS: Self = Self::Measure(&CELSIUS);
    const VOLTS: Self = Self::Measure(&Unit::unsigned("V", 10_000, 4));
    const MILLIWATTS: Self = Self::Measure(&Unit::MILLIWATTS);
    const MILLIAMPERES: Self = Self::Measure(&Unit::unsigned("mA", 500, 3));
    const NANOMETRES: Self = Self::Measure(&Unit::unsigned("nm", 20, 2));

    const MODULE: Self = Self::Named(&[(0x0c, "QSFP"), (0x0d, "QSFP+"), (0x11, "QSFP28")]);
    const POWER_CLASS: Self =
        Self::Named(&[(0, "1500mW"), (1, "2000mW"), (2, "2500mW"), (3, "3500mW")]);
    const CONNECTOR: Self =
        Self::Named(&[(0x07, "LC"), (0x0c, "MPO1x12"), (0x0d, "MPO2x16"), (0x23, "NotSeparable")]);
    const TRANSMITTER: Self = Self::Named(&[
        (0x0, "VCSEL850"),
        (0x1, "VCSEL1310"),
        (0x2, "VCSEL1550"),
        (0x3, "FP1310"),
        (0x4, "DFB1310"),
        (0x5, "DFB1550"),
        (0x6, "EML1310"),
        (0x7, "EML1550"),
        (0x8, "Other"),
        (0x9, "DFB1490"),
        (0xa, "Copper"),
        (0xb, "CopperPassiveEqualized"),
        (0xc, "CopperLimitingBothEnds"),
        (0xd, "CopperLimitingFarEnd"),
        (0xe, "CopperLimitingNearEnd"),
        (0xf, "CopperLinear"),
    ]);
    const CABLE_SPEEDS: Self = Self::Flags(&[
        (1 << 0, "SDR"),
        (1 << 1, "DDR"),
        (1 << 2, "QDR"),
        (1 << 3, "FDR"),
        (1 << 4, "EDR"),
        (1 << 5, "HDR"),
    ]);
}

record! {
    /// The lower page and upper page 0 of a cable's memory, as SFF-8636 lays them out.
    ///
    /// In text and JSON a measurement is in its unit. Its accessors have the stored number.
    CablePage, 256 bytes {
        identifier "Identifier": u8 as MODULE @ 0,
        revision_compliance "RevisionCompliance": u8 @ 8,
        /// It has no other upper pages.
        flat_memory "FlatMemory": bool @ 21,
        /// A bit for each lane that has lost its signal.
        tx_los "TxLOS": u8 as Hex @ 24 + 4,
        rx_los "RxLOS": u8 as Hex @ 28 + 4,
        /// It is signed, and in 256ths of a degree. [`Self::celsius`] converts it.
        temperature "Temperature": u16 as CELSIUS @ 176,
        /// It is in steps of 100 µV.
        voltage "Voltage": u16 as VOLTS @ 208,
        /// It is for each lane, in steps of 0.1 µW.
        rx_power "RxPower": [u16; 4] as MILLIWATTS @ 272,
        /// It is for each lane, in steps of 2 µA.
        tx_bias "TxBias": [u16; 4] as MILLIAMPERES @ 336,
        /// It is for each lane, in steps of 0.1 µW.
        tx_power "TxPower": [u16; 4] as MILLIWATTS @ 400,
        upper_identifier "UpperIdentifier": u8 as MODULE @ 1024,
        power_class "PowerClass": u8 as POWER_CLASS @ 1032 + 2,
        tx_cdr "TxCDR": bool @ 1036,
        rx_cdr "RxCDR": bool @ 1037,
        connector "Connector": u8 as CONNECTOR @ 1040,
        encoding "Encoding": u8 @ 1112,
        /// It is in steps of 100 Mb/s, or 255 where ExtendedBitRate has it.
        bit_rate "NominalBitRate": u8 @ 1120,
        /// It is in metres.
        length "Length": u8 @ 1168,
        transmitter "Transmitter": u8 as TRANSMITTER @ 1176 + 4,
        vendor_name "VendorName": Ascii16 @ 1184,
        speeds "InfiniBandSpeeds": u8 as CABLE_SPEEDS @ 1312,
        vendor_oui "VendorOUI": u32 as Hex @ 1320 + 24,
        vendor_pn "VendorPN": Ascii16 @ 1344,
        vendor_rev "VendorRev": Ascii2 @ 1472,
        /// It is in 20ths of a nanometre.
        wavelength "Wavelength": u16 as NANOMETRES @ 1488,
        /// It is in degrees Celsius.
        max_case_temperature "MaxCaseTemperature": u8 @ 1520,
        cc_base "CC_BASE": u8 as Hex @ 1528,
        extended_compliance "ExtendedCompliance": u8 as Hex @ 1536,
        vendor_sn "VendorSN": Ascii16 @ 1568,
        /// It is YYMMDD, and may end with a lot's code.
        date_code "DateCode": Ascii8 @ 1696,
        monitoring "DiagnosticMonitoring": u8 as Hex @ 1760,
        /// It is in steps of 250 Mb/s.
        extended_bit_rate "ExtendedBitRate": u8 @ 1776,
        cc_ext "CC_EXT": u8 as Hex @ 1784,
        /// It is 0xab in a cable that is certified for Omni-Path.
        opa_certified "OPACertified": u8 as Hex @ 2000,
        opa_certified_rate "OPACertifiedRate": u8 as Hex @ 2016,
    }
}

impl CablePage {
    /// The length of the lower page, and of each upper one.
    pub const HALF: usize = 128;

    /// Its temperature.
    pub fn celsius(&self) -> f64 {
        CELSIUS.amount(self.temperature())
    }

    /// Makes CC_BASE and CC_EXT right for its other fields.
    pub fn update_checksums(&mut self) -> &mut Self {
        let sum = |range: Range<usize>| {
            self.as_bytes()[range].iter().fold(0u8, |sum, &byte| sum.wrapping_add(byte))
        };
        let (base, extended) = (sum(BASE_ID), sum(EXTENDED_ID));
        self.set_cc_base(base).set_cc_ext(extended)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn page(assignment: &str) -> CablePage {
        *CablePage::default().assign(assignment).unwrap()
    }

    #[test]
    fn text_is_padded_with_spaces_that_are_not_shown() {
        let page = page("VendorSN=XYZ 1");
        assert_eq!(&page.as_bytes()[196..212], b"XYZ 1           ");
        assert_eq!(page.vendor_sn().text(), "XYZ 1");
    }

    #[test]
    fn text_that_is_too_long_or_not_ascii_is_refused() {
        for assignment in ["VendorRev=A10", "VendorSN=é", "VendorSN=a\nb"] {
            assert!(CablePage::default().assign(assignment).is_err(), "{assignment}");
        }
    }

    #[test]
    fn a_temperature_is_in_bytes_22_and_23() {
        let page = page("Temperature=-1.5");
        assert_eq!((&page.as_bytes()[22..24], page.celsius()), (&[0xfe, 0x80][..], -1.5));
    }

    #[test]
    fn each_checksum_is_the_low_byte_of_the_sum_of_the_bytes_before_it() {
        let page = *CablePage::from_bytes(&[5; 256]).update_checksums();
        assert_eq!([page.as_bytes()[191], page.as_bytes()[223]], [(63 * 5 % 256) as u8, 31 * 5]);
    }
}
