//! The stored answers of a saved lab.

use madlab_fabric::Fabric;
use madlab_fabric::saved::{MAX_COUNT, Restored, SavedPortId, require};
use madlab_mad::wire::{Method, MgmtClass, Status};
use serde::{Deserialize, Serialize};

use crate::firmware::answers::{MAX_ANSWERING_PORTS, MAX_ANSWERS};
use crate::firmware::{AnswerId, StoredAnswer, StoredAnswers};

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct SavedAnswers<'a> {
    /// Oldest first.
    #[serde(borrow)]
    all: Vec<SavedAnswer<'a>>,
    last_id: u64,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct SavedAnswer<'a> {
    id: u64,
    /// The name or pattern that it was added with.
    at: &'a str,
    /// What that stood for then.
    ports: Vec<SavedPortId>,
    class: u8,
    oui: u32,
    attribute: u16,
    modifier: Option<u32>,
    method: Option<u8>,
    status: u16,
    #[serde(with = "serde_bytes")]
    data: &'a [u8],
}

impl<'a> SavedAnswers<'a> {
    pub fn save(fabric: &Fabric, answers: &'a StoredAnswers) -> Self {
        let StoredAnswers { all, added, index: _ } = answers;
        let all =
            all.iter().map(|(id, (answer, ports))| {
                let &StoredAnswer {
                    ref at,
                    class,
                    oui,
                    attribute,
                    modifier,
                    method,
                    status,
                    ref data,
                } = answer;
                SavedAnswer {
                    id: id.0,
                    at,
                    ports: ports.iter().map(|&port| SavedPortId::save(fabric, port)).collect(),
                    class: class.0,
                    oui,
                    attribute,
                    modifier,
                    method: method.map(|method| method.0),
                    status: status.0,
                    data,
                }
            });
        Self { all: all.collect(), last_id: *added }
    }

    pub fn restore(self, fabric: &Fabric) -> Restored<StoredAnswers> {
        let ports: usize = self.all.iter().map(|answer| answer.ports.len()).sum();
        let fits = self.all.len() <= MAX_ANSWERS && ports <= MAX_ANSWERING_PORTS;
        require(fits && self.last_id < MAX_COUNT, "it has too many stored answers")?;
        let mut answers = StoredAnswers::default();
        for saved in self.all {
            let is_in_order = answers.added < saved.id && saved.id <= self.last_id;
            require(is_in_order, "its stored answers are not in the order of their ids")?;
            answers.added = saved.id;
            let answer = StoredAnswer {
                at: saved.at.into(),
                class: MgmtClass(saved.class),
                oui: saved.oui,
                attribute: saved.attribute,
                modifier: saved.modifier,
                method: saved.method.map(Method),
                status: Status(saved.status),
                data: saved.data.into(),
            };
            answer.check(fabric.flavor())?;
            let ports = saved.ports.into_iter().map(|port| port.restore_end_port(fabric));
            answers.insert(AnswerId(saved.id), answer, ports.collect::<Restored<_>>()?);
        }
        answers.added = self.last_id;
        Ok(answers)
    }
}
