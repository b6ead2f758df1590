//! Sending Reports to subscribers.

use madlab_mad::attr::{ib, opa};
use madlab_mad::wire::{Attribute, Flavor, Method, Record, SaHeader};
use madlab_umad::{Class, Endpoint, File, Mad, Result, Window};

use super::events::Event;
use super::subscriptions::Subscriptions;
use super::view::View;

/// The most Reports that await their ReportResp. Each is sent at once, so that a subscriber that
/// never answers holds up no other.
const MAX_IN_FLIGHT: usize = 1 << 16;

#[derive(Debug)]
pub(super) struct Reports(Window<()>);

impl Reports {
    /// They take no more than a quarter of the manager's `buffers`.
    pub fn new(file: &mut dyn File, buffers: usize) -> Result<Self> {
        let endpoint = Endpoint::register(file, Class::subnet_admin().flow_control(false))?;
        Ok(Self(Window::new(endpoint, MAX_IN_FLIGHT.min(buffers / 4))))
    }

    /// Forgets the Reports that have been answered, or whose retries have run out.
    pub fn poll(&mut self, file: &mut dyn File) -> Result<()> {
        while !self.0.is_empty() && self.0.take(file, |(), _| {})? {}
        Ok(())
    }

    pub fn send(
        &mut self,
        file: &mut dyn File,
        view: &View,
        subscriptions: &Subscriptions,
        event: &Event,
    ) {
        for (guid, layout) in subscriptions.subscribers_to(&event.ib) {
            let Some(end) = view.port_with_guid(guid) else { continue };
            if !self.0.has_room() {
                return tracing::warn!("a Report is dropped, as too many await their responses");
            }
            let (schema, data) = match layout {
                Flavor::Opa => (opa::SaNotice::SCHEMA, event.opa.as_bytes()),
                _ => (ib::SaNotice::SCHEMA, event.ib.as_bytes()),
            };
            let header = *SaHeader::default().set_attribute_offset((data.len() / 8) as u16);
            let mad = Mad::new(Method::REPORT).schema(&schema).sa_header(header).data(data);
            if let Some(((), error)) =
                self.0.send(file, &view.subnet.port(end).lid().into(), &mad, ())
            {
                tracing::warn!("a Report is dropped: {error}");
            }
        }
    }
}
