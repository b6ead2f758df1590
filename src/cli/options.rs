//! The options of every command: which lab, and where on it.

use std::env;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use clap::ValueEnum;
use madlab::discovery::Subnet;
use madlab::exec::{HOST_VARIABLE, NODE_VARIABLE, SOCKET_VARIABLE};
use madlab::{
    Device, Flavor, Lab, Limits, NodeNameMap, Port, Profile, Rate, StateFile, SubnetManager,
    Topology,
};
use madlab_mad::wire::Description;

use crate::failure::{self, Failure, Outcome};
use crate::output::{Output, Progress, warn};
use crate::values::{is_stdin, number, output_path};

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
enum Manager {
    /// The subnet is routed and Active before the command goes on
    Builtin,
    /// Every port is left in Init, or as a saved lab has it
    None,
}

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Which lab")]
pub struct Options {
    /// Start a lab from this file, or standard input for -: the output of ibnetdiscover,
    /// iblinkinfo, ibdiagnet (or its folder) or opareport, opensm-subnet.lst, an ibsim net file, or a
    /// saved lab
    #[arg(short, long, value_name = "FILE", conflicts_with = "generate")]
    topology: Option<PathBuf>,
    /// Start a lab of fat-tree:RADIX,LEVELS[,HOSTS][,DOWN:UP], rail:HOSTS,RAILS[,RADIX],
    /// dragonfly+[:GROUPS,RADIX], star:HOSTS or torus:4x4x4
    #[arg(long, value_name = "SPEC")]
    generate: Option<String>,
    /// Join the lab that is served here; for serve, listen here [env: MADLAB_SOCKET]
    #[arg(long, value_name = "PATH")]
    socket: Option<PathBuf>,
    /// Use a real port of this machine, and no lab
    #[arg(long, value_name = "NAME[:PORT]", conflicts_with_all = [
        "topology", "generate", "socket", "on", "opa", "sm", "seed", "profile", "pcap",
        "cable_rate", "small_buffers", "jumbo_buffers", "state",
    ])]
    pub device: Option<String>,
    /// Where to attach; exec also takes a host, with all its adapters [default: where the file was captured, or its first host] [env: SIM_HOST]
    #[arg(long, value_name = "NODE[:PORT]")]
    on: Option<String>,
    /// Find and show nodes by the names in this file too. A running lab keeps them
    #[arg(long, value_name = "FILE")]
    node_name_map: Option<PathBuf>,
    #[arg(skip)]
    node_names: OnceLock<NodeNameMap>,
    /// Write one JSON object a line
    #[arg(long)]
    pub json: bool,

    /// Load forwarding tables or counters, as dump_fts, ibroute, ibqueryerrors, perfquery, OpenSM,
    /// ibdiagnet or opareport wrote them; repeatable
    #[arg(long, value_name = "FILE", help_heading = "A new lab")]
    state: Vec<PathBuf>,
    /// Make it Omni-Path
    #[arg(long, help_heading = "A new lab")]
    opa: bool,
    /// The rate of every cable, such as 4xNDR [default: 4xEDR, or as in the file]
    #[arg(long = "rate", value_name = "RATE", help_heading = "A new lab")]
    cable_rate: Option<Rate>,
    /// Who brings the subnet up [default: builtin]
    #[arg(long, help_heading = "A new lab")]
    sm: Option<Manager>,
    /// The seed of its faults [default: 0, or as in a saved lab]
    #[arg(long, value_name = "N", value_parser = number::<u64>, help_heading = "A new lab")]
    seed: Option<u64>,
    /// Give the hosts that fit a pattern a profile: a built-in one, TOML, or QUERY_DEV_CAP's block
    #[arg(long, value_name = "PATTERN=PROFILE", help_heading = "A new lab")]
    profile: Vec<String>,
    /// Capture its MADs for Wireshark
    #[arg(long, value_name = "FILE", help_heading = "A new lab")]
    pcap: Option<PathBuf>,
    /// The most buffers in its 256 B pool [default: 1048576]
    #[arg(long, value_name = "N", value_parser = number::<usize>, help_heading = "A new lab")]
    small_buffers: Option<usize>,
    /// The most buffers in its 2 KB pool [default: 262144]
    #[arg(long, value_name = "N", value_parser = number::<usize>, help_heading = "A new lab")]
    jumbo_buffers: Option<usize>,
}

fn variable(name: &str) -> Option<std::ffi::OsString> {
    env::var_os(name).filter(|value| !value.is_empty())
}

pub fn is_same_file(one: &Path, other: &Path) -> bool {
    let identity = |path: &Path| path.metadata().ok().map(|file| (file.dev(), file.ino()));
    identity(one).is_some() && identity(one) == identity(other)
}

pub fn read_topology(path: &Path) -> madlab::Result<Topology> {
    Ok(if is_stdin(path) {
        Topology::from_reader("standard input", std::io::stdin().lock())?
    } else {
        Topology::from_file(path)?
    })
}

fn read_state(path: &Path) -> madlab::Result<StateFile> {
    Ok(if is_stdin(path) {
        StateFile::from_reader("standard input", std::io::stdin().lock())?
    } else {
        StateFile::from_file(path)?
    })
}

impl Options {
    pub fn output(&self) -> Output {
        Output::new(self.json)
    }

    pub fn reads_stdin(&self) -> bool {
        self.input_files().any(is_stdin)
    }

    /// The files that the options name, to be read or to be captured to.
    pub fn files(&self) -> impl Iterator<Item = &Path> {
        self.input_files().chain(self.node_name_map.as_deref()).chain(self.pcap.as_deref())
    }

    fn input_files(&self) -> impl Iterator<Item = &Path> {
        self.topology.iter().chain(&self.state).map(PathBuf::as_path)
    }

    fn names_topology(&self) -> bool {
        self.topology.is_some() || self.generate.is_some()
    }

    /// The socket that was given, by option or by variable.
    pub fn socket(&self) -> Option<PathBuf> {
        self.socket.clone().or_else(|| variable(SOCKET_VARIABLE).map(Into::into))
    }

    /// The socket of the lab to join, unless the command is to start its own.
    pub fn joined(&self) -> Option<PathBuf> {
        self.socket().filter(|_| !self.names_topology())
    }

    fn refuse_device(&self) -> Outcome {
        match self.device {
            Some(_) => Err(Failure::usage(
                "this command needs a lab; --device is for send, recv, discover, check and sa",
            )),
            None => Ok(()),
        }
    }

    /// The lab that the command works on.
    pub fn lab(&self) -> Outcome<Lab> {
        self.refuse_device()?;
        if self.socket.is_some() && self.names_topology() {
            return Err(Failure::usage(
                "--socket joins a running lab, and --topology or --generate starts one; give one of them",
            ));
        }
        let Some(socket) = self.joined() else { return self.start() };
        let lab = Lab::connect(&socket)?;
        let for_new_labs = [
            ("--opa", self.opa && lab.flavor() != Flavor::Opa),
            ("--state", !self.state.is_empty()),
            ("--rate", self.cable_rate.is_some()),
            ("--sm", self.sm.is_some()),
            ("--seed", self.seed.is_some()),
            ("--profile", !self.profile.is_empty()),
            ("--pcap", self.pcap.is_some()),
            ("--small-buffers", self.small_buffers.is_some()),
            ("--jumbo-buffers", self.jumbo_buffers.is_some()),
        ];
        match for_new_labs.iter().find(|(_, given)| *given) {
            Some((option, _)) => Err(Failure::usage(format!(
                "{option} is for a new lab, but this command joins the one at {}; give it to the command that starts that lab",
                socket.display()
            ))),
            None => {
                self.node_names()?.map_or(Ok(()), |names| lab.set_node_names(names))?;
                Ok(lab)
            }
        }
    }

    /// The map of `--node-name-map`, which is read once, since it may be a pipe. Without that option
    /// it is the map that the lab of [`Options::port`] has.
    pub fn node_names(&self) -> Outcome<Option<&NodeNameMap>> {
        let Some(path) = &self.node_name_map else { return Ok(self.node_names.get()) };
        if self.node_names.get().is_none() {
            _ = self.node_names.set(NodeNameMap::from_file(path).map_err(Failure::usage)?);
        }
        Ok(self.node_names.get())
    }

    /// Gives the nodes that discovery found their names from the map, as `ibnetdiscover` does.
    pub fn name_nodes(&self, subnet: &mut Subnet) -> Outcome {
        let Some(names) = self.node_names()? else { return Ok(()) };
        for node in &mut subnet.nodes {
            node.description = names.name(node.guid).map_or(node.description, Description::new);
        }
        Ok(())
    }

    /// The lab, for a command that has no lasting effect on a lab of its own.
    pub fn running_lab(&self) -> Outcome<Lab> {
        let lab = self.lab()?;
        if self.joined().is_none() {
            warn(
                "this lab is the command's own, and ends with it; to join a running one, give --socket",
            );
        }
        Ok(lab)
    }

    /// For a command whose result could be taken for that of the user's own lab or cluster.
    pub fn warn_of_default_lab(&self) {
        if self.device.is_none() && self.socket().is_none() && !self.names_topology() {
            warn("no lab was named, so this is a new fat-tree:8,2; give --topology or --socket");
        }
    }

    /// Starts a new lab.
    pub fn start(&self) -> Outcome<Lab> {
        self.refuse_device()?;
        let mut limits = Limits::default();
        limits.small_buffers = self.small_buffers.unwrap_or(limits.small_buffers);
        limits.jumbo_buffers = self.jumbo_buffers.unwrap_or(limits.jumbo_buffers);
        let mut builder = Lab::builder().limits(limits);
        if let Some(seed) = self.seed {
            builder = builder.seed(seed);
        }
        if self.input_files().filter(|path| is_stdin(path)).count() > 1 {
            return Err(Failure::usage("only one file can be read from standard input"));
        }
        if let Some(path) = &self.topology {
            builder = match is_stdin(path) {
                true => builder.topology_reader("standard input", std::io::stdin().lock())?,
                false => builder.topology_file(path)?,
            };
        }
        if let Some(spec) = &self.generate {
            builder = builder.generate(spec)?;
        }
        for path in &self.state {
            builder = builder.state(read_state(path)?);
        }
        for given in &self.profile {
            let (pattern, name) = given.split_once('=').unwrap_or(("*", given));
            builder = builder.profile(pattern, Profile::load(name).map_err(Failure::usage)?);
        }
        if self.opa {
            builder = builder.flavor(Flavor::Opa);
        }
        if let Some(rate) = self.cable_rate {
            builder = builder.rate(rate);
        }
        if self.sm == Some(Manager::None) {
            builder = builder.subnet_manager(SubnetManager::None);
        }
        if let Some(path) = &self.pcap {
            let is_overwritten = |input: &Path| {
                is_same_file(if is_stdin(input) { Path::new("/dev/stdin") } else { input }, path)
            };
            if self.topology.as_deref().is_some_and(is_overwritten) {
                return Err(Failure::usage("--pcap would overwrite the topology file"));
            }
            if self.state.iter().any(|state| is_overwritten(state)) {
                return Err(Failure::usage("--pcap would overwrite a state file"));
            }
            builder =
                builder.pcap(output_path(path)?).on_capture_cut(failure::report_from_background);
        }
        if let Some(names) = self.node_names()? {
            builder = builder.node_names(names.clone());
        }
        let mut progress = Progress::new();
        let lab = builder.start_with(move |activity| progress.show(activity))?;
        lab.warnings().iter().for_each(warn);
        Ok(lab)
    }

    /// The node to attach to, unless it is the default one.
    pub fn node(&self) -> Option<String> {
        let text = |name: std::ffi::OsString| name.to_string_lossy().into();
        let inherited = || variable("SIM_HOST").or_else(|| self.set_by_exec(HOST_VARIABLE));
        self.on.clone().or_else(|| inherited().map(text))
    }

    /// The host or node to run a program on. A name from an outer `exec` may be a description that
    /// has been replaced since; then it is that node's id.
    pub fn host(&self, lab: &Lab) -> Option<String> {
        let name = self.node()?;
        let id = self.set_by_exec(NODE_VARIABLE).filter(|_| self.inherits_node());
        let id = id.filter(|_| lab.host(&name).is_err() && lab.open(&name).is_err());
        Some(id.map_or(name, |id| id.to_string_lossy().into()))
    }

    fn inherits_node(&self) -> bool {
        self.on.is_none() && variable("SIM_HOST").is_none()
    }

    /// A name that `exec` has set is one in its own lab, and means nothing in another.
    fn set_by_exec(&self, name: &str) -> Option<std::ffi::OsString> {
        variable(name).filter(|_| self.socket.is_none() && self.joined().is_some())
    }

    /// Opens the node to attach to. If the name is from `exec`, it may be that of a host of several
    /// adapters, or a description that has been replaced; then the first adapter is opened.
    fn open(&self, lab: &Lab) -> madlab::Result<Port> {
        let Some(node) = self.node() else { return lab.open_default() };
        match (lab.open(&node), self.set_by_exec(NODE_VARIABLE)) {
            (Err(_), Some(id)) if self.inherits_node() => lab.open(&id.to_string_lossy()),
            (opened, _) => opened,
        }
    }

    /// The port to work on, and the lab that it is in, unless it is a real one.
    pub fn port(&self) -> Outcome<(Port, Option<Lab>)> {
        if let Some(name) = &self.device {
            return Ok((Device::find(name)?.open()?, None));
        }
        let lab = self.lab()?;
        // The server of an earlier release has no names to give.
        if let (None, Ok(names)) = (self.node_names.get(), lab.node_names()) {
            _ = self.node_names.set(names);
        }
        Ok((self.open(&lab)?, Some(lab)))
    }
}
