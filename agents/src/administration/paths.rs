//! Path records, from the routes that the manager has set.

use madlab_mad::attr::Mtu;
use madlab_mad::attr::ib::PathRecord;
use madlab_mad::wire::{Gid, Lid, PKey, Record, Status};

use super::INSUFFICIENT_COMPONENTS;
use super::records::View;
use super::selection::Selection;

type End = (usize, u8);

/// The codes of PathRecord's Rate, from 2, in Mb/s.
const RATES: [u32; 23] = [
    2_500, 10_000, 30_000, 5_000, 20_000, 40_000, 60_000, 80_000, 120_000, 14_000, 56_000, 112_000,
    168_000, 25_000, 100_000, 200_000, 300_000, 28_000, 50_000, 400_000, 600_000, 800_000,
    1_200_000,
];
const EXACTLY: u8 = 2;
/// About a second, as a power of two of 4.096 µs.
const LIFE_TIME: u8 = 18;

fn rate_code(megabits: u32) -> u8 {
    let within = (2..).zip(RATES).filter(|&(_, rate)| rate <= megabits);
    within.max_by_key(|&(_, rate)| rate).map_or(2, |(code, _)| code)
}

/// The best value up to `most` that a selector admits, where each value has one less below it.
fn choose(selector: u8, asked: u32, most: u32) -> Option<u32> {
    match selector {
        0 => (most > asked).then_some(most),
        1 => asked.checked_sub(1).filter(|&below| below > 0).map(|below| below.min(most)),
        EXACTLY => (asked <= most).then_some(asked),
        _ => Some(most),
    }
}

impl View {
    pub fn paths(&mut self, single: bool, selection: &mut Selection) -> Result<(), Status> {
        let asked = PathRecord::from_bytes(&selection.template);
        let sources = self.ends(
            selection.gives("SLID").then_some(asked.slid()),
            selection.gives("SGID").then_some(asked.sgid()),
        );
        let targets = self.ends(
            selection.gives("DLID").then_some(asked.dlid()),
            selection.gives("DGID").then_some(asked.dgid()),
        );
        if single
            && ![["SLID", "SGID"], ["DLID", "DGID"]]
                .iter()
                .all(|names| names.iter().any(|name| selection.gives(name)))
        {
            return Err(INSUFFICIENT_COMPONENTS);
        }
        selection.expect(sources.len() * targets.len())?;
        if selection.gives("P_Key") && asked.pkey().partition() != PKey::DEFAULT.partition() {
            return Ok(());
        }
        let selector = |name: &str, value: u8| match (
            selection.gives(name),
            selection.gives(&format!("{name}Selector")),
        ) {
            (false, _) => 3,
            (true, false) => EXACTLY,
            (true, true) => value,
        };
        let (by_mtu, by_rate) =
            (selector("MTU", asked.mtu_selector()), selector("Rate", asked.rate_selector()));
        let asked_rate =
            RATES.get(usize::from(asked.rate()).wrapping_sub(2)).copied().unwrap_or(u32::MAX);
        // The subnet has one policy for all traffic, so these come back as they were given.
        let mut record = PathRecord::default();
        if selection.gives("ServiceID56LSB") {
            record
                .set_service_id_high(asked.service_id_high())
                .set_service_id_low(asked.service_id_low());
        }
        record.set_sl(if selection.gives("SL") { asked.sl() } else { 0 });
        record.set_reversible(true).set_pkey(PKey::DEFAULT).set_life_time(LIFE_TIME);
        record.set_mtu_selector(EXACTLY).set_rate_selector(EXACTLY).set_life_time_selector(EXACTLY);
        selection.fields.retain(|field| ["SLID", "DLID", "SGID", "DGID"].contains(&field.name));
        for &(source, slid, sgid) in &sources {
            for &(target, dlid, dgid) in &targets {
                let Some((mtu, megabits)) = self.narrowest(source, target, dlid) else { continue };
                let mtu = choose(by_mtu, asked.mtu().0.into(), mtu.0.into());
                let Some((mtu, megabits)) = mtu.zip(choose(by_rate, asked_rate, megabits)) else {
                    continue;
                };
                record.set_slid(slid).set_sgid(sgid).set_dlid(dlid).set_dgid(dgid);
                selection.offer(record.set_mtu(Mtu(mtu as u8)).set_rate(rate_code(megabits)))?;
            }
        }
        Ok(())
    }

    /// The end ports that a LID or a GID names, or all of them.
    fn ends(&self, lid: Option<Lid>, gid: Option<Gid>) -> Vec<(End, Lid, Gid)> {
        let owner = lid.map(|lid| self.owner_of(lid));
        let ends =
            self.subnet.end_ports().filter(|&end| owner.is_none_or(|owner| owner == Some(end)));
        let addressed = ends.filter_map(|end| {
            let port = self.subnet.port(end);
            Some((
                end,
                lid.unwrap_or(port.lid()),
                Gid::new(port.info.as_ref()?.gid_prefix(), port.guid?),
            ))
        });
        addressed.filter(|&(.., own)| gid.is_none_or(|gid| gid == own)).collect()
    }

    /// The least MTU and rate on the way from one end port to another.
    fn narrowest(&mut self, source: End, target: End, dlid: Lid) -> Option<(Mtu, u32)> {
        let (mut mtu, mut megabits) = (Mtu(u8::MAX), u32::MAX);
        let mut passed = vec![source];
        let mut at = source;
        while at != target && !(at.0 == target.0 && target.1 == 0) {
            let exit = match self.subnet.nodes[at.0].is_switch() {
                true => (at.0, *self.table(at.0).get(usize::from(dlid.0))?),
                false => Some(at).filter(|_| at == source)?,
            };
            at = self.subnet.nodes[exit.0].ports.get(usize::from(exit.1))?.peer?;
            passed.extend([exit, at]);
        }
        // A switch's own port is no bottleneck, unless it is all of the path.
        for port in passed
            .iter()
            .filter(|end| end.1 != 0 || source == target)
            .map(|&end| self.subnet.port(end))
        {
            mtu = mtu.min(port.info.as_ref()?.mtu_cap());
            megabits = megabits.min(port.rate?.megabits());
        }
        Some((mtu, megabits))
    }
}
