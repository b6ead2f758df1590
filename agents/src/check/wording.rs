//! Findings as text. Descriptions come from the wire, so they are made safe for a terminal.

use std::fmt::{self, Display};

use madlab_mad::wire::printable;

use super::{DropCause, Finding, LoopHop, Place};

impl Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.node.is_empty(), self.is_ambiguous) {
            (true, _) => write!(f, "{}", self.guid)?,
            (false, true) => write!(f, "{} ({})", printable(&self.node), self.guid)?,
            (false, false) => write!(f, "{}", printable(&self.node))?,
        }
        self.port.map_or(Ok(()), |port| write!(f, ":{port}"))
    }
}

impl Display for DropCause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::NoRoute => "has no route",
            Self::LinkDown => "is down",
            Self::NotActive => "has a link that is not Active",
            Self::WrongEndPort => "leads to another end port",
        })
    }
}

impl Display for LoopHop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { from, to, vl, source, destination, dlid, sl } = self;
        write!(f, "{from} -> {to}  VL {vl}  for {source} to {destination} (LID {dlid}, SL {sl})")
    }
}

fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

fn in_all(pairs: u64) -> String {
    format!("{pairs} {} in all", if pairs == 1 { "pair" } else { "pairs" })
}

impl Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unreachable { from, to, dlid, at, cause, pairs } => {
                write!(f, "{from} cannot reach {to} (LID {dlid}): {at} {cause}; {}", in_all(*pairs))
            }
            Self::ForwardingLoop { to, dlid, hops, pairs } => {
                write!(
                    f,
                    "packets for {to} (LID {dlid}) go round in a circle; {}",
                    in_all(*pairs)
                )?;
                hops.iter().try_for_each(|hop| write!(f, "\n  {hop}"))
            }
            Self::CreditLoop { hops } => {
                write!(f, "each of these {} links can wait for the next", hops.len())?;
                hops.iter().try_for_each(|hop| write!(f, "\n  {hop}"))
            }
            Self::DegradedLink { ends: [near, far], rate, supported } => {
                write!(f, "{near} to {far} runs at {rate}, and both ends support {supported}")
            }
            Self::InactivePort { at, state, physical_state } => {
                write!(f, "{at} is {state} ({physical_state})")
            }
            Self::NoLid { at } => write!(f, "{at} is Active and has no LID"),
            Self::DuplicateLid { lid, ports } => write!(f, "LID {lid} is on {}", list(ports)),
            Self::DuplicateGuid { guid, ports, cabled_to } => {
                write!(f, "GUID {guid} is on {}", list(ports))?;
                match cabled_to[..] {
                    [] => Ok(()),
                    _ => write!(f, "; see the cables of {}", list(cabled_to)),
                }
            }
            Self::NoMaster => f.write_str("no subnet manager is the master"),
            Self::SeveralMasters { ports } => write!(f, "there are masters on {}", list(ports)),
            Self::ErrorCounters { at, peer, counters } => {
                write!(f, "{at}")?;
                peer.iter().try_for_each(|peer| write!(f, " (to {peer})"))?;
                let values = counters.iter().map(|(name, value)| format!("{name} {value}"));
                write!(f, " has {}", list(values))
            }
            Self::UnbalancedRoutes { busy, busy_lids, idle, idle_lids } => write!(
                f,
                "{busy_lids} LIDs leave by {busy} and {idle_lids} by {idle}, which is as near to them"
            ),
            Self::MissingNode { at } => write!(f, "{at} was not found"),
            Self::UnexpectedNode { at } => write!(f, "{at} is not in the plan"),
            Self::MissingLink { ends: [near, far] } => write!(f, "{near} has no link to {far}"),
            Self::UnexpectedLink { ends: [near, far] } => {
                write!(f, "{near} to {far} is not in the plan")
            }
            Self::MiswiredLink { at, found, planned } => {
                write!(f, "{at} leads to {found}, and should lead to {planned}")
            }
            Self::Incomplete { at, attribute, cause } => {
                write!(f, "no {attribute} for {at}: {}", printable(cause))
            }
        }
    }
}
