//! `madlab recv`.

use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

use madlab::decode::DecodedMad;
use madlab::{Agent, Class, Method, MgmtClass, Request, Rmpp, Status};

use crate::failure::{Failure, Outcome, with_advice};
use crate::options::Options;
use crate::output::{Output, note, warn};
use crate::show::{self, RawData};
use crate::values::{self, duration, number};

#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  madlab recv --on node0002 --class 0x30 --oui 0x001405 --count 1 --output got.bin")]
pub struct Args {
    /// The management class, by name or number
    #[arg(long)]
    class: MgmtClass,
    /// The class version [default: the usual one]
    #[arg(long, value_name = "N", value_parser = number::<u8>)]
    class_version: Option<u8>,
    /// The vendor, in the classes 0x30 to 0x4f
    #[arg(long, value_parser = number::<u32>)]
    oui: Option<u32>,
    /// Serve this method [default: all]
    #[arg(long, value_delimiter = ',')]
    method: Vec<Method>,
    /// Exit after this many requests
    #[arg(long, value_name = "N")]
    count: Option<u64>,
    /// Write the requests' data to this file, one after another
    #[arg(long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Take each MAD as it is, even in a class that has RMPP
    #[arg(long)]
    no_rmpp: bool,
    /// Fail if no request comes for this long
    #[arg(long, value_parser = duration)]
    timeout: Option<Duration>,
    #[command(flatten)]
    options: Options,
}

impl Args {
    pub fn run(self) -> Outcome {
        let (port, lab) = self.options.port()?;
        let agent = port.register(self.agent_class())?;
        let mut file = self.output.as_deref().map(values::create).transpose()?;
        if lab.is_some() && self.options.joined().is_none() {
            warn(
                "this lab is the command's own, so nobody can reach it; join one from `madlab serve` with --socket",
            );
        }
        note(format_args!("listening for class {} at {}", self.class, port.status()?.address()));

        let mut output = self.options.output();
        let mut unacknowledged = Vec::new();
        for _ in 0..self.count.unwrap_or(u64::MAX) {
            let request = self.receive(&agent)?;
            // The data is written before the reply, since the sender may then read the file at once.
            if let Some((file, path)) = file.as_mut().zip(self.output.as_ref()) {
                file.write_all(request.data())
                    .map_err(|error| values::write_error(path, &error))?;
            }
            if request.method() != Method::SEND {
                match request.reply(Status::OK, &[]) {
                    Ok(reply) => unacknowledged.push(reply),
                    Err(error) => {
                        warn(format_args!(
                            "cannot answer {}: {}",
                            request.sender(),
                            with_advice(&error)
                        ));
                    }
                }
                unacknowledged.retain(|reply| !reply.is_done(Duration::ZERO));
            }
            self.show(&mut output, &request)?;
        }
        // This is no failure: a sender that has exited cannot acknowledge an answer that it got.
        for error in unacknowledged.into_iter().filter_map(|reply| reply.wait().err()) {
            warn(format_args!("an answer was not acknowledged: {}", with_advice(&error)));
        }
        Ok(())
    }

    fn agent_class(&self) -> Class {
        let mut class = Class::vendor(self.class.0, self.oui.unwrap_or(0));
        class = if self.method.is_empty() {
            class.serving((1..=u8::MAX).map(Method).filter(|method| !method.has_response_bit()))
        } else {
            class.serving(self.method.iter().copied())
        };
        if let Some(version) = self.class_version {
            class = class.version(version);
        }
        if self.no_rmpp { class.rmpp(Rmpp::Off) } else { class }
    }

    fn receive(&self, agent: &Agent) -> Outcome<Request> {
        let Some(timeout) = self.timeout else { return Ok(agent.recv()?) };
        let timed_out = || Failure::failed(format!("timed out: no request in {timeout:?}"));
        agent.recv_timeout(timeout)?.ok_or_else(timed_out)
    }

    fn show(&self, output: &mut Output, request: &Request) -> Outcome {
        let (mad, sender) = (DecodedMad::new(request.bytes()), request.sender());
        let raw_data = RawData::unless_written_to(self.output.as_ref());
        let object = || {
            let mut object = show::mad_object(mad, raw_data);
            object["SLID"] = sender.lid().0.into();
            object
        };
        let text =
            || format!("{} from {sender}, {}", mad.summary(), show::data_text(mad, raw_data));
        output.put(object, text)?;
        output.flush()
    }
}
