//! `madlab trace`.

use std::time::Duration;

use madlab::{Lab, Method, MgmtClass, Sighting};
use madlab_mad::wire::printable;

use crate::failure::Outcome;
use crate::options::Options;
use crate::output::{note, warn};
use crate::{show, values};

const PAUSE: Duration = Duration::from_millis(20);

#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  madlab trace --at leaf001 --class perf
  madlab trace --dropped --count 10")]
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
        let lab = self.options.running_lab()?;
        let filter = self.filter(&lab)?;
        let mut output = self.options.output();
        let mut trace = lab.trace()?;
        note("tracing");
        let (mut left, mut missed) = (self.count.unwrap_or(usize::MAX), 0);
        while left > 0 {
            let sightings = trace.take()?;
            if sightings.is_empty() {
                lab.advance(PAUSE);
            }
            for sighting in sightings.iter().filter(|sighting| filter.accepts(sighting)).take(left)
            {
                let seconds = sighting.time.as_secs_f64();
                show::put_sighting(&mut output, sighting, format_args!("{seconds:.6}"))?;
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

    fn filter(&self, lab: &Lab) -> Outcome<Filter> {
        let (mut class, mut attribute, mut ports) = (self.class, None, None);
        if let Some(name) = &self.attr {
            let (id, class_of_name) = values::attribute_id(lab.flavor(), name)?;
            attribute = Some(id);
            class = class.or(class_of_name);
        }
        if let Some(name) = &self.at {
            let node = lab.node(name)?;
            let description = printable(node.name());
            let labels = node.ports.iter().map(|port| format!("{description}:{}", port.number));
            ports = Some(labels.collect());
        }
        Ok(Filter { class, attribute, ports, method: self.method, only_dropped: self.dropped })
    }
}

/// Which MADs to show. `None` accepts any.
struct Filter {
    class: Option<MgmtClass>,
    attribute: Option<u16>,
    method: Option<Method>,
    /// The ports, as a sighting names them.
    ports: Option<Vec<String>>,
    only_dropped: bool,
}

impl Filter {
    fn accepts(&self, sighting: &Sighting) -> bool {
        let header = sighting.header();
        let has_class = |class| match class {
            MgmtClass::SUBNET => header.class().is_subnet(),
            class => header.class() == class,
        };
        let touches =
            |ports: &Vec<String>| ports.contains(&sighting.from) || ports.contains(&sighting.to);
        self.class.is_none_or(has_class)
            && self.attribute.is_none_or(|id| id == header.attribute_id())
            && self.method.is_none_or(|method| method == header.method())
            && self.ports.as_ref().is_none_or(touches)
            && (!self.only_dropped || sighting.dropped.is_some())
    }
}
