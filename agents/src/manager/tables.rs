//! The forwarding tables of a sweep, in the order in which they are sent.

use std::sync::Arc;

use crossbeam_channel::Receiver;

use super::routing::Router;

/// Below this many switches, all the tables take less time than starting a thread does.
const SWITCHES_FOR_A_THREAD: usize = 64;
/// How many tables the thread works out before they are asked for.
const AHEAD: usize = 8;

/// Gives the table of each switch in turn. On a large subnet another thread works them out, while
/// this one sends those before them.
#[derive(Debug, Default)]
pub(super) struct Tables {
    pub router: Arc<Router>,
    /// The thread ends when this is dropped.
    ready: Option<Receiver<Vec<u8>>>,
    given: usize,
}

impl Tables {
    pub fn new(router: Router) -> Self {
        let router = Arc::new(router);
        let ready = (router.switches.len() >= SWITCHES_FOR_A_THREAD).then(|| {
            let (router, (sender, ready)) =
                (Arc::clone(&router), crossbeam_channel::bounded(AHEAD));
            let work = move || {
                (0..router.switches.len()).try_for_each(|switch| sender.send(router.table(switch)))
            };
            // If there is no thread to be had, the channel is closed, and `next` does its work.
            _ = std::thread::Builder::new().name("routing".into()).spawn(work);
            ready
        });
        Self { router, ready, given: 0 }
    }

    /// Tables that are worked out only if they are asked for.
    pub fn on_demand(router: Router) -> Self {
        Self { router: Arc::new(router), ready: None, given: 0 }
    }

    /// The next switch's node, and its table.
    pub fn next(&mut self) -> Option<(usize, Vec<u8>)> {
        let node = *self.router.switches.get(self.given)?;
        let ready = self.ready.as_ref().and_then(|ready| ready.recv().ok());
        let table = ready.unwrap_or_else(|| self.router.table(self.given));
        self.given += 1;
        Some((node, table))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_thread_gives_the_tables_that_the_router_does() {
        let mut tables = Tables::new(Router::ring(SWITCHES_FOR_A_THREAD as u16));
        assert!(tables.ready.is_some());
        let router = Arc::clone(&tables.router);
        let expected = (0..SWITCHES_FOR_A_THREAD).map(|switch| (switch, router.table(switch)));
        assert!(std::iter::from_fn(|| tables.next()).eq(expected));
    }
}
