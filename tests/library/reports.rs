//! Reading what a lab reports, and what has arrived, with types and without byte offsets.

use madlab::attr::ib::{NodeInfo, PKeyTable, PortInfo};
use madlab::decode::CaptureReader;
use madlab::{Address, Effect, Error, Fault, PKey, PortId, Status};

use crate::remote::serve;
use crate::*;

fn here_and_served(test: impl Fn(&Lab)) {
    test(&builder().start().unwrap());
    test(&serve(Lab::builder()).lab);
}

#[test]
fn every_report_has_the_id_of_the_port_that_was_opened() {
    here_and_served(|lab| {
        let ports = ["node0001", "node0002"].map(|node| lab.open(node).unwrap());
        let [near, far] = ports.each_ref().map(|port| port.id().unwrap());
        assert_eq!(near, PortId { node: lab.node("node0001").unwrap().guid, number: 1 });

        let route = lab.route("node0001", "node0002").unwrap();
        assert_eq!((route.hops[0].from_id, route.hops[1].to_id), (near, far));
        let link = &lab.node("leaf001:2").unwrap().ports[0];
        assert_eq!((link.id, link.peer_id), (route.hops[1].from_id, Some(far)));
        assert_eq!(lab.counters("node0002").unwrap()[0].port_id, far);
        assert_eq!(lab.port_traffic().unwrap()[0].port_id, near);

        let open = lab.stats().unwrap().open_ports;
        let own: Vec<_> = open.iter().filter(|it| !it.builtin).map(|it| it.port_id).collect();
        assert_eq!(own, [near, far]);

        let (agent, mut trace) = (ports[0].register(vendor()).unwrap(), lab.trace().unwrap());
        lab.add_fault(Fault::new(Effect::Drop).at("node0002")).unwrap();
        let get = madlab::Mad::new(Method::GET).single();
        let _pending = agent.send(lab.lid("node0002").unwrap(), get).unwrap();
        ports[0].status().unwrap();
        let lost = &trace.take().unwrap()[0];
        assert_eq!((lost.from_id, lost.to_id), (Some(near), Some(far)));
        assert_eq!(lab.stats().unwrap().buffer_holders[0].port_id, near);
    });
}

#[test]
fn a_route_has_the_id_of_the_port_that_would_drop_the_packet() {
    let lab = builder().start().unwrap();
    let route = lab.route("node0001", "999").unwrap();
    assert_eq!(route.dropped_id.map(|id| id.node), Some(lab.node("leaf001").unwrap().guid));
}

#[test]
fn an_id_names_its_port_to_the_lab() {
    here_and_served(|lab| {
        for name in ["node0007", "leaf002"] {
            let id = lab.open(name).unwrap().id().unwrap();
            assert_eq!(lab.open(&id.to_string()).unwrap().id(), Ok(id));
        }
    });
}

#[test]
fn a_traced_mad_and_a_captured_one_have_the_attribute_that_was_sent() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let lab = builder().pcap(file.path()).start().unwrap();
    let agent = lab.open("node0001").unwrap().register(Class::subnet()).unwrap();
    let mut trace = lab.trace().unwrap();
    let info: NodeInfo = agent.get(lab.lid("leaf002").unwrap(), 0).unwrap();
    lab.flush_capture().unwrap();

    let captured = CaptureReader::open(file.path()).unwrap().last().unwrap().unwrap();
    for response in [trace.take().unwrap().pop().unwrap(), captured] {
        assert_eq!((response.attribute(), response.data().len()), (Ok(info), 64));
        assert_says(response.attribute::<PortInfo>(), "has NodeInfo, not PortInfo");
        assert_eq!(response.vendor_header(), None);
    }
}

#[test]
fn a_capture_that_cannot_be_read_is_named() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, [b'x'; 100]).unwrap();
    for path in [file.path(), &file.path().with_extension("missing")] {
        assert_eq!(CaptureReader::open(path).unwrap_err().file(), Some(path));
    }
}

#[test]
fn only_the_first_segment_of_a_traced_transfer_has_an_attribute() {
    let lab = builder().start().unwrap();
    let (port, mut trace) = (lab.open("node0001").unwrap(), lab.trace().unwrap());
    type Record = madlab::attr::ib::NodeRecord;
    let table = madlab::SaClient::new(&port).unwrap().table(&madlab::Query::<Record>::all());
    let responses = trace.take().unwrap().into_iter().filter(|it| it.header().is_response());
    let read: Vec<madlab::Result<Record>> = responses.map(|it| it.attribute()).collect();
    assert_eq!(read[0], Ok(table.unwrap()[0]));
    assert!(read.len() > 1 && read[1..].iter().all(|it| matches!(it, Err(Error::Input(_)))));
}

#[test]
fn a_request_its_response_and_their_trace_have_the_vendor_header() {
    let Pair { lab, client, server, to } = Pair::new(vendor());
    let mut trace = lab.trace().unwrap();
    let (pending, request) = (client.request(to, Method::GET, &[]), server.recv().unwrap());
    request.reply(Status::OK, &[]).unwrap();
    let headers = [
        request.vendor_header(),
        pending.unwrap().wait().unwrap().vendor_header(),
        trace.take().unwrap()[0].vendor_header(),
    ];
    assert_eq!(headers.map(|header| header.unwrap().oui()), [0x1405; 3]);
}

#[test]
fn a_sender_has_the_receivers_key_for_the_partition_of_its_mad() {
    here_and_served(|lab| {
        let Pair { client, server, to, .. } = Pair::on(lab.clone(), vendor());
        let smp = client.port().register(Class::subnet()).unwrap();
        for (node, keys) in [("node0001", [0xffff, 0x8005, 0]), ("node0002", [0xffff, 0, 5])] {
            let keys = std::array::from_fn(|index| PKey(keys.get(index).copied().unwrap_or(0)));
            smp.set(lab.lid(node).unwrap(), 0, PKeyTable::default().set_keys(keys)).unwrap();
        }
        let within = Address::from(to).with_pkey(PKey(5));
        for (address, sent, received) in [(to.into(), 0xffff, 0xffff), (within, 0x8005, 5)] {
            let _pending = client.request(address, Method::GET, &[]).unwrap();
            assert_eq!(address.pkey(client.port()), Ok(PKey(sent)));
            assert_eq!(server.recv().unwrap().sender().pkey(server.port()), Ok(PKey(received)));
        }
        let stranger = within.with_pkey(PKey(6)).pkey(client.port());
        assert!(matches!(stranger, Err(Error::Send(_))));
    });
}
