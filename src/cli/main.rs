//! The `madlab` program.

mod commands;
mod failure;
mod help;
mod logging;
mod options;
mod output;
mod show;
mod values;

use std::process::ExitCode;

use clap::{ArgAction, FromArgMatches, Parser, Subcommand};

use commands::*;
use failure::{Failure, Outcome};

/// Linux's InfiniBand and Omni-Path MAD stack, on an emulated fabric.
///
/// A MAD is a management datagram, and a lab is one emulated subnet.
/// A command joins the lab at --socket or MADLAB_SOCKET, or starts one of its own from --topology
/// or --generate. With none of these it starts fat-tree:8,2, whose hosts are node0001 to node0032.
#[derive(Debug, Parser)]
#[command(name = "madlab", version, max_term_width = 100)]
#[command(after_help = "Examples:
  madlab send node-info --to node0002
  madlab exec -t cluster.topo -- iblinkinfo
  madlab check -t cluster.topo
  madlab map -t cluster.topo -o map.html")]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Log to standard error; -vv and -vvv say more [env: MADLAB_LOG]
    #[arg(short, long, global = true, action = ArgAction::Count, help_heading = "Logging")]
    verbose: u8,
}

#[derive(Debug, Subcommand)]
enum Command {
    /// Send a MAD, and show the response
    Send(Box<send::Args>),
    /// Receive requests, and answer each with an empty success
    Recv(recv::Args),
    /// Walk the fabric by directed-route MADs
    Discover(discover::Args),
    /// Find what is wrong with a fabric: its routes, links, addresses, managers and errors
    Check(check::Args),
    /// Draw a fabric, as a page to explore or as a picture
    Map(map::Args),
    /// Ask the subnet administrator for records
    Sa(sa::Args),
    /// Show the fields of a MAD, given in hex or binary, or of a capture
    Decode(decode::Args),
    /// Run a lab that other processes can join
    Serve(serve::Args),
    /// Run an unmodified program on a host of a lab
    Exec(exec::Args),
    /// Write all of a lab's state to a file, from which --topology starts it again
    Save(save::Args),
    /// Show a lab's pools, queues, agents, retries and drops
    Stats(stats::Args),
    /// Follow a running lab's MADs
    Trace(trace::Args),
    /// Show each hop from one node to another, with its VL and MTU
    Route(route::Args),
    /// Pull, plug in, add, degrade, damage or restore a cable, or have it flap
    #[command(subcommand)]
    Link(link::Command),
    /// Show or change a cable's serial number, temperature, power and other fields
    #[command(subcommand)]
    Cable(cable::Command),
    /// Show, reboot, rename or readdress nodes
    #[command(subcommand)]
    Node(node::Command),
    /// Add, list or clear faults
    #[command(subcommand)]
    Fault(fault::Command),
    /// Add, list or clear stored answers, which nodes give in place of their firmware's
    #[command(subcommand)]
    Answer(answer::Command),
    /// Show a port's counters, set them, or let them grow
    #[command(subcommand)]
    Counters(counters::Command),
    /// Add, list or clear flows of data, which move the counters along their routes
    #[command(subcommand)]
    Traffic(traffic::Command),
    /// Play a scenario: a file of changes to a lab, each at its time
    Play(play::Args),
    /// Show a device profile, as TOML
    Profile(profile::Args),
    /// List this machine's real ports
    Ports(ports::Args),
    /// Write a shell's completions
    Completions(manual::Completions),
    /// Write the man pages
    Man(manual::Man),
}

fn main() -> ExitCode {
    match parse().and_then(run) {
        Ok(()) => failure::status_after_success(),
        Err(failure) => failure.report(),
    }
}

fn parse() -> Outcome<Cli> {
    let matches = help::command().try_get_matches();
    matches.and_then(|matches| Cli::from_arg_matches(&matches)).or_else(|error| {
        // Help and the version come as errors too. They are results, so they must be written.
        let printed = error.print();
        if !error.use_stderr() {
            printed?;
        }
        Err(Failure::silent(error.exit_code() as u8))
    })
}

fn run(cli: Cli) -> Outcome {
    logging::start(cli.verbose)?;
    match cli.command {
        Command::Send(args) => args.run(),
        Command::Recv(args) => args.run(),
        Command::Discover(args) => args.run(),
        Command::Check(args) => args.run(),
        Command::Map(args) => args.run(),
        Command::Sa(args) => args.run(),
        Command::Decode(args) => args.run(),
        Command::Serve(args) => args.run(),
        Command::Exec(args) => args.run(),
        Command::Save(args) => args.run(),
        Command::Stats(args) => args.run(),
        Command::Trace(args) => args.run(),
        Command::Route(args) => args.run(),
        Command::Link(command) => link::run(&command),
        Command::Cable(command) => command.run(),
        Command::Node(command) => command.run(),
        Command::Fault(command) => command.run(),
        Command::Answer(command) => command.run(),
        Command::Counters(command) => command.run(),
        Command::Traffic(command) => command.run(),
        Command::Play(args) => args.run(),
        Command::Profile(args) => args.run(),
        Command::Ports(args) => args.run(),
        Command::Completions(args) => args.run(),
        Command::Man(args) => args.run(),
    }
}
