//! The pools, used from several threads.

#![cfg(loom)]

use loom::thread;
use madlab_mad::pool::Pools;
use madlab_mad::wire::MadSize;

#[test]
fn threads_never_share_a_buffer_or_exceed_the_capacity() {
    loom::model(|| {
        let pools = Pools::new(2, 1);
        let take = |mark: u8| {
            let pools = pools.clone();
            move || pools.fill(MadSize::Small, &[mark], &[], 1).map(|buffer| (buffer, mark))
        };
        let (keeps, returns) = (thread::spawn(take(1)), take(2));
        let returns = thread::spawn(move || returns().is_ok());
        let mine = take(3)();
        let (kept, returned) = (keeps.join().unwrap(), returns.join().unwrap());
        let held: Vec<_> = [mine, kept].into_iter().flatten().collect();
        assert!(held.iter().all(|(buffer, mark)| buffer[..] == [*mark]));

        let stats = pools.stats(MadSize::Small);
        assert!(stats.peak <= 2 && stats.in_use == held.len());
        assert_eq!(
            (stats.allocations, stats.allocations + stats.refusals),
            (held.len() as u64 + u64::from(returned), 3)
        );
        drop(held);
        assert_eq!(pools.stats(MadSize::Small).in_use, 0);
    });
}
