//! RoCEv2, which carries InfiniBand's transport headers in UDP.

use std::net::IpAddr;

use madlab_mad::wire::{Record, record};

use super::SkipReason;
use super::transport::{self, Datagram, take};

record! {
    /// The header of an Ethernet frame.
    Ethernet, 14 bytes {
        ether_type "EtherType": u16 @ 96,
    }
}

record! {
    /// What Linux puts in its place in a capture of all interfaces.
    Cooked, 16 bytes {
        ether_type "Protocol": u16 @ 112,
    }
}

record! {
    /// The second version of that.
    Cooked2, 20 bytes {
        ether_type "Protocol": u16 @ 0,
    }
}

record! {
    /// What follows the EtherType of a VLAN tag.
    VlanTag, 4 bytes {
        ether_type "EtherType": u16 @ 16,
    }
}

record! {
    /// An IPv4 header without its options.
    Ipv4, 20 bytes {
        words "IHL": u8 @ 4 + 4,
        fragment_offset "FragmentOffset": u16 @ 51 + 13,
        protocol "Protocol": u8 @ 72,
        source "Source": [u8; 4] @ 96,
        destination "Destination": [u8; 4] @ 128,
    }
}

record! {
    /// An IPv6 header.
    Ipv6, 40 bytes {
        next_header "NextHeader": u8 @ 48,
        source "Source": [u8; 16] @ 64,
        destination "Destination": [u8; 16] @ 192,
    }
}

record! {
    /// A UDP header.
    Udp, 8 bytes {
        destination_port "DestinationPort": u16 @ 16,
        length "Length": u16 @ 32,
    }
}

/// The EtherTypes. A provider's VLAN tag may come before the customer's.
const VLAN_TAGS: [u16; 2] = [0x8100, 0x88a8];
const IPV4: u16 = 0x0800;
const IPV6: u16 = 0x86dd;
const UDP: u8 = 17;
const ROCE_PORT: u16 = 4791;

/// The header that a frame starts with.
#[derive(Clone, Copy, Debug)]
pub(super) enum LinkHeader {
    Ethernet,
    Cooked,
    Cooked2,
}

/// Whether an Ethernet frame has IP or a VLAN tag after its header.
pub(super) fn may_carry_ip(mut frame: &[u8]) -> bool {
    take::<Ethernet>(&mut frame).map(|header| header.ether_type()).is_ok_and(|ether_type| {
        VLAN_TAGS.contains(&ether_type) || [IPV4, IPV6].contains(&ether_type)
    })
}

/// The source and destination addresses of a frame, and its MAD.
pub(super) fn decode(
    header: LinkHeader,
    mut frame: &[u8],
) -> Result<([IpAddr; 2], Datagram<'_>), SkipReason> {
    let mut ether_type = match header {
        LinkHeader::Ethernet => take::<Ethernet>(&mut frame)?.ether_type(),
        LinkHeader::Cooked => take::<Cooked>(&mut frame)?.ether_type(),
        LinkHeader::Cooked2 => take::<Cooked2>(&mut frame)?.ether_type(),
    };
    while VLAN_TAGS.contains(&ether_type) {
        ether_type = take::<VlanTag>(&mut frame)?.ether_type();
    }
    let (addresses, has_udp_header) = match ether_type {
        IPV4 => {
            let ip: Ipv4 = take(&mut frame)?;
            let options = (usize::from(ip.words()) * 4).saturating_sub(Ipv4::LAYOUT.size);
            frame = frame.get(options..).ok_or(SkipReason::CutShort)?;
            let has_udp_header = ip.protocol() == UDP && ip.fragment_offset() == 0;
            ([ip.source(), ip.destination()].map(IpAddr::from), has_udp_header)
        }
        IPV6 => {
            let ip: Ipv6 = take(&mut frame)?;
            ([ip.source(), ip.destination()].map(IpAddr::from), ip.next_header() == UDP)
        }
        _ => return Err(SkipReason::NotMad),
    };
    if !has_udp_header {
        return Err(SkipReason::NotMad);
    }
    let udp: Udp = take(&mut frame)?;
    if udp.destination_port() != ROCE_PORT {
        return Err(SkipReason::NotMad);
    }
    let len = usize::from(udp.length()).saturating_sub(Udp::LAYOUT.size);
    Ok((addresses, transport::decode_from_bth(frame, len)?))
}

#[cfg(test)]
mod tests {
    use super::super::transport::tests::{MAD, envelope, packet};
    use super::*;

    /// An IPv4 header of 5 words from 10.0.0.1 to 10.0.0.2.
    const IP: &str = "4500000000004000401100000a0000010a000002";

    /// The MAD in a frame that has these headers, in hex, before UDP's.
    fn mad_behind(link: LinkHeader, headers: &str) -> Result<Vec<u8>, SkipReason> {
        let payload = &packet(&envelope())[8..];
        let udp = format!("c00012b7{:04x}0000", payload.len() + 8);
        // The frame ends in its check sequence.
        let frame = [&hex::decode(format!("{headers}{udp}")).unwrap(), payload, &[9; 4]].concat();
        decode(link, &frame).map(|(_, datagram)| datagram.mad.into())
    }

    fn on_ethernet(headers: &str) -> Result<Vec<u8>, SkipReason> {
        mad_behind(LinkHeader::Ethernet, &format!("{}{headers}", "00".repeat(12)))
    }

    #[test]
    fn vlan_tags_and_ip_options_are_passed_over() {
        let headers = format!("88a80001810000020800{}01010101", IP.replacen("45", "46", 1));
        assert_eq!(on_ethernet(&headers), Ok(MAD.into()));
    }

    #[test]
    fn a_later_fragment_has_no_udp_header() {
        let headers = format!("0800{}", IP.replace("40004011", "00014011"));
        assert_eq!(on_ethernet(&headers), Err(SkipReason::NotMad));
    }

    #[test]
    fn a_capture_of_all_interfaces_has_linuxs_header() {
        let first = mad_behind(LinkHeader::Cooked, &format!("{}0800{IP}", "00".repeat(14)));
        let second = mad_behind(LinkHeader::Cooked2, &format!("0800{}{IP}", "00".repeat(18)));
        assert_eq!([first, second], [Ok(MAD.into()), Ok(MAD.into())]);
    }
}
