//! The headers round a MAD on the wire. Omni-Path's 9B packets have the same ones.

use madlab_mad::wire::{Envelope, Gid, Header, Lid, PKey, Record, record};

use super::SkipReason;

record! {
    /// The local route header.
    Lrh, 8 bytes {
        lane "VL": u8 @ 0 + 4,
        sl "SL": u8 @ 8 + 4,
        next_header "LNH": u8 @ 14 + 2,
        dlid "DLID": Lid @ 16,
        words "PktLen": u16 @ 36 + 12,
        slid "SLID": Lid @ 48,
    }
}

record! {
    /// The global route header.
    Grh, 40 bytes {
        version "IPVer": u8 @ 0 + 4,
        traffic_class "TClass": u8 @ 4,
        flow_label "FlowLabel": u32 @ 12 + 20,
        payload_length "PayLen": u16 @ 32,
        next_header "NxtHdr": u8 @ 48,
        hop_limit "HopLmt": u8 @ 56,
        sgid "SGID": Gid @ 64,
        dgid "DGID": Gid @ 192,
    }
}

record! {
    /// The base transport header.
    Bth, 12 bytes {
        opcode "OpCode": u8 @ 0,
        padding "PadCnt": u8 @ 10 + 2,
        pkey "P_Key": PKey @ 16,
        dest_qp "DestQP": u32 @ 40 + 24,
    }
}

record! {
    /// The datagram extended transport header.
    Deth, 8 bytes {
        qkey "Q_Key": u32 @ 0,
        source_qp "SrcQP": u32 @ 40 + 24,
    }
}

const WORD: usize = 4;
const ICRC: usize = 4;
const MANAGEMENT_LANE: u8 = 15;
/// The values of the LRH's next header.
const LNH_BTH: u8 = 2;
const LNH_GRH: u8 = 3;
const IP_VERSION: u8 = 6;
/// The value of the GRH's next header.
const NEXT_IS_BTH: u8 = 0x1b;
const UD_SEND_ONLY: u8 = 0x64;
const QP1_QKEY: u32 = 0x8001_0000;

impl Lrh {
    /// The packet's length, up to the end of its ICRC.
    pub(super) fn packet_len(&self) -> usize {
        usize::from(self.words()) * WORD
    }
}

/// Takes a header off the front of `bytes`.
pub(super) fn take<R: Record>(bytes: &mut &[u8]) -> Result<R, SkipReason> {
    bytes.split_off(..R::LAYOUT.size).map(R::from_bytes).ok_or(SkipReason::CutShort)
}

/// Appends a MAD's packet, from its LRH to an ICRC of zero.
pub(super) fn encode(envelope: &Envelope, mad: &[u8], out: &mut Vec<u8>) {
    let is_smp = envelope.source_qp == 0;
    let padding = mad.len().next_multiple_of(WORD) - mad.len();
    let payload = Bth::LAYOUT.size + Deth::LAYOUT.size + mad.len() + padding + ICRC;
    let (next_header, routing) = match envelope.grh {
        Some(_) => (LNH_GRH, Lrh::LAYOUT.size + Grh::LAYOUT.size),
        None => (LNH_BTH, Lrh::LAYOUT.size),
    };
    let mut lrh = Lrh::default();
    lrh.set_lane(if is_smp { MANAGEMENT_LANE } else { 0 }).set_sl(envelope.sl);
    lrh.set_dlid(envelope.dlid).set_slid(envelope.slid);
    lrh.set_next_header(next_header).set_words(((routing + payload) / WORD) as u16);
    out.extend(lrh.as_bytes());
    if let Some(route) = &envelope.grh {
        let mut grh = Grh::default();
        grh.set_version(IP_VERSION).set_next_header(NEXT_IS_BTH).set_payload_length(payload as u16);
        grh.set_traffic_class(route.traffic_class).set_flow_label(route.flow_label);
        grh.set_hop_limit(route.hop_limit).set_sgid(route.sgid).set_dgid(route.dgid);
        out.extend(grh.as_bytes());
    }
    let mut bth = Bth::default();
    bth.set_opcode(UD_SEND_ONLY).set_padding(padding as u8);
    bth.set_pkey(envelope.pkey).set_dest_qp(envelope.dest_qp);
    out.extend(bth.as_bytes());
    let mut deth = Deth::default();
    deth.set_qkey(if is_smp { 0 } else { QP1_QKEY }).set_source_qp(envelope.source_qp.into());
    out.extend(deth.as_bytes());
    out.extend(mad);
    out.resize(out.len() + padding + ICRC, 0);
}

/// A MAD in a packet.
pub(super) struct Datagram<'a> {
    pub pkey: PKey,
    pub mad: &'a [u8],
}

/// Finds the MAD in a packet that starts with its LRH. The CRCs may be missing.
pub(super) fn decode(packet: &[u8]) -> Result<(Lrh, Datagram<'_>), SkipReason> {
    let mut rest = packet;
    let lrh: Lrh = take(&mut rest)?;
    let has_bth = match lrh.next_header() {
        LNH_GRH => take::<Grh>(&mut rest)?.next_header() == NEXT_IS_BTH,
        next_header => next_header == LNH_BTH,
    };
    if !has_bth {
        return Err(SkipReason::NotMad);
    }
    let len = lrh.packet_len().saturating_sub(packet.len() - rest.len());
    Ok((lrh, decode_from_bth(rest, len)?))
}

/// The same from the BTH on, where `len` is the length on the wire from there to the ICRC's end.
pub(super) fn decode_from_bth(mut rest: &[u8], len: usize) -> Result<Datagram<'_>, SkipReason> {
    let bth: Bth = take(&mut rest)?;
    if bth.opcode() != UD_SEND_ONLY {
        return Err(SkipReason::NotMad);
    }
    // A class that redirects its requests has one end on another QP, but keeps the other on QP1.
    if take::<Deth>(&mut rest)?.source_qp() > 1 && bth.dest_qp() > 1 {
        return Err(SkipReason::NotMad);
    }
    let around_mad = Bth::LAYOUT.size + Deth::LAYOUT.size + usize::from(bth.padding()) + ICRC;
    let len = len.saturating_sub(around_mad);
    let mad = rest.get(..len).filter(|mad| mad.len() >= Header::LEN).ok_or(SkipReason::CutShort)?;
    Ok(Datagram { pkey: bth.pkey(), mad })
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;

    pub const MAD: [u8; 27] = [7; 27];

    pub fn envelope() -> Envelope {
        let (slid, dlid, pkey) = (Lid(0x102), Lid(0x304), PKey(0x8005));
        Envelope { slid, dlid, sl: 6, pkey, source_qp: 1, dest_qp: 1, ..Envelope::default() }
    }

    pub fn packet(envelope: &Envelope) -> Vec<u8> {
        let mut packet = Vec::new();
        encode(envelope, &MAD, &mut packet);
        packet
    }

    fn mad_in(packet: &[u8]) -> Result<&[u8], SkipReason> {
        decode(packet).map(|(_, datagram)| datagram.mad)
    }

    #[test]
    fn the_headers_have_their_fields_where_the_specification_has_them() {
        let (lrh, bth, deth) = ("00620304000f0102", "641080050000000100000000", "8001000000000001");
        assert_eq!(hex::encode(&packet(&envelope())[..28]), [lrh, bth, deth].concat());
    }

    #[test]
    fn a_mad_comes_back_without_its_padding() {
        assert_eq!(mad_in(&packet(&envelope())), Ok(&MAD[..]));
    }

    #[test]
    fn a_mad_is_found_behind_a_grh() {
        let (sgid, dgid) = (Gid([1; 16]), Gid([2; 16]));
        let grh = madlab_mad::wire::Grh {
            sgid,
            dgid,
            hop_limit: 9,
            traffic_class: 0xab,
            flow_label: 0xc,
        };
        let packet = packet(&Envelope { grh: Some(grh), ..envelope() });
        assert_eq!(hex::encode(&packet[8..16]), "6ab0000c00341b09");
        assert_eq!(mad_in(&packet), Ok(&MAD[..]));
    }

    #[test]
    fn a_packet_needs_all_of_its_mad_but_not_its_crc() {
        let packet = packet(&envelope());
        assert_eq!(mad_in(&packet[..28 + MAD.len()]), Ok(&MAD[..]));
        assert_eq!(mad_in(&packet[..27 + MAD.len()]), Err(SkipReason::CutShort));
    }

    #[test]
    fn a_datagram_is_a_mad_if_either_end_is_a_management_qp() {
        let between = |source_qp, dest_qp| packet(&Envelope { source_qp, dest_qp, ..envelope() });
        assert_eq!(mad_in(&between(1, 9)), Ok(&MAD[..]));
        assert_eq!(mad_in(&between(9, 1)), Ok(&MAD[..]));
        assert_eq!(mad_in(&between(9, 9)), Err(SkipReason::NotMad));
    }

    #[test]
    fn a_raw_packet_is_no_mad() {
        let mut packet = packet(&envelope());
        Lrh::from_bytes(&packet).set_next_header(0).write_to(&mut packet);
        assert_eq!(mad_in(&packet), Err(SkipReason::NotMad));
    }
}
