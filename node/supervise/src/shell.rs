//! The ractor actor around one life of a worker.

use std::sync::Arc;

use construct_base::Fault;
use ractor::{Actor, ActorProcessingErr, ActorRef};

use crate::address::Envelope;
use crate::tree::Changes;
use crate::{ActorState, Address, Flow, Worker};

pub(crate) struct Shell<W> {
    pub worker: Arc<W>,
    pub address: Address<W>,
    pub changes: Changes,
}

impl<W: Worker> Shell<W> {
    /// Noted before the mailbox is dropped, so that whoever waits for a reply is told why.
    fn failed(&self, fault: Fault) -> ActorProcessingErr {
        self.address.vitals.status.lock().last_error = Some(fault.message.clone());
        fault.into()
    }
}

impl<W: Worker> Actor for Shell<W> {
    type Msg = Envelope;
    type State = Option<W::State>;
    type Arguments = ();

    // A failure here would bypass the supervisor, so the worker starts in `post_start`.
    async fn pre_start(&self, _: ActorRef<Envelope>, (): ()) -> Result<Self::State, ActorProcessingErr> {
        Ok(None)
    }

    async fn post_start(&self, _: ActorRef<Envelope>, state: &mut Self::State) -> Result<(), ActorProcessingErr> {
        *state = Some(self.worker.start(&self.address).await.map_err(|fault| self.failed(fault))?);
        let mut status = self.address.vitals.status.lock();
        if status.state == ActorState::Starting {
            status.state = ActorState::Running;
        }
        self.changes.notify();
        Ok(())
    }

    async fn handle(
        &self,
        myself: ActorRef<Envelope>,
        Envelope { message, place }: Envelope,
        slot: &mut Self::State,
    ) -> Result<(), ActorProcessingErr> {
        drop(place);
        let (Some(state), Ok(message)) = (slot.as_mut(), message.downcast::<W::Message>()) else { return Ok(()) };
        // The state is dropped here and not by ractor, which would hand it to the supervisor first.
        match self.worker.handle(state, *message, &self.address).await {
            Ok(Flow::Continue) => Ok(()),
            Ok(Flow::Finish) => {
                *slot = None;
                myself.stop(None);
                Ok(())
            }
            Err(fault) => {
                let error = self.failed(fault);
                *slot = None;
                Err(error)
            }
        }
    }
}
