//! A directed-route SMP whose route ends at the port that sends it.
//!
//! As in Linux, it goes on no queue and is never retried. The driver sees it during the send, and
//! if the driver passes it on, it goes straight to the agent that claims it.

use std::borrow::Cow;

use super::{
    Arrival, Context, Core, Environment, Incoming, Outcome, Outgoing, PKeyChoice, Peer, Policy,
    SendError, Verdict,
};
use crate::DropReason;
use crate::pool::Buffer;
use crate::wire::{Lid, Packet};

impl<T: Copy> Core<T> {
    /// Shows the SMP to the driver, whose failure refuses the send.
    #[cold]
    pub(super) fn offer_to_own_driver(
        &self,
        env: &mut impl Environment<T>,
        outgoing: &Outgoing<'_>,
        mad: &mut Buffer,
    ) -> Result<(Verdict, PKeyChoice), SendError> {
        let pkey = PKeyChoice::Index(outgoing.to.pkey.index_in(env.pkeys())?);
        match env.process(&self.local_arrival(mad, pkey), mad) {
            Verdict::Failed => Err(SendError::DriverFailed),
            verdict => Ok((verdict, pkey)),
        }
    }

    fn local_arrival(&self, mad: &Buffer, pkey: PKeyChoice) -> Arrival {
        let from = Peer { lid: Lid::PERMISSIVE, pkey, ..Peer::default() };
        let (header, entry) = (mad.header(), self.port.number);
        let handed_over = self.claims.find_hand_over(&header, mad).is_some();
        Arrival { header, from, entry, local: true, handed_over, left_to_agent: false }
    }

    /// Carries out the driver's verdict on the send in `slot`.
    #[cold]
    pub(super) fn finish_local_send(
        &mut self,
        cx: &mut Context,
        env: &mut impl Environment<T>,
        slot: u32,
        (verdict, pkey): (Verdict, PKeyChoice),
    ) {
        let Some(Packet { mad }) = self.take_packet(slot) else { return };
        let arrival = self.local_arrival(&mad, pkey);
        if verdict == Verdict::Pass
            && let Err(reason) = self.deliver_to_own_agent(cx, env, &arrival, &mad)
        {
            cx.dropped(reason);
        }
        let policy = self.agents[self.sends[slot].agent.key()].registration.policy;
        match (verdict, policy) {
            // The reply goes to the sender even if that expects none.
            (Verdict::Reply(index), _) => {
                let from = &Peer { pkey: PKeyChoice::Index(index), ..arrival.from };
                let reply = Incoming { from, mad: Cow::Borrowed(&mad) };
                self.complete(cx, env, slot, Outcome::Response(reply));
            }
            (_, Policy::Linux) => self.complete(cx, env, slot, Outcome::Sent),
            (_, Policy::Full) => self.await_answer(cx, env, slot),
        }
        cx.pools.recycle(mad);
    }

    fn deliver_to_own_agent(
        &mut self,
        cx: &mut Context,
        env: &mut impl Environment<T>,
        Arrival { header, from, .. }: &Arrival,
        mad: &[u8],
    ) -> Result<(), DropReason> {
        let agent = self.receiver_of(header, mad).ok_or(DropReason::Unclaimed)?;
        let incoming = Incoming { from, mad: Cow::Borrowed(mad) };
        if header.is_response() {
            if let Some(request) = self.send_answered_by(env, agent, header, from) {
                self.complete(cx, env, request, Outcome::Response(incoming));
                return Ok(());
            }
            // Under Linux's policy a local request completed when it was sent, so its response
            // is delivered without being matched.
            if self.agents[agent].registration.policy == Policy::Full {
                return Err(DropReason::Unmatched);
            }
        }
        env.deliver(self.agents[agent].handle, incoming)
    }
}
