//! Many SMPs in flight, in the window that the public `Pipeline` has too.

pub(crate) use madlab_umad::Window as Pipeline;

/// How many responses a task deals with in one poll. With a window of requests on top, the sends of
/// one poll still fit a send queue of the default depth.
pub(crate) const BATCH: usize = 64;
