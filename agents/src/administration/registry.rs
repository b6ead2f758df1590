//! What clients have set, and the records of it.

use madlab_mad::Time;
use madlab_mad::attr::ib;
use madlab_mad::wire::{Attribute, Flavor, Guid, Method, Status};

use super::groups::Groups;
use super::selection::Selection;
use super::services::Services;
use super::subscriptions::Subscriptions;
use super::view::View;

/// All that no sweep can find out again. A manager that takes over keeps it, as a standby would.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Registry {
    pub groups: Groups,
    pub(super) services: Services,
    pub(super) subscriptions: Subscriptions,
}

impl Registry {
    pub fn new(flavor: Flavor) -> Self {
        Self {
            groups: Groups::new(flavor),
            services: Services::default(),
            subscriptions: Subscriptions::default(),
        }
    }

    pub fn has_subscriptions(&self) -> bool {
        !self.subscriptions.is_empty()
    }

    /// Carries out a Set or a Delete from the port `requester`, and adds the record that answers it.
    pub(super) fn change(
        &mut self,
        view: &View,
        method: Method,
        request: &mut Selection,
        requester: Option<Guid>,
        now: Time,
    ) -> Result<(), Status> {
        let requester = requester.ok_or(Status::SA_REQUEST_INVALID);
        match (method, request.schema.id) {
            (Method::SET, ib::McMemberRecord::ID) => {
                request.add(&self.groups.join(view, request, requester?)?)
            }
            (Method::DELETE, ib::McMemberRecord::ID) => {
                request.add(&self.groups.leave(view, request, requester?)?)
            }
            (Method::SET, ib::ServiceRecord::ID) => {
                request.add(&self.services.set(view, request, now)?)
            }
            (Method::DELETE, ib::ServiceRecord::ID) => {
                request.add(&self.services.delete(request, now)?)
            }
            (Method::SET, ib::InformInfo::ID) => {
                self.subscriptions.set(view, request, requester?)?;
                request.add_bytes(&request.template.clone())
            }
            _ => Err(Status::UNSUPPORTED),
        }
    }
}
