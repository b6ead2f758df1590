//! The pools, used from several threads.

#![cfg(loom)]

use loom::thread;
use madlab_mad::pool::Pools;
use madlab_mad::wire::MadSize;

#[test]
fn buffers_that_other_threads_drop_are_never_shared_lost_or_beyond_the_capacity() {
    loom::model(|| {
        let mut pools = Pools::new(2, 0);
        let mut take = |mark: u8| pools.fill(MadSize::Small, &[mark], &[], 1).ok();
        let holders = [1, 2].map(|mark| {
            let buffer = take(mark).unwrap();
            thread::spawn(move || assert_eq!(buffer[..], [mark]))
        });
        let held: Vec<_> = (3..6).filter_map(|mark| Some((take(mark)?, mark))).collect();
        holders.into_iter().for_each(|holder| holder.join().unwrap());
        assert!(held.iter().all(|(buffer, mark)| buffer[..] == [*mark]));

        let stats = pools.stats(MadSize::Small);
        assert_eq!((stats.peak, stats.in_use), (2, held.len()));
        assert_eq!(
            (stats.allocations, stats.refusals),
            (2 + held.len() as u64, 3 - held.len() as u64)
        );
        held.into_iter().for_each(|(buffer, _)| pools.recycle(buffer));
        assert_eq!(pools.stats(MadSize::Small).in_use, 0);
    });
}
