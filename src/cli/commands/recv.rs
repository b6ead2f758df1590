//! `madlab recv`.

use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

use madlab::{Class, Method, MgmtClass, Rmpp, Status};

use crate::failure::{Failure, Outcome};
use crate::options::Options;
use crate::output::{note, warn};
use crate::show;
use crate::values::{self, duration, number};

#[derive(Debug, clap::Args)]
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
        let every = (1..0x80).map(Method).filter(|_| self.method.is_empty());
        let mut class = Class::vendor(self.class.0, self.oui.unwrap_or(0))
            .serving(every.chain(self.method.iter().copied()));
        class = self.class_version.map_or(class, |version| class.version(version));
        let agent = port.register(if self.no_rmpp { class.rmpp(Rmpp::Off) } else { class })?;
        let mut file = self.output.as_deref().map(values::create).transpose()?;
        if lab.is_some() && self.options.joined().is_none() {
            warn(
                "this lab is the command's own, so nobody can reach it; join one from `madlab serve` with --socket",
            );
        }
        note(format_args!("listening for class {} at {}", self.class, port.status()?.address()));

        let (mut output, mut replies) = (self.options.output(), Vec::new());
        for _ in 0..self.count.unwrap_or(u64::MAX) {
            let request = match self.timeout {
                Some(timeout) => agent.recv_timeout(timeout)?.ok_or_else(|| {
                    Failure::failed(format!("timed out: no request in {timeout:?}"))
                })?,
                None => agent.recv()?,
            };
            // Whoever has been told of success may look at the file at once.
            file.as_mut().map_or(Ok(()), |file| file.write_all(request.data()))?;
            if request.method() != Method::SEND {
                match request.reply(Status::OK, &[]) {
                    Ok(reply) => replies.push(reply),
                    Err(error) => warn(format_args!("cannot answer {}: {error}", request.sender())),
                }
                replies.retain(|reply| !reply.is_done(Duration::ZERO));
            }
            let (bytes, sender) = (request.bytes(), request.sender());
            let object = || {
                let mut object = show::mad_object(bytes, file.is_none());
                object.insert("SLID".into(), sender.lid().0.into());
                object.into()
            };
            output.put(object, || {
                let dump = if file.is_none() { show::dump(request.data()) } else { String::new() };
                format!(
                    "{} from {sender}, {} bytes of data{dump}",
                    show::summary(bytes),
                    request.data().len()
                )
            })?;
            output.flush()?;
        }
        // A requester that has gone cannot acknowledge, but its answer has been sent.
        replies
            .into_iter()
            .filter_map(|reply| reply.wait().err())
            .for_each(|error| warn(format_args!("an answer was not acknowledged: {error}")));
        Ok(())
    }
}
