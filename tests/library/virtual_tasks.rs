//! Async tasks on the virtual clock.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::task::{Context, Wake, Waker};

use madlab::attr::ib::NodeInfo;
use madlab::{Effect, Error, Fault, Mad, Status};
use tokio::runtime::Builder as Runtime;

use crate::*;

const NOBODY: Lid = Lid(999);

fn run_on(mut runtime: Runtime, test: impl Future<Output = ()>) {
    let runtime = runtime.enable_time().build().unwrap();
    runtime.block_on(async { tokio::time::timeout(ms(120_000), test).await.unwrap() });
}

fn run(test: impl Future<Output = ()>) {
    run_on(Runtime::new_current_thread(), test);
}

/// Answers each request, after a pause in real time.
async fn echo(server: Agent, pause: Duration) {
    while let Ok(request) = server.recv_async().await {
        tokio::time::sleep(pause).await;
        request.reply(Status::OK, request.data()).unwrap();
    }
}

fn timed_out<T>(result: madlab::Result<T>) -> bool {
    matches!(result, Err(Error::TimedOut { .. }))
}

#[test]
fn a_lost_request_times_out_even_on_a_runtime_without_timers() {
    let Pair { lab, client, .. } = Pair::new(vendor().retries(3599));
    let pending = client.request(NOBODY, Method::GET, &[]).unwrap();
    let runtime = Runtime::new_current_thread().build().unwrap();
    assert!(timed_out(runtime.block_on(pending.into_future())));
    assert_eq!(lab.now(), Ok(ms(3_600_000)));
}

#[test]
fn each_task_sees_the_time_at_which_its_request_ended() {
    let Pair { lab, client, .. } = Pair::new(vendor().retries(0));
    run(async {
        let tasks = [300, 100, 200].map(|timeout| {
            let pending = client.send(NOBODY, Mad::new(Method::GET).timeout(ms(timeout))).unwrap();
            let lab = lab.clone();
            tokio::spawn(async move { (timed_out(pending.await), lab.now().unwrap()) })
        });
        for (task, timeout) in tasks.into_iter().zip([300, 100, 200]) {
            assert_eq!(task.await.unwrap(), (true, ms(timeout)));
        }
    });
}

#[test]
fn the_clock_stands_still_while_another_task_answers() {
    for runtime in [Runtime::new_current_thread(), Runtime::new_multi_thread()] {
        let Pair { lab, client, server, to } = Pair::new(vendor().timeout(ms(1)).retries(0));
        run_on(runtime, async {
            tokio::spawn(async {
                tokio::time::sleep(ms(5)).await;
                echo(server, ms(2)).await;
            });
            for _ in 0..20 {
                let response = client.request(to, Method::GET, b"ping").unwrap().await;
                assert_eq!(response.unwrap().data(), b"ping");
            }
            assert_eq!(lab.now(), Ok(ms(0)));
        });
    }
}

#[test]
fn a_lost_request_does_not_take_one_that_is_being_answered_with_it() {
    let Pair { client, server, to, .. } = Pair::new(vendor().retries(0));
    run(async {
        tokio::spawn(echo(server, ms(5)));
        let [lost, served] = [NOBODY, to].map(|to| client.request(to, Method::GET, &[]).unwrap());
        assert!(timed_out(lost.await));
        assert!(served.await.is_ok());
    });
}

#[test]
fn of_thousands_of_tasks_only_those_whose_requests_are_lost_time_out() {
    for runtime in [Runtime::new_current_thread(), Runtime::new_multi_thread()] {
        let Pair { client, server, to, .. } = Pair::new(vendor().retries(0));
        let client = Arc::new(client);
        run_on(runtime, async {
            let ask = |to| {
                let (client, get) = (Arc::clone(&client), Mad::new(Method::GET).single());
                (to, tokio::spawn(async move { client.send(to, get).unwrap().await }))
            };
            let tasks: Vec<_> = [to, NOBODY].into_iter().cycle().take(2000).map(ask).collect();
            tokio::spawn(async move {
                while let Ok(request) = server.recv_async().await {
                    request.reply(Status::OK, &[]).unwrap();
                }
            });
            for (to, task) in tasks {
                assert_eq!(timed_out(task.await.unwrap()), to == NOBODY);
            }
        });
    }
}

#[test]
fn delayed_mads_arrive_on_time() {
    let Pair { lab, client, server, to } = Pair::new(vendor());
    lab.add_fault(Fault::new(Effect::Delay(ms(70))).at("node0002")).unwrap();
    run(async {
        let pending = client.request(to, Method::GET, &[]).unwrap();
        let request = server.recv_async().await.unwrap();
        assert_eq!(lab.now(), Ok(ms(70)));
        request.reply(Status::OK, &[]).unwrap();
        assert!(pending.await.is_ok());
        assert_eq!(lab.now(), Ok(ms(140)));
    });
}

#[test]
fn a_receive_that_sleeps_wakes_for_a_mad_that_is_delayed_later() {
    let Pair { lab, client, server, to } = Pair::new(vendor());
    lab.add_fault(Fault::new(Effect::Delay(ms(600_000))).at("node0002")).unwrap();
    run(async {
        let receiving = tokio::spawn(async move { server.recv_async().await.is_ok() });
        tokio::task::yield_now().await;
        let _sent = client.send(to, Mad::new(Method::SEND).single()).unwrap();
        assert!(receiving.await.unwrap());
        assert_eq!(lab.now(), Ok(ms(600_000)));
    });
}

#[test]
fn a_request_that_is_dropped_is_retried_and_times_out() {
    let Pair { lab, client, server, to } = Pair::new(vendor());
    run(async {
        let dropping = tokio::spawn(async move {
            for _ in 0..4 {
                drop(server.recv_async().await.unwrap());
            }
            server
        });
        let pending = client.send(to, Mad::new(Method::GET).single()).unwrap();
        assert!(timed_out(pending.await));
        assert_eq!(lab.now(), Ok(ms(4000)));
        dropping.await.unwrap();
    });
}

#[test]
fn a_request_that_is_never_read_or_never_answered_times_out() {
    let Pair { client, server, to, .. } = Pair::new(vendor().retries(3599));
    run(async {
        let [held, unread] = [(); 2].map(|()| client.send(to, Mad::new(Method::GET).single()));
        let _request = server.recv_async().await.unwrap();
        assert!(timed_out(held.unwrap().await) && timed_out(unread.unwrap().await));
    });
}

#[test]
fn a_pipeline_moves_the_clock() {
    let Pair { client, to, .. } = Pair::new(vendor());
    let mut pipeline = client.port().pipeline(Class::subnet(), 1).unwrap();
    for lid in [NOBODY, to] {
        pipeline.send(lid, Mad::get::<NodeInfo>(), ()).unwrap();
    }
    run(async {
        assert!(timed_out(pipeline.next_async().await.unwrap().1));
        assert!(pipeline.next_async().await.unwrap().1.is_ok());
    });
}

#[derive(Default)]
struct Wakes(AtomicUsize);

impl Wake for Wakes {
    fn wake(self: Arc<Self>) {
        self.0.fetch_add(1, Relaxed);
    }
}

/// Polls a receive until it no longer asks to be polled again, which it must come to.
fn receive_until_it_sleeps(server: &Agent) {
    let wakes = Arc::<Wakes>::default();
    let (waker, mut receive) = (Waker::from(Arc::clone(&wakes)), Box::pin(server.recv_async()));
    let sleeps = (0..10_000).any(|_| {
        assert!(receive.as_mut().poll(&mut Context::from_waker(&waker)).is_pending());
        wakes.0.swap(0, Relaxed) == 0
    });
    assert!(sleeps);
}

#[test]
fn a_receive_with_nothing_due_sleeps_and_leaves_the_clock_alone() {
    let Pair { lab, client, server, to } = Pair::new(vendor());
    client.port().register(Class::subnet()).unwrap().get::<NodeInfo>(to, 0).unwrap();
    receive_until_it_sleeps(&server);
    assert_eq!(lab.now(), Ok(ms(0)));
}

#[test]
fn a_receive_sleeps_after_a_minute_of_traps_and_sweeps_that_repeat() {
    for effect in [Effect::Drop, Effect::Delay(ms(5000))] {
        let Pair { lab, server, .. } = Pair::on(builder().start().unwrap(), vendor());
        lab.add_fault(Fault::new(effect).at("leaf008")).unwrap();
        lab.link_down("node0032").unwrap();
        lab.link_down("node0003").unwrap();
        receive_until_it_sleeps(&server);
        assert!((ms(30_000)..ms(90_000)).contains(&lab.now().unwrap()), "{:?}", lab.now());
    }
}

#[test]
fn the_clock_stands_still_while_a_task_answers_a_hand_over() {
    let Pair { lab, client, .. } = Pair::new(vendor().retries(0));
    let switch = lab.hand_over_class("switch001", vendor()).unwrap();
    run(async {
        tokio::spawn(async move {
            while let Ok(request) = switch.recv_async().await {
                tokio::time::sleep(ms(5)).await;
                request.reply(Status::OK, &[]).unwrap();
            }
        });
        let pending = client.request(lab.lid("switch001").unwrap(), Method::GET, &[]).unwrap();
        assert!(pending.await.is_ok());
        assert_eq!(lab.now(), Ok(ms(0)));
    });
}
