//! A Get or a Set, as a responder sees it.

use std::ops::Range;

use madlab_fabric::PortId;
use madlab_mad::pool::Buffer;
use madlab_mad::wire::{MgmtClass, Record, Status};

use super::blocks::BlockKey;

/// The length of the response's data, or the status that refuses the request.
pub(super) type Answer = Result<usize, Status>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Operation {
    Get,
    Set,
}

/// Whether the requester may read the key that protects the class.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum KeyAccess {
    Shown,
    /// The key reads as 0.
    Hidden,
}

/// A Get or a Set of one attribute. The response is written over it, in the same buffer.
#[derive(Debug)]
pub(super) struct Request<'a> {
    pub class: MgmtClass,
    pub attribute: u16,
    pub modifier: u32,
    pub operation: Operation,
    /// The number of the external port that it came in by.
    pub entry: u8,
    pub key_access: KeyAccess,
    /// The status of a response that has data. Only a stored answer has any but success.
    pub status: Status,
    pub mad: &'a mut Buffer,
    /// The part of `mad` that the data may take. A jumbo MAD can be shorter than that.
    pub data_range: Range<usize>,
}

impl Request<'_> {
    #[inline]
    pub fn is_set(&self) -> bool {
        self.operation == Operation::Set
    }

    /// The attribute that it carries. Bytes that are missing count as zero.
    pub fn read<R: Record>(&self) -> R {
        let end = self.data_range.end.min(self.mad.len());
        R::from_bytes(self.mad.get(self.data_range.start..end).unwrap_or_default())
    }

    /// The first `len` bytes of the data, unless the MAD has no room for that many. A jumbo Get
    /// may be its header alone, so the MAD is extended as far as that takes.
    #[inline]
    pub fn data(&mut self, len: usize) -> Result<&mut [u8], Status> {
        require(len <= self.data_range.len())?;
        let wanted = self.data_range.start..self.data_range.start + len;
        if self.mad.len() < wanted.end {
            self.mad.resize(wanted.end);
        }
        self.mad.get_mut(wanted).ok_or(Status::INVALID_VALUE)
    }

    /// Makes `record` the data of the response.
    #[inline]
    pub fn answer<R: Record>(&mut self, record: &R) -> Answer {
        self.answer_bytes(record.as_bytes())
    }

    #[inline]
    pub fn answer_bytes(&mut self, bytes: &[u8]) -> Answer {
        self.data(bytes.len())?.copy_from_slice(bytes);
        Ok(bytes.len())
    }

    /// Where a block of this request's attribute is stored.
    pub fn block_key(&self, port: PortId, block: u32) -> BlockKey {
        BlockKey { port, class: self.class, attribute: self.attribute, block }
    }
}

/// Refuses a request whose attribute or modifier has a value that is not valid.
#[inline]
pub(super) fn require(valid: bool) -> Result<(), Status> {
    if valid { Ok(()) } else { Err(Status::INVALID_VALUE) }
}
