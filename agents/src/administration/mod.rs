//! Subnet administration: a typed client, and the administrator of the built-in subnet manager.
//!
//! `client` sends a `query` and filters what comes back. Both sides take rates and selectors from
//! `selectors`. `server` reads a request into a `selection`, which is answered in one of three ways:
//!
//! | From | By |
//! |---|---|
//! | The `view` of the last sweep | `records`, `paths`, `trace`, `fabric_info`, `policy`, `switch_costs` |
//! | The `registry` of what clients have set | `groups` with `joins`, `services`, `subscriptions` |
//! | The nodes, which are asked then and there | `fetch`, with the SMPs that `node_tables` lists |
//!
//! `reports` sends each of the `events` to its subscribers.

mod client;
mod events;
mod fabric_info;
mod fetch;
mod groups;
mod joins;
mod node_tables;
mod paths;
mod policy;
mod query;
mod records;
mod registry;
mod reports;
mod saved;
mod selection;
mod selectors;
mod server;
mod services;
mod subscriptions;
mod switch_costs;
#[cfg(test)]
pub(crate) mod testing;
mod trace;
mod view;

pub use client::SaClient;
pub(crate) use groups::Groups;
pub use query::{Query, RawQuery};
pub(crate) use registry::Registry;
pub(crate) use saved::SavedRegistry;
pub(crate) use server::Administrator;
pub(crate) use view::View;
