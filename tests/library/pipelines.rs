//! Many requests at once: a pipeline, and waiting for whichever ends first.

use madlab::attr::ib::{NodeInfo, PortCounters};
use madlab::{Error, Mad, PKey, Pending, Pipeline, Status};

use crate::remote::serve;
use crate::*;

const NOBODY: Lid = Lid(999);

fn on_each_backend(test: impl Fn(Pair)) {
    let class = vendor().timeout(ms(600_000));
    test(Pair::new(class));
    test(Pair::with(Lab::builder(), class));
    let served = serve(Lab::builder());
    test(Pair::on(served.lab.clone(), class));
}

/// A pipeline with the requests 0, 1 and so on, each of which carries its number.
fn numbered(pair: &Pair, window: usize, count: u8) -> Pipeline<u8> {
    let mut pipeline = pair.client.port().pipeline(vendor().timeout(ms(600_000)), window).unwrap();
    for number in 0..count {
        pipeline.send(pair.to, Mad::new(Method::GET).data(&[number]), number).unwrap();
    }
    pipeline
}

fn in_flight(lab: &Lab) -> usize {
    lab.stats().unwrap().open_ports.iter().map(|port| port.sends_in_flight).sum()
}

#[test]
fn requests_come_back_with_their_tags_in_the_order_in_which_they_end() {
    on_each_backend(|pair| {
        let pipeline = numbered(&pair, 3, 3);
        let requests = [(); 3].map(|()| pair.server.recv().unwrap());
        for request in [2, 0, 1].map(|index| &requests[index]) {
            request.reply(Status::OK, request.data()).unwrap().wait().unwrap();
        }
        let ended: Vec<_> = pipeline.map(|(tag, end)| (tag, end.unwrap().data()[0])).collect();
        assert_eq!(ended, [(2, 2), (0, 0), (1, 1)]);
    });
}

#[test]
fn no_more_than_the_window_is_in_flight_and_the_rest_go_in_order() {
    let pair = Pair::new(vendor());
    let mut pipeline = numbered(&pair, 4, 10);
    for number in 0..10 {
        assert_eq!(in_flight(&pair.lab), (10 - number).min(4));
        assert_eq!((pipeline.len(), pipeline.has_room()), (10 - number, number > 6));
        let request = pair.server.recv().unwrap();
        assert_eq!(usize::from(request.data()[0]), number);
        request.reply(Status::OK, &[]).unwrap();
        assert_eq!(usize::from(pipeline.next().unwrap().0), number);
    }
    assert!(pipeline.is_empty() && pipeline.next().is_none());
}

#[test]
fn the_others_go_past_a_request_that_is_lost() {
    let Pair { lab, client, to, .. } = Pair::new(vendor());
    let mut pipeline = client.port().pipeline(Class::subnet(), 2).unwrap();
    for lid in [NOBODY, to, to, to] {
        pipeline.send(lid, Mad::get::<NodeInfo>(), lid).unwrap();
    }
    let ended: Vec<_> = pipeline.map(|(lid, end)| (lid, end.is_ok(), lab.now().unwrap())).collect();
    let answered = (to, true, ms(0));
    assert_eq!(ended, [answered, answered, answered, (NOBODY, false, ms(4000))]);
}

#[test]
fn a_wait_that_runs_out_loses_no_request() {
    on_each_backend(|pair| {
        let mut pipeline = numbered(&pair, 1, 1);
        assert!(pipeline.next_timeout(ms(1)).is_none());
        pair.server.recv().unwrap().reply(Status::OK, &[]).unwrap();
        assert!(matches!(pipeline.next_timeout(ms(60_000)), Some((0, Ok(_)))));
    });
}

#[test]
fn a_request_that_the_port_refuses_comes_back_with_its_tag() {
    on_each_backend(|pair| {
        let mut pipeline = numbered(&pair, 1, 1);
        let stranger = madlab::Address::from(pair.to).with_pkey(PKey(0x8123));
        pipeline.send(stranger, Mad::new(Method::GET), 1).unwrap();
        pair.server.recv().unwrap().reply(Status::OK, &[]).unwrap();
        let ended: Vec<_> = pipeline.collect();
        assert!(matches!(ended[..], [(0, Ok(_)), (1, Err(Error::Send(_)))]), "{ended:?}");
    });
}

#[test]
fn every_request_comes_back_from_a_port_that_is_closed() {
    on_each_backend(|pair| {
        let pipeline = numbered(&pair, 2, 4);
        pair.client.port().close();
        let ended: Vec<_> = pipeline.collect();
        assert_eq!(ended, [0, 1, 2, 3].map(|tag| (tag, Err(Error::Closed))));
    });
}

#[test]
fn dropping_a_pipeline_cancels_its_requests() {
    on_each_backend(|pair| {
        drop(numbered(&pair, 2, 4));
        assert_eq!(in_flight(&pair.lab), 0);
    });
}

#[test]
fn a_pipeline_neither_serves_nor_sends_what_has_no_response() {
    let pair = Pair::new(vendor());
    assert_says(
        pair.client.port().pipeline::<()>(vendor().serving([Method::GET]), 1),
        "only sends",
    );
    let mut pipeline = numbered(&pair, 1, 0);
    assert_says(pipeline.send(pair.to, Mad::new(Method::SEND), 0), "expects no response");
    assert!(pipeline.is_empty());
}

#[test]
fn a_task_takes_from_a_pipeline() {
    on_each_backend(|pair| {
        let mut pipeline = numbered(&pair, 2, 5);
        tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(async {
            tokio::spawn(async move {
                while let Ok(request) = pair.server.recv_async().await {
                    request.reply(Status::OK, request.data()).unwrap();
                }
            });
            for number in 0..5 {
                let (tag, response) = pipeline.next_async().await.unwrap();
                assert_eq!((tag, response.unwrap().data()[0]), (number, number));
            }
            assert!(pipeline.next_async().await.is_none());
        });
    });
}

#[test]
fn wait_any_gives_the_request_that_is_done() {
    on_each_backend(|Pair { client, server, to, lab: _lab }| {
        let requests = [NOBODY, to, NOBODY].map(|to| client.request(to, Method::GET, &[]).unwrap());
        server.recv().unwrap().reply(Status::OK, &[]).unwrap();
        assert_eq!(Pending::wait_any(&requests), Ok(1));
        requests[2].set_timeout(ms(1));
        assert_eq!(Pending::wait_any([&requests[0], &requests[2]]), Ok(1));
    });
}

#[test]
fn wait_any_needs_requests_of_one_port() {
    let Pair { client, server, .. } = Pair::new(vendor());
    let requests = [&client, &server].map(|agent| agent.request(NOBODY, Method::GET, &[]).unwrap());
    assert_says(Pending::wait_any(&requests), "several open ports");
    assert_says(Pending::wait_any([]), "no request");
}

#[test]
fn a_get_carries_the_attribute_that_it_is_given() {
    let lab = builder().start().unwrap();
    let agent = lab.open("node0001").unwrap().register(Class::performance()).unwrap();
    lab.set_counter("leaf001:3", madlab::Counter::SymbolErrorCounter, 7).unwrap();
    let wanted = *PortCounters::default().set_port_select(3);
    assert_eq!(agent.get_with(lab.lid("leaf001").unwrap(), 0, &wanted).unwrap().symbol_errors(), 7);
}
