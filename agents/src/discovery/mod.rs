//! Finding out what a subnet holds, by directed-route SMPs alone.

mod format;
mod subnet;
mod walk;

use std::time::Duration;

use madlab_umad::{Class, Endpoint, File, Port, Progress, Result, Task, Window};

pub use subnet::{Node, NodePort, Problem, Subnet};
pub(crate) use subnet::{PortInfo, SwitchInfo};
pub(crate) use walk::Walk;

/// How a subnet is to be discovered.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Discovery {
    class: Class,
    window: usize,
    m_key: u64,
}

impl Default for Discovery {
    /// 16 SMPs at a time, each waiting 1 s and retried 3 times.
    fn default() -> Self {
        Self { class: Class::subnet(), window: 16, m_key: 0 }
    }
}

impl Discovery {
    /// Sets how long each attempt waits.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { class: self.class.timeout(timeout), ..self }
    }

    /// Sets how many attempts follow the first.
    pub fn retries(self, retries: u32) -> Self {
        Self { class: self.class.retries(retries), ..self }
    }

    /// Sets how many SMPs are in flight. Real switches drop them when there are too many.
    pub fn window(self, window: usize) -> Self {
        Self { window, ..self }
    }

    /// Sets the M_Key that the SMPs carry.
    pub fn m_key(self, m_key: u64) -> Self {
        Self { m_key, ..self }
    }

    /// Walks the subnet from `port`. What does not answer is left out, and listed in
    /// [`Subnet::problems`]; only the port's own node has to.
    pub fn run(self, port: &Port) -> Result<Subnet> {
        self.run_with(port, |_| {})
    }

    /// The same, telling `progress` now and then how many nodes have been found.
    pub fn run_with(self, port: &Port, mut progress: impl FnMut(usize)) -> Result<Subnet> {
        let mut task = self.start();
        port.run(&mut task, |task| {
            progress(task.walk.as_ref().map_or(0, |(walk, _)| walk.found()))
        })?;
        task.finish()
    }

    /// The same as a task, for a caller that has an open file and no [`Port`].
    #[doc(hidden)]
    pub fn start(self) -> Discovering {
        Discovering { plan: self, walk: None }
    }
}

/// A discovery that is under way.
#[derive(Debug)]
pub struct Discovering {
    plan: Discovery,
    walk: Option<(Walk, Window<walk::Job>)>,
}

impl Discovering {
    /// What it has found.
    pub fn finish(self) -> Result<Subnet> {
        self.walk.map_or(Ok(Subnet::default()), |(walk, _)| walk.finish())
    }
}

impl Task for Discovering {
    fn poll(&mut self, file: &mut dyn File) -> Result<Progress> {
        if self.walk.is_none() {
            let window = Window::new(Endpoint::register(file, self.plan.class)?, self.plan.window);
            self.walk = Some((Walk::new(file.kind().subnet, self.plan.m_key), window));
        }
        self.walk.as_mut().map_or(Ok(Progress::Done), |(walk, window)| walk.poll(file, window))
    }
}

pub(crate) use walk::Job;
