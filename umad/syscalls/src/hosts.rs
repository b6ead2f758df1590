//! Which host each process is on.
//!
//! A process can have only one filter with a listener. So a nested `exec` installs none. It tells
//! the outer one, which from then on serves that process and its descendants from another directory.

use std::iter::successors;
use std::path::Path;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use rustix::io::Errno;

use crate::caller::Caller;
use crate::errno_of;

#[derive(Debug)]
pub struct Hosts {
    /// The directory of the outermost `exec`'s host.
    outer: Arc<Path>,
    /// The processes that have moved to another host: when each started, and that host's directory.
    nested: FxHashMap<Caller, (u64, Arc<Path>)>,
}

impl Hosts {
    /// `root` must have no link in it.
    pub fn new(root: &Path) -> Self {
        Self { outer: root.into(), nested: FxHashMap::default() }
    }

    /// Moves a process and its descendants to the host whose directory is `root`, taken from `/`.
    pub fn attach(&mut self, caller: Caller, root: &Path) -> Result<(), Errno> {
        // Its files would be opened with this process's rights.
        if !caller.is_own_user() {
            return Err(Errno::PERM);
        }
        let root = Path::new("/").join(root).canonicalize().map_err(errno_of)?;
        let process = caller.process().ok_or(Errno::SRCH)?;
        let (_, start) = process.parent_and_start().ok_or(Errno::SRCH)?;
        self.nested.retain(|other, (start, _)| {
            other.parent_and_start().is_some_and(|(_, now)| now == *start)
        });
        if *root != *self.outer {
            self.nested.insert(process, (start, root.into()));
        }
        Ok(())
    }

    /// Whether a host's directory is that of a nested `exec`.
    pub fn is_nested(&self, root: &Path) -> bool {
        *self.outer != *root
    }

    /// The directory of the host of the nearest ancestor that has one.
    pub fn root_of(&self, caller: Caller) -> Arc<Path> {
        if self.nested.is_empty() {
            return Arc::clone(&self.outer);
        }
        let look_up = |process: Caller| Some((process, process.parent_and_start()?));
        let mut line =
            successors(caller.process().and_then(look_up), |&(_, (parent, _))| look_up(parent));
        let nested = line.find_map(|(process, (_, start))| {
            self.nested.get(&process).filter(|(own_start, _)| *own_start == start)
        });
        Arc::clone(nested.map_or(&self.outer, |(_, root)| root))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_process_takes_its_descendants_to_its_host_and_not_its_parent() {
        let mut child = std::process::Command::new("sleep").arg("100").spawn().unwrap();
        let mut hosts = Hosts::new("/".as_ref());
        hosts.attach(Caller(std::process::id()), "dev".as_ref()).unwrap();
        let line = [child.id(), std::process::id(), std::os::unix::process::parent_id()];
        let roots = line.map(|process| hosts.root_of(Caller(process)).to_str().unwrap().to_owned());
        child.kill().and_then(|()| child.wait()).unwrap();
        assert_eq!(roots, ["/dev", "/dev", "/"]);
    }

    #[test]
    fn a_later_process_with_the_same_id_is_not_on_that_host() {
        let (mut hosts, own) = (Hosts::new("/".as_ref()), Caller(std::process::id()));
        hosts.attach(own, "dev".as_ref()).unwrap();
        hosts.nested.get_mut(&own).unwrap().0 -= 1;
        assert_eq!(&*hosts.root_of(own), Path::new("/"));
    }
}
