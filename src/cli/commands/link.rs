//! `madlab link`.

use madlab::commands::LinkChange;
use madlab::{NodeSummary, PortSummary, Rate};
use madlab_mad::wire::printable;

use crate::failure::Outcome;
use crate::options::Options;
use crate::output::warn_of_each;

pub type Command = LinkChange<Options>;

/// Makes the change, and waits until the built-in manager has routed the subnet again. If links
/// were to come up, it warns of each that is then down, or not at the wanted rate.
pub fn run(command: &Command) -> Outcome {
    let lab = command.cable().options.running_lab()?;
    command.apply(&lab)?;
    lab.settle()?;
    let wanted = match command {
        Command::Down(_) | Command::Damage { .. } | Command::Flap { .. } => return Ok(()),
        Command::Up(_) | Command::Add { .. } | Command::Restore(_) => None,
        Command::Degrade { rate, .. } => Some(*rate),
    };
    warn_of_each(lab.find_nodes(&command.cable().port)?.iter().flat_map(|node| {
        let cabled = node.ports.iter().filter(|port| port.peer.is_some());
        cabled.filter_map(move |port| shortfall(node, port, wanted))
    }));
    Ok(())
}

fn shortfall(node: &NodeSummary, port: &PortSummary, wanted: Option<Rate>) -> Option<String> {
    let what = match (port.rate, wanted) {
        (None, _) => {
            "is down: its cable is pulled or bad, an end is disabled, or the ends share no rate"
                .into()
        }
        (Some(rate), Some(wanted)) if rate != wanted => {
            format!("runs at {rate}, the best that both ends have within {wanted}")
        }
        (Some(_), _) => return None,
    };
    Some(format!("{}: the link of port {} {what}", printable(node.name()), port.number))
}
