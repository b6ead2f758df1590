//! The services that ports have registered, each until it is deleted or its lease is over.

use std::collections::BTreeMap;
use std::time::Duration;

use madlab_mad::Time;
use madlab_mad::attr::ib::ServiceRecord;
use madlab_mad::wire::{PKey, Record, Status};

use super::joins::is_multicast;
use super::policy::has_partition;
use super::selection::{Selection, valid_if};
use super::view::View;

pub(super) const MAX_SERVICES: usize = 1 << 16;

/// ServiceID, ServiceGID and ServiceP_Key.
type Identity = (u64, [u8; 16], PKey);

pub(super) fn identity(record: &ServiceRecord) -> Identity {
    (record.id(), record.gid().0, record.pkey())
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Service {
    pub record: ServiceRecord,
    pub lease_end: Option<Time>,
}

/// Nothing happens when a lease ends, so no timer is set. The service is just no longer shown, and
/// is removed when its room is needed.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Services(pub BTreeMap<Identity, Service>);

impl Service {
    fn is_live(&self, now: Time) -> bool {
        self.lease_end.is_none_or(|end| now < end)
    }

    /// Its record, with the seconds that are left of the lease.
    fn record_at(mut self, now: Time) -> ServiceRecord {
        let seconds = self.lease_end.map(|end| (end - now).as_millis().div_ceil(1000) as u32);
        *self.record.set_lease(seconds.unwrap_or(ServiceRecord::INDEFINITE_LEASE))
    }
}

/// Only a trusted requester is shown a ServiceKey.
fn shown(mut record: ServiceRecord, request: &Selection) -> ServiceRecord {
    if request.is_trusted { record } else { *record.set_key([0; 16]) }
}

impl Services {
    /// Registers a service, or replaces the one of the same identity.
    pub fn set(
        &mut self,
        view: &View,
        request: &Selection,
        now: Time,
    ) -> Result<ServiceRecord, Status> {
        let record = ServiceRecord::from_bytes(&request.template);
        valid_if(request.gives("ServiceID") && request.gives("ServiceGID"))?;
        if request.gives("ServiceP_Key") {
            valid_if(has_partition(view.subnet.flavor, record.pkey()))?;
            valid_if(
                is_multicast(record.gid()) || view.port_with_guid(record.gid().guid()).is_some(),
            )?;
        }
        let is_full = |services: &Self| {
            services.0.len() >= MAX_SERVICES && !services.0.contains_key(&identity(&record))
        };
        if is_full(self) {
            self.0.retain(|_, service| service.is_live(now));
        }
        if is_full(self) {
            return Err(Status::SA_NO_RESOURCES);
        }
        let ends =
            request.gives("ServiceLease") && record.lease() != ServiceRecord::INDEFINITE_LEASE;
        let lease_end = ends.then(|| now + Duration::from_secs(record.lease().into()));
        let service = Service { record, lease_end };
        self.0.insert(identity(&record), service);
        Ok(shown(service.record_at(now), request))
    }

    /// As under OpenSM, the record's identity counts whatever the component mask says.
    pub fn delete(&mut self, request: &Selection, now: Time) -> Result<ServiceRecord, Status> {
        let service = self.0.remove(&identity(&ServiceRecord::from_bytes(&request.template)));
        let service =
            service.filter(|service| service.is_live(now)).ok_or(Status::SA_NO_RECORDS)?;
        Ok(shown(service.record_at(now), request))
    }

    pub fn select(&self, selection: &mut Selection, now: Time) -> Result<(), Status> {
        selection.ignore(&["ServiceLease"]);
        for service in self.0.values().filter(|service| service.is_live(now)) {
            if selection.matches(service.record.as_bytes()) {
                selection.add(&shown(service.record_at(now), selection))?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use madlab_mad::attr::opa::records;

    use super::super::testing::{request, star};
    use super::*;

    fn at(milliseconds: u64) -> Time {
        Time::ZERO + Duration::from_millis(milliseconds)
    }

    fn service(more: &str) -> Selection {
        request::<ServiceRecord>(&format!("ServiceID=1 ServiceGID=fe80::2 {more}"))
    }

    fn registered(more: &str) -> Services {
        let mut services = Services::default();
        services.set(&star(), &service(more), at(0)).unwrap();
        services
    }

    fn found(services: &Services, conditions: &str, now: Time) -> Vec<ServiceRecord> {
        let mut selection = request::<ServiceRecord>(conditions);
        services.select(&mut selection, now).unwrap();
        records(&selection.records).collect()
    }

    #[test]
    fn a_lease_counts_down_and_ends() {
        let services = registered("ServiceLease=4");
        let lease = |now| found(&services, "", at(now)).first().map(ServiceRecord::lease);
        assert_eq!([0, 3999, 4000].map(lease), [Some(4), Some(1), None]);
    }

    #[test]
    fn a_second_set_renews_the_lease() {
        let mut services = registered("ServiceLease=4");
        services.set(&star(), &service("ServiceLease=4"), at(3000)).unwrap();
        assert_eq!(found(&services, "", at(6000)).len(), 1);
    }

    #[test]
    fn a_service_without_a_lease_stays() {
        assert_eq!(found(&registered(""), "", at(u64::MAX))[0].lease(), u32::MAX);
    }

    #[test]
    fn a_key_is_compared_but_not_shown() {
        let services = registered("ServiceKey=7");
        assert_eq!(found(&services, "ServiceKey=7", at(0))[0].key(), [0; 16]);
        assert_eq!(found(&services, "ServiceKey=8", at(0)), []);
    }

    #[test]
    fn a_service_of_another_partition_is_refused() {
        let outcome = Services::default().set(&star(), &service("ServiceP_Key=0x8005"), at(0));
        assert_eq!(outcome, Err(Status::SA_REQUEST_INVALID));
    }

    #[test]
    fn a_service_whose_lease_is_over_cannot_be_deleted() {
        let outcome = registered("ServiceLease=1").delete(&service(""), at(1000));
        assert_eq!(outcome, Err(Status::SA_NO_RECORDS));
    }

    #[test]
    fn a_full_registry_has_room_again_when_leases_end() {
        let leased = Service { record: ServiceRecord::default(), lease_end: Some(at(1)) };
        let mut services =
            Services((0..MAX_SERVICES as u64).map(|id| ((id, [0; 16], PKey(0)), leased)).collect());
        let outcomes = [0, 1].map(|now| services.set(&star(), &service(""), at(now)).err());
        assert_eq!(outcomes, [Some(Status::SA_NO_RESOURCES), None]);
    }
}
