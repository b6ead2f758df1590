//! Connection management: an exchange between two agents, as `decode` and Wireshark see it.

use std::collections::BTreeMap;
use std::net::Ipv6Addr;

use madlab::attr::ib::*;
use madlab::{
    Agent, Attribute, Class, Clock, Flavor, Lab, Lid, Mad, Method, MgmtClass, Record, Tid,
};
use serde_json::json;

use crate::*;

/// Each field of tshark's under `infiniband.`, and madlab's name for it.
const NAMES: &str = "
    mad.baseversion BaseVersion  mad.mgmtclass MgmtClass  mad.classversion ClassVersion
    mad.method Method  mad.status Status  mad.classspecific ClassSpecific
    mad.transactionid TransactionID  mad.attributeid AttributeID
    mad.attributemodifier AttributeModifier

    cm.req LocalCommID  cm.req.serviceid ServiceID  cm.req.localcaguid LocalCAGUID
    cm.req.localqkey LocalQ_Key  cm.req.localqpn LocalQPN  cm.req.responderres ResponderResources
    cm.req.localeecn LocalEECN  cm.req.initdepth InitiatorDepth  cm.req.remoteeecn RemoteEECN
    cm.req.remoteresptout RemoteCMResponseTimeout  cm.req.transpsvctype TransportServiceType
    cm.req.e2eflowctrl EndToEndFlowControl  cm.req.startpsn StartingPSN
    cm.req.localresptout LocalCMResponseTimeout  cm.req.retrcount RetryCount
    cm.req.pkey PartitionKey  cm.req.pppmtu PathPacketPayloadMTU  cm.req.rdcexist RDCExists
    cm.req.rnrretrcount RNRRetryCount  cm.req.maxcmretr MaxCMRetries  cm.req.srq SRQ
    cm.req.ext_transport ExtendedTransportType  cm.req.private PrivateData

    cm.req.prim_locallid PrimaryLocalPortLID  cm.req.prim_remotelid PrimaryRemotePortLID
    cm.req.prim_localgid PrimaryLocalPortGID  cm.req.prim_remotegid PrimaryRemotePortGID
    cm.req.prim_flowlabel PrimaryFlowLabel  cm.req.prim_pktrate PrimaryPacketRate
    cm.req.prim_tfcclass PrimaryTrafficClass  cm.req.prim_hoplim PrimaryHopLimit
    cm.req.prim_sl PrimarySL  cm.req.prim_subnetlocal PrimarySubnetLocal
    cm.req.prim_localacktout PrimaryLocalACKTimeout

    cm.req.alt_locallid AlternateLocalPortLID  cm.req.alt_remotelid AlternateRemotePortLID
    cm.req.alt_localgid AlternateLocalPortGID  cm.req.alt_remotegid AlternateRemotePortGID
    cm.req.alt_flowlabel AlternateFlowLabel  cm.req.alt_pktrate AlternatePacketRate
    cm.req.alt_tfcclass AlternateTrafficClass  cm.req.alt_hoplim AlternateHopLimit
    cm.req.alt_sl AlternateSL  cm.req.alt_subnetlocal AlternateSubnetLocal
    cm.req.alt_localacktout AlternateLocalACKTimeout

    cm.rep LocalCommID  cm.rep.remotecommid RemoteCommID  cm.rep.localqkey LocalQ_Key
    cm.rep.localqpn LocalQPN  cm.rep.localeecn LocalEECN  cm.rep.startpsn StartingPSN
    cm.rep.respres ResponderResources  cm.rep.initdepth InitiatorDepth
    cm.rep.tgtackdelay TargetACKDelay  cm.rep.failoveracc FailoverAccepted
    cm.rep.e2eflowctrl EndToEndFlowControl  cm.rep.rnrretrcount RNRRetryCount  cm.rep.srq SRQ
    cm.rep.localcaguid LocalCAGUID  cm.rep.private PrivateData

    cm.rtu.localcommid LocalCommID  cm.rtu.remotecommid RemoteCommID  cm.rtu.private PrivateData

    cm.rej.localcommid LocalCommID  cm.rej.remotecommid RemoteCommID  cm.rej.msgrej MessageREJected
    cm.rej.rejinfolen RejectInfoLength  cm.rej.reason Reason
    cm.rej.ari AdditionalRejectInformation  cm.rej.private PrivateData

    cm.dreq.localcommid LocalCommID  cm.dreq.remotecommid RemoteCommID
    cm.req.remoteqpneecn RemoteQPN  cm.dreq.private PrivateData

    cm.drsp.localcommid LocalCommID  cm.drsp.remotecommid RemoteCommID  cm.drsp.private PrivateData";

/// These came after Wireshark's dissector was written, which takes their bits for reserved.
const UNKNOWN_TO_TSHARK: [&str; 5] =
    ["VendorID", "VendorIDHigh", "VendorIDMiddle", "VendorIDLow", "SAPSupported"];

/// With this many exchanges, each bit of a field is very likely to be seen both set and clear.
const EXCHANGES: u64 = 16;

/// One side of a connection.
struct Side {
    agent: Agent,
    lid: Lid,
}

impl Side {
    fn on(lab: &Lab, node: &str) -> Self {
        let class = Class::new(MgmtClass::COMMUNICATION).serving([Method::SEND]);
        let agent = lab.open(node).unwrap().register(class).unwrap();
        Self { agent, lid: lab.lid(node).unwrap() }
    }

    /// Sends a message of random bytes, which the other side must get as it was.
    fn tell<A: Attribute>(&self, other: &Self, tid: Tid, random: &mut fastrand::Rng) {
        let message = A::from_bytes(&[(); 232].map(|()| random.u8(..)));
        self.agent.send(other.lid, Mad::send(&message).tid(tid)).unwrap().finish().unwrap();
        let request = other.agent.recv().unwrap();
        assert_eq!(request.attribute::<A>().unwrap().as_bytes(), message.as_bytes());
        assert_eq!(request.header().tid().0 as u32, tid.0 as u32);
    }
}

/// Captures, as `cm.pcap`, connections that are refused once, made, and ended.
fn capture_exchanges(bench: &Bench, flavor: Flavor) {
    let mut topology = madlab::Topology::generate("star:2").unwrap();
    if flavor == Flavor::Opa {
        topology = topology.into_omni_path().unwrap();
    }
    let builder = Lab::builder().clock(Clock::Virtual).topology(topology);
    let lab = builder.pcap(bench.path("cm.pcap")).start().unwrap();
    let [active, passive] = ["node0001", "node0002"].map(|node| Side::on(&lab, node));
    let random = &mut fastrand::Rng::with_seed(1);
    for tid in (1..=EXCHANGES).map(Tid) {
        active.tell::<ConnectRequest>(&passive, tid, random);
        passive.tell::<ConnectReject>(&active, tid, random);
        active.tell::<ConnectRequest>(&passive, tid, random);
        passive.tell::<ConnectReply>(&active, tid, random);
        active.tell::<ReadyToUse>(&passive, tid, random);
        active.tell::<DisconnectRequest>(&passive, tid, random);
        passive.tell::<DisconnectReply>(&active, tid, random);
    }
    lab.flush_capture().unwrap();
}

/// The fields of the common header and of the message that tshark has found in a packet.
fn collect_fields<'a>(tree: &'a Value, fields: &mut BTreeMap<&'a str, &'a str>) {
    for (key, value) in tree.as_object().into_iter().flatten() {
        let name = key.strip_prefix("infiniband.").unwrap_or_default();
        let is_wanted = name.starts_with("cm.") || (name.starts_with("mad.") && name != "mad.data");
        match value.as_str() {
            Some(text) if is_wanted && !name.contains("reserved") => _ = fields.insert(name, text),
            Some(_) => {}
            None => collect_fields(value, fields),
        }
    }
}

/// A number, a GID or a string of bytes as hex digits, in whichever way either program writes it.
fn digits(value: &Value) -> String {
    let text = match value {
        Value::Array(bytes) => {
            return bytes.iter().map(|byte| format!("{:02x}", byte.as_u64().unwrap())).collect();
        }
        Value::String(text) => text.clone(),
        number => number.to_string(),
    };
    match (text.parse::<Ipv6Addr>(), text.strip_prefix("0x")) {
        (Ok(gid), _) => format!("{:032x}", gid.to_bits()),
        _ if text.contains(':') => text.replace(':', ""),
        (_, Some(hex)) => format!("{:x}", u64::from_str_radix(hex, 16).unwrap()),
        (_, None) => format!("{:x}", text.parse::<u64>().unwrap()),
    }
}

/// A decoded MAD's common header, and its message.
fn own_fields(mad: &Value) -> BTreeMap<&str, String> {
    let header = madlab::Header::LAYOUT.fields.iter().map(|field| (field.name, &mad[field.name]));
    let message = mad.as_object().unwrap().values().find_map(Value::as_object).unwrap();
    let fields = header.chain(message.iter().map(|(name, value)| (name.as_str(), value)));
    let shared = fields.filter(|(name, _)| !UNKNOWN_TO_TSHARK.contains(name));
    shared.map(|(name, value)| (name, digits(value))).collect()
}

/// What tshark 4.0 shows for a path's flow label and packet rate. It applies the masks of their
/// 32-bit word to that word's first three bytes and to its first byte, so that both come from the
/// flow label. Linux has them where madlab does.
fn misread_paths(mut fields: BTreeMap<&str, String>) -> BTreeMap<&str, String> {
    let paths =
        [("PrimaryFlowLabel", "PrimaryPacketRate"), ("AlternateFlowLabel", "AlternatePacketRate")];
    for (label, rate) in paths {
        if let Some(bits) = fields.get(label).map(|hex| u32::from_str_radix(hex, 16).unwrap()) {
            fields.insert(label, format!("{:x}", bits >> 8));
            fields.insert(rate, format!("{:x}", bits >> 12 & 0x3f));
        }
    }
    fields
}

fn decoded_messages(bench: &Bench) -> Vec<Value> {
    let lines = bench.ok("madlab decode cm.pcap --json");
    let mads = lines.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    mads.filter(|mad| mad["MgmtClass"] == MgmtClass::COMMUNICATION.0).collect()
}

#[test]
#[ignore = "needs tshark"]
fn decode_and_tshark_agree_on_every_field_of_an_exchange() {
    let words: Vec<_> = NAMES.split_whitespace().collect();
    let names: BTreeMap<_, _> = words.chunks(2).map(|pair| (pair[0], pair[1])).collect();
    let bench = Bench::new();
    capture_exchanges(&bench, Flavor::Ib);
    let packets = bench.ok("tshark -r cm.pcap -Y 'infiniband.mad.mgmtclass == 7' -T json");
    let packets: Vec<Value> = serde_json::from_str(&packets).unwrap();
    let mads = decoded_messages(&bench);
    assert_eq!([mads.len(), packets.len()], [7 * EXCHANGES as usize; 2]);
    for (mad, packet) in mads.iter().zip(&packets) {
        let mut found = BTreeMap::new();
        collect_fields(packet, &mut found);
        let name = |key| *names.get(key).unwrap_or_else(|| panic!("only tshark has {key}"));
        let theirs = found.into_iter().map(|(key, text)| (name(key), digits(&json!(text))));
        let (own, theirs) = (own_fields(mad), theirs.collect());
        if own != theirs {
            assert_eq!(misread_paths(own), theirs);
        }
    }
}

#[test]
fn agents_exchange_typed_messages_on_either_fabric_and_decode_names_their_fields() {
    for flavor in [Flavor::Ib, Flavor::Opa] {
        let bench = Bench::new();
        capture_exchanges(&bench, flavor);
        let mads = decoded_messages(&bench);
        assert_eq!((&mads[0]["BaseVersion"], &mads[0]["ClassVersion"]), (&json!(1), &json!(2)));
        assert!(mads[0]["ConnectRequest"]["LocalQPN"].is_u64(), "{}", mads[0]);
        assert!(mads[1]["ConnectReject"]["Reason"].is_u64(), "{}", mads[1]);
    }
}

#[test]
fn send_gives_a_message_the_method_send() {
    for options in ["", "--opa"] {
        let bench = Bench::new();
        let send = "madlab send connect-reject --to node0002 --set Reason=StaleConnection";
        bench.ok(&format!("{send} --pcap cm.pcap {options}"));
        let [mad] = &decoded_messages(&bench)[..] else { panic!("not one message") };
        assert_eq!((&mad["Method"], &mad["ConnectReject"]["Reason"]), (&json!(3), &json!(10)));
    }
}
