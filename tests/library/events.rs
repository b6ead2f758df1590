//! A port in an event loop and in async tasks, in process and through a server.

use madlab::{Error, Port, Status};
use rustix::event::{PollFd, PollFlags, poll};

use crate::remote::serve;
use crate::*;

fn is_readable(port: &Port, within: Duration) -> bool {
    let mut entry = [PollFd::from_borrowed_fd(port.descriptor().unwrap(), PollFlags::IN)];
    poll(&mut entry, Some(&within.try_into().unwrap())).unwrap() == 1
}

fn here_and_served(test: impl Fn(Pair)) {
    let class = vendor().timeout(ms(600_000));
    test(Pair::on(Lab::builder().start().unwrap(), class));
    let served = serve(Lab::builder());
    test(Pair::on(served.lab.clone(), class));
}

#[test]
fn the_descriptor_is_readable_exactly_while_there_is_something_to_take() {
    here_and_served(|Pair { client, server, to, .. }| {
        let (asking, serving, long) = (client.port(), server.port(), ms(60_000));
        assert!(!is_readable(serving, ms(0)));
        let pending = client.request(to, Method::SET, &pattern(5000)).unwrap();
        assert!(is_readable(serving, long) && !is_readable(asking, ms(0)));
        drop(server.try_recv().unwrap().unwrap().reply(Status::OK, b"yes").unwrap());
        assert!(is_readable(asking, long) && pending.is_done(ms(0)));
        assert!(!is_readable(serving, ms(0)) && is_readable(asking, ms(0)));
        assert_eq!(pending.wait().unwrap().data(), b"yes");
        assert!(!is_readable(asking, ms(0)));

        let unanswered = client.request(Lid(999), Method::GET, &[]).unwrap();
        unanswered.set_timeout(ms(1));
        assert!(is_readable(asking, long));
        drop(unanswered);
        assert!(!is_readable(asking, ms(0)));
        asking.close();
        assert!(is_readable(asking, long));
    });
}

#[test]
fn a_watched_port_closes_when_dropped_and_tells_when_its_server_goes() {
    let served = serve(Lab::builder());
    let [dropped, kept] = ["node0001", "node0002"].map(|node| served.lab.open(node).unwrap());
    assert!(!is_readable(&dropped, ms(0)) && !is_readable(&kept, ms(0)));
    drop(dropped);
    crate::remote::eventually(|| served.lab.stats().unwrap().open_ports.len() == 2);
    drop(served.server);
    assert!(is_readable(&kept, ms(60_000)));
    assert_eq!(kept.status(), Err(Error::Disconnected));
}

mod tasks {
    use std::sync::Arc;

    use tokio::time::timeout;

    use super::*;

    fn run(test: impl Future<Output = ()>) {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
        runtime.block_on(async { timeout(ms(120_000), test).await.unwrap() });
    }

    #[test]
    fn one_thread_serves_and_awaits_thousands_of_requests() {
        here_and_served(|Pair { client, server, to, .. }| {
            run(async {
                let ask = |len| {
                    let pending = client.request(to, Method::SET, &pattern(len)).unwrap();
                    tokio::spawn(
                        async move { assert!(pending.await.unwrap().data() == pattern(len)) },
                    )
                };
                let askers: Vec<_> = (0..3000).map(ask).collect();
                for _ in &askers {
                    let request = server.recv_async().await.unwrap();
                    request.reply(Status::OK, request.data()).unwrap().await.unwrap();
                }
                for asker in askers {
                    asker.await.unwrap();
                }
                let sent = client.request(to, Method::SEND, &[]).unwrap().finish_async().await;
                assert_eq!(sent, Ok(None));
            })
        });
    }

    #[test]
    fn dropping_the_future_cancels_the_request() {
        here_and_served(|Pair { lab, client, to, .. }| {
            let in_flight = || {
                let ports = lab.stats().unwrap().open_ports;
                ports.iter().map(|port| port.sends_in_flight).sum::<usize>()
            };
            run(async {
                let mut response = client.request(to, Method::GET, &[]).unwrap().into_future();
                assert!(timeout(ms(5), &mut response).await.is_err());
                crate::remote::eventually(|| in_flight() == 1);
            });
            crate::remote::eventually(|| in_flight() == 0);
        });
    }

    #[test]
    fn unregistering_and_closing_wake_the_tasks_that_wait() {
        here_and_served(|Pair { client, server, to, .. }| {
            run(async {
                let (server, pending) = (Arc::new(server), client.request(to, Method::GET, &[]));
                server.recv_async().await.unwrap();
                let reader = Arc::clone(&server);
                let receiving = tokio::spawn(async move { reader.recv_async().await.map(drop) });
                let waiting = tokio::spawn(pending.unwrap().into_future());
                tokio::task::yield_now().await;
                server.unregister();
                client.port().close();
                assert_eq!(receiving.await.unwrap(), Err(Error::NoAgent));
                assert!(matches!(waiting.await.unwrap(), Err(Error::Cancelled | Error::Closed)));
            })
        });
    }
}
