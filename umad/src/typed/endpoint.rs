//! From a MAD's parts to its bytes.

use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use madlab_mad::stack::{Outgoing, Peer, PortKind};
use madlab_mad::wire::rmpp::{self, HEADER_END, RmppHeader};
use madlab_mad::wire::route::Directed;
use madlab_mad::wire::{
    CongestionHeader, Flavor, Header, MadSize, Method, MgmtClass, Record, SaHeader, Schema, Status,
    Tid, VendorHeader, data_range,
};

use super::mad::Framing;
use super::{Address, Class, File, Mad, Rmpp};
use crate::file::{AgentId, Message, Notice, Report, SendId, Submission, Tag};
use crate::{Error, Result};

const M_KEY_AT: usize = 24;

/// A registered agent, as a [`super::Task`] holds it. It builds the agent's MADs.
#[derive(Debug)]
pub struct Endpoint {
    pub(super) id: AgentId,
    pub(super) class: Class,
    port: Flavor,
    /// The flavor of a MAD that does not say.
    usual: Flavor,
    last_tid: AtomicU32,
}

/// A MAD's headers, and the data that did not go in with them.
pub(super) struct Composed<'a> {
    head: [u8; 256],
    head_len: usize,
    data: std::borrow::Cow<'a, [u8]>,
    to: Peer,
    timeout: Duration,
    retries: u32,
}

impl<'a> Composed<'a> {
    /// Room for a MAD. It is filled where it lies, since it is too large to be moved for nothing.
    #[inline]
    pub fn empty() -> Self {
        Self {
            head: [0; 256],
            head_len: 0,
            data: Default::default(),
            to: Peer::default(),
            timeout: Duration::ZERO,
            retries: 0,
        }
    }

    #[inline]
    pub fn submission(&self, agent: AgentId, tag: Tag) -> Submission<'_> {
        let Self { to, timeout, retries, .. } = *self;
        let outgoing =
            Outgoing { to, timeout, retries, head: &self.head[..self.head_len], data: &self.data };
        Submission { agent, outgoing, tag, written: None }
    }

    pub fn expects_response(&self) -> bool {
        !self.timeout.is_zero()
    }

    /// The same MAD, with a copy of the data that it borrows.
    pub fn into_owned(self) -> Composed<'static> {
        let Self { head, head_len, data, to, timeout, retries } = self;
        Composed { head, head_len, data: data.into_owned().into(), to, timeout, retries }
    }

    /// Puts `data` in its place, after the headers that are already there.
    #[inline]
    fn fill(&mut self, header: &Header, data: &'a [u8], segmented: bool) -> Result<()> {
        header.write_to(&mut self.head);
        let range = data_range(header);
        if data.len() > range.len() {
            let (room, len) = (range.len(), data.len());
            return Err(Error::Input(format!(
                "an InfiniBand SMP holds {room} bytes of data, not {len}"
            )));
        }
        let mut end = range.start + data.len();
        if segmented {
            (self.head_len, self.data) = (range.start, data.into());
            return Ok(());
        }
        // Omni-Path's own classes send whole flits, and Linux takes nothing under 36 bytes.
        if header.has_opa_layout() {
            end = end.next_multiple_of(8).max(HEADER_END.next_multiple_of(8));
        }
        if end <= self.head.len() {
            self.head[range.start..][..data.len()].copy_from_slice(data);
            self.head_len =
                if range.end < usize::MAX { self.head.len() } else { end.max(HEADER_END) };
        } else {
            (self.head_len, self.data) = (range.start, data.into());
            if end > range.start + data.len() {
                self.data.to_mut().resize(end - range.start, 0);
            }
        }
        Ok(())
    }
}

impl Endpoint {
    /// Registers an agent on a task's file.
    pub fn register(file: &mut dyn File, class: Class) -> Result<Self> {
        let port = file.kind();
        Ok(Self::new(file.register(class.registration(port.subnet))?, class, port))
    }

    pub(super) fn new(id: AgentId, class: Class, port: PortKind) -> Self {
        let is_standard = class.class.usual_version(Flavor::Opa) == 0x80;
        let usual = if is_standard { port.subnet } else { port.flavor };
        Self { id, class, port: port.flavor, usual, last_tid: AtomicU32::new(0) }
    }

    /// The agent's id on its file.
    pub fn id(&self) -> AgentId {
        self.id
    }

    /// Sends a MAD. Its end comes out of [`Endpoint::take`] with `number`.
    #[inline]
    pub fn send(
        &self,
        file: &mut dyn File,
        to: &Address,
        mad: &Mad<'_>,
        number: u32,
    ) -> Result<SendId> {
        let mut composed = Composed::empty();
        self.compose(&mut composed, to, mad)?;
        file.send(&composed.submission(self.id, Tag { report: Report::Queue, number }))
    }

    /// Answers a request. Nothing is reported of how that ends.
    pub fn reply(
        &self,
        file: &mut dyn File,
        request: &Message,
        status: Status,
        answer: &Mad<'_>,
    ) -> Result<()> {
        let composed = self.compose_reply(request, status, answer)?;
        file.send(&composed.submission(self.id, Report::Silent.into())).map(drop)
    }

    /// The oldest request or ended send of this agent.
    #[inline]
    pub fn take(&self, file: &mut dyn File) -> Result<Option<Notice>> {
        file.take(self.id)
    }

    fn next_tid(&self) -> Tid {
        // OpenSM ignores a TID of 0.
        let next = || self.last_tid.fetch_add(1, Ordering::Relaxed).wrapping_add(1);
        Tid(Some(next()).filter(|&tid| tid != 0).unwrap_or_else(next).into())
    }

    /// Fills `out`, which is empty, with a MAD.
    #[inline]
    pub(super) fn compose<'a>(
        &self,
        out: &mut Composed<'a>,
        to: &Address,
        mad: &Mad<'a>,
    ) -> Result<()> {
        match mad.with_port_in_data() {
            None => self.compose_as_given(out, to, mad),
            Some(selected) => self.compose_with_data(out, to, selected?),
        }
    }

    #[cold]
    fn compose_with_data(
        &self,
        out: &mut Composed<'_>,
        to: &Address,
        (mad, data): (Mad<'_>, Vec<u8>),
    ) -> Result<()> {
        let mut borrowing = Composed::empty();
        self.compose_as_given(&mut borrowing, to, &mad.data(&data))?;
        *out = borrowing.into_owned();
        Ok(())
    }

    fn compose_as_given<'a>(
        &self,
        out: &mut Composed<'a>,
        to: &Address,
        mad: &Mad<'a>,
    ) -> Result<()> {
        let flavor = mad.flavor().unwrap_or(self.usual);
        if flavor == Flavor::Opa && self.port != Flavor::Opa {
            return Err(Error::JumboUnsupported);
        }
        let class = self.class_for(to, mad)?;
        let mut header = Header::new(flavor, class, mad.method);
        header.set_attribute_id(mad.attribute).set_modifier(mad.sent_modifier());
        header.set_tid(mad.tid.unwrap_or_else(|| self.next_tid()));
        if let Some(version) = self.class.version {
            header.set_class_version(version);
        }
        let expects_response = !header.is_response() && mad.method != Method::SEND;
        let usual_timeout = if expects_response { self.class.timeout } else { Duration::ZERO };
        out.to = Peer { qp: u32::from(!class.is_subnet()), ..to.peer };
        out.timeout = mad.timeout.unwrap_or(usual_timeout);
        out.retries = mad.retries.unwrap_or(self.class.retries);
        if let Some(route) = &to.route {
            let layout = if header.has_opa_layout() { Flavor::Opa } else { Flavor::Ib };
            Directed::start(&mut out.head, layout, &route.path, [route.source, route.then]);
            header.set_class_specific(route.path.ports().len() as u16);
        }
        match class {
            _ if class.is_subnet() => {
                out.head[M_KEY_AT..][..8].copy_from_slice(&mad.m_key.to_be_bytes())
            }
            MgmtClass::CONGESTION => {
                CongestionHeader::default()
                    .set_cc_key(mad.cc_key)
                    .write_to(&mut out.head[Header::LEN..]);
            }
            MgmtClass::SUBNET_ADMIN => mad.sa_header.write_to(&mut out.head[HEADER_END..]),
            _ if class.has_oui() => {
                VendorHeader::default()
                    .set_oui(self.class.oui)
                    .write_to(&mut out.head[HEADER_END..]);
            }
            _ => {}
        }
        let usual = match class {
            MgmtClass::SUBNET_ADMIN => mad.method == Method::GET_MULTI,
            // Firmware has no RMPP, so a vendor's attribute goes in one MAD if that holds it.
            _ if class.has_oui() && mad.schema.is_some() => {
                class.header_len() + mad.data.len()
                    > MadSize::of(self.port, header.base_version()).bytes()
            }
            _ => true,
        };
        let segmented = self.frame(&mut out.head, mad.framing, usual)?;
        out.fill(&header, mad.data, segmented)
    }

    fn class_for(&self, to: &Address, mad: &Mad<'_>) -> Result<MgmtClass> {
        let own = if self.class.class.is_subnet() { MgmtClass::SUBNET } else { self.class.class };
        let wanted = mad.schema.map(|schema| schema.class);
        // Every class that has ClassPortInfo has the same.
        if let Some(wanted) =
            wanted.filter(|&class| class != own && (mad.attribute != 1 || own.is_subnet()))
        {
            return Err(Error::Input(format!(
                "this attribute needs an agent of class {wanted}, not {own}"
            )));
        }
        if let Some(Schema { oui: wanted @ 1.., .. }) = mad.schema
            && wanted != self.class.oui
        {
            return Err(Error::Input(format!(
                "this attribute needs an agent with the OUI {wanted:#08x}, not {:#08x}",
                self.class.oui
            )));
        }
        match to.route {
            None => Ok(own),
            Some(_) if own.is_subnet() => Ok(MgmtClass::SUBNET_DIRECTED),
            Some(_) => Err(Error::Input(format!(
                "only SMPs take a directed route; class {own} needs a LID"
            ))),
        }
    }

    /// Writes the RMPP header. True if the stack is to segment the message.
    fn frame(&self, head: &mut [u8], framing: Framing, usual: bool) -> Result<bool> {
        let segmented = match (framing, self.class.rmpp) {
            (Framing::Segment(header), Rmpp::Own) => {
                header.put(head);
                false
            }
            (Framing::Segment(_), _) => {
                return Err(Error::Input(
                    "only an agent with Rmpp::Own sends single segments".into(),
                ));
            }
            (Framing::Usual, Rmpp::Stack) => usual,
            (Framing::Segmented, Rmpp::Stack) => true,
            _ => false,
        };
        if segmented {
            RmppHeader::data().put(head);
        }
        Ok(segmented)
    }

    /// The request's headers turned round, with the data and any class header of `answer`.
    pub(super) fn compose_reply<'a>(
        &self,
        request: &Message<impl AsRef<[u8]>>,
        status: Status,
        answer: &Mad<'a>,
    ) -> Result<Composed<'a>> {
        let (from, request) = (request.from, request.bytes.as_ref());
        let mut header = Header::from_bytes(request);
        let (class, range) = (header.class(), data_range(&header));
        let mut out = Composed { to: from, retries: self.class.retries, ..Composed::empty() };
        // An InfiniBand SMP's paths come after its data.
        let kept = request.len().min(if range.end < usize::MAX { 256 } else { range.start });
        out.head[..kept].copy_from_slice(&request[..kept]);
        out.head[range.start..range.end.min(256)].fill(0);
        if class.has_rmpp() {
            RmppHeader::default().put(&mut out.head);
        }
        if class == MgmtClass::SUBNET_ADMIN {
            let mut sa = SaHeader::from_bytes(&out.head[HEADER_END..]);
            sa.set_sm_key(0).set_attribute_offset(answer.sa_header.attribute_offset());
            sa.write_to(&mut out.head[HEADER_END..]);
        }
        let room = MadSize::of(self.port, header.base_version()).bytes() - range.start;
        let table = class == MgmtClass::SUBNET_ADMIN
            && (Method::GET_TABLE..=Method::GET_MULTI).contains(&header.method());
        let by_rmpp = table || answer.data.len() > room || rmpp::is_active(request);
        let segmented = self.frame(&mut out.head, answer.framing, by_rmpp)?;
        out.fill(header.answer(status), answer.data, segmented)?;
        Ok(out)
    }
}
