//! Subnet administration: a typed client, and the administrator of the built-in subnet manager.
//!
//! `client` sends a `query` and filters what comes back. `server` reads a request into a
//! `selection`, which `records`, `paths` and `fabric_info` fill from the `view` of the last sweep.
//! Both sides take a PathRecord's rates and selectors from `selectors`.

mod client;
mod fabric_info;
mod paths;
mod query;
mod records;
mod selection;
mod selectors;
mod server;
mod view;

pub use client::SaClient;
pub use query::{Query, RawQuery};
pub(crate) use server::Administrator;
