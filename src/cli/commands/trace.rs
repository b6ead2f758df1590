//! `madlab trace`.

use std::time::Duration;

use madlab::{Method, MgmtClass, Sighting};
use madlab_mad::wire::printable;

use crate::failure::Outcome;
use crate::options::Options;
use crate::output::{note, warn};
use crate::{show, values};

const PAUSE: Duration = Duration::from_millis(20);

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Only MADs that this node or port sent, received or dropped
    #[arg(long, value_name = "NODE[:PORT]")]
    at: Option<String>,
    /// Only this class; 0x01 includes directed-route SMPs
    #[arg(long)]
    class: Option<MgmtClass>,
    /// Only this attribute, by name or number
    #[arg(long)]
    attr: Option<String>,
    /// Only this method
    #[arg(long)]
    method: Option<Method>,
    /// Only MADs that were dropped
    #[arg(long)]
    dropped: bool,
    /// Exit after this many
    #[arg(long, value_name = "N")]
    count: Option<usize>,
    #[command(flatten)]
    options: Options,
}

impl Args {
    pub fn run(self) -> Outcome {
        let (lab, mut output) = (self.options.running_lab()?, self.options.output());
        let attribute =
            self.attr.as_ref().map(|name| values::attribute_id(lab.flavor(), name)).transpose()?;
        let class = self.class.or(attribute.and_then(|(_, class)| class));
        let places = self.at.as_ref().map(|name| lab.node(name)).transpose()?.map(|node| {
            node.ports
                .iter()
                .map(|port| format!("{}:{}", printable(&node.description), port.number))
                .collect::<Vec<_>>()
        });
        let wanted = |sighting: &Sighting| {
            let header = sighting.header();
            class.is_none_or(|class| {
                class == header.class()
                    || (class == MgmtClass::SUBNET && header.class().is_subnet())
            }) && attribute.is_none_or(|(id, _)| id == header.attribute_id())
                && self.method.is_none_or(|method| method == header.method())
                && (!self.dropped || sighting.dropped.is_some())
                && places.as_ref().is_none_or(|places| {
                    places.contains(&sighting.from) || places.contains(&sighting.to)
                })
        };
        let mut trace = lab.trace()?;
        note("tracing");
        let (mut left, mut missed) = (self.count.unwrap_or(usize::MAX), 0);
        while left > 0 {
            let sightings = trace.take()?;
            if sightings.is_empty() {
                lab.advance(PAUSE);
            }
            for sighting in sightings.iter().filter(|sighting| wanted(sighting)).take(left) {
                show::put_sighting(&mut output, sighting)?;
                left -= 1;
            }
            output.flush()?;
            if trace.missed() > missed {
                warn(format_args!("{} MADs came too fast to be shown", trace.missed() - missed));
                missed = trace.missed();
            }
        }
        Ok(())
    }
}
