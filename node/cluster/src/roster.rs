//! The roster and the open tickets, in the replicated store.

use std::collections::BTreeSet;

use construct_base::{codec, fault};
use construct_mesh::{Grant, Member, MemberId, NodeKey, Role, Roster};
use construct_store::{Change, Db, DbResult, Module};
use serde::{Deserialize, Serialize};

pub(crate) const MODULE: &str = "roster";
/// An old ticket is kept this long, to tell its bearer that it has expired or been used.
const REMEMBER_TICKETS_MS: u64 = 7 * 24 * 3600 * 1000;

pub fn module() -> Module {
    const TABLES: &str = "
        CREATE TABLE roster (only INTEGER PRIMARY KEY CHECK (only = 1), roster BLOB NOT NULL);
        CREATE TABLE tickets (hash BLOB PRIMARY KEY, terms BLOB NOT NULL, expires INT NOT NULL, member INT);";
    let module = Module::new(MODULE, &[TABLES]);
    module.change::<Found>().change::<Invite>().change::<Admit>().change::<Remove>().change::<Regrant>()
}

pub(crate) fn stored(db: Db<'_>) -> DbResult<Option<Roster>> {
    Ok(db.value::<Vec<u8>>("SELECT roster FROM roster", [])?.map(|bytes| codec::decode(&bytes)).transpose()?)
}

fn current(db: Db<'_>) -> DbResult<Roster> {
    Ok(stored(db)?.ok_or_else(|| fault!(Storage, "the store holds no roster"))?)
}

fn save(db: Db<'_>, roster: &Roster) -> DbResult<()> {
    db.run("INSERT OR REPLACE INTO roster VALUES (1, ?)", [codec::encode(roster)?]).map(drop)
}

fn edit<T>(db: Db<'_>, change: impl FnOnce(&mut Roster) -> DbResult<T>) -> DbResult<T> {
    let mut roster = current(db)?;
    roster.version += 1;
    let reply = change(&mut roster)?;
    save(db, &roster).map(|()| reply)
}

/// Stores the roster of a node that is alone, as it first made it or has since renamed itself.
#[derive(Serialize, Deserialize)]
pub(crate) struct Found(pub Roster);

impl Change for Found {
    const KIND: &'static str = "roster.found";
    type Reply = ();

    fn apply(self, db: Db<'_>) -> DbResult<()> {
        if stored(db)?.is_none_or(|stored| stored.version < self.0.version) { save(db, &self.0) } else { Ok(()) }
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Terms {
    pub role: Role,
    pub grants: BTreeSet<Grant>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Invite {
    /// Of the secret, which is never stored.
    pub hash: [u8; 32],
    pub terms: Terms,
    pub expires: u64,
}

impl Change for Invite {
    const KIND: &'static str = "roster.invite";
    type Reply = ();

    fn apply(self, db: Db<'_>) -> DbResult<()> {
        db.run("DELETE FROM tickets WHERE expires < ?", [self.expires.saturating_sub(REMEMBER_TICKETS_MS)])?;
        let row = (self.hash, codec::encode(&self.terms)?, self.expires);
        db.run("INSERT INTO tickets (hash, terms, expires) VALUES (?, ?, ?)", row).map(drop)
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Admit {
    pub hash: [u8; 32],
    pub key: NodeKey,
    pub name: String,
    pub now: u64,
}

pub(crate) enum Verdict {
    New(Terms),
    /// This key has used this ticket, and may have missed the answer.
    Again(Member),
}

impl Admit {
    /// Changes nothing, so a stranger's bad ticket can be turned away without a write.
    pub fn check(&self, db: Db<'_>) -> DbResult<Verdict> {
        let refusal = |why: &str| fault!(Denied, "{why}; get a new one with `construct node invite`").into();
        let roster = current(db)?;
        let ticket = db.row("SELECT terms, expires, member FROM tickets WHERE hash = ?", [self.hash])?;
        let (terms, expires, used_by): (Vec<u8>, u64, Option<MemberId>) =
            ticket.ok_or_else(|| refusal("this cluster did not issue that ticket"))?;
        match (roster.by_key(self.key), used_by) {
            (Some(member), Some(id)) if member.id == id => Ok(Verdict::Again(member.clone())),
            (_, Some(_)) => Err(refusal("the ticket has already been used")),
            _ if self.now >= expires => Err(refusal("the ticket has expired")),
            (Some(member), None) => Err(already_a_member(member).into()),
            _ if roster.by_name(&self.name).is_ok() => {
                Err(fault!(Conflict, "the name `{}` is taken; join again with another --name", self.name).into())
            }
            _ => Ok(Verdict::New(codec::decode(&terms)?)),
        }
    }
}

pub(crate) fn already_a_member(member: &Member) -> construct_base::Fault {
    fault!(Conflict, "this node is already a member of that cluster, as `{}`", member.name)
}

impl Change for Admit {
    const KIND: &'static str = "roster.admit";
    type Reply = Member;

    fn apply(self, db: Db<'_>) -> DbResult<Member> {
        let Terms { role, grants } = match self.check(db)? {
            Verdict::New(terms) => terms,
            Verdict::Again(member) => return Ok(member),
        };
        edit(db, |roster| {
            // The version that admits a member is its id, and so no id is used twice.
            let member = Member { id: roster.version, key: self.key, name: self.name, role, grants };
            db.run("UPDATE tickets SET member = ? WHERE hash = ?", (member.id, self.hash))?;
            roster.members.push(member.clone());
            Ok(member)
        })
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Remove(pub MemberId);

impl Change for Remove {
    const KIND: &'static str = "roster.remove";
    type Reply = ();

    fn apply(self, db: Db<'_>) -> DbResult<()> {
        edit(db, |roster| {
            roster.members.retain(|member| member.id != self.0);
            Ok(())
        })
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Regrant {
    pub member: MemberId,
    pub add: BTreeSet<Grant>,
    pub revoke: BTreeSet<Grant>,
}

impl Change for Regrant {
    const KIND: &'static str = "roster.regrant";
    type Reply = BTreeSet<Grant>;

    fn apply(self, db: Db<'_>) -> DbResult<BTreeSet<Grant>> {
        edit(db, |roster| {
            let member = roster.members.iter_mut().find(|member| member.id == self.member);
            let member = member.ok_or_else(|| fault!(NotFound, "that node has left the cluster"))?;
            member.grants = &(&member.grants | &self.add) - &self.revoke;
            Ok(member.grants.clone())
        })
    }
}

#[cfg(test)]
mod tests {
    use construct_store::Command;

    use super::*;

    #[test]
    fn commands_are_frozen() {
        let (key, grants) = (NodeKey([0xaa; 32]), || BTreeSet::from([Grant::Pins, Grant::Settings]));
        let member = Member { id: 1, key, name: "a".into(), role: Role::Server, grants: grants() };
        let commands = [
            Command::of(&Found(Roster { cluster: "c".into(), version: 1, members: vec![member] })),
            Command::of(&Invite { hash: [0xaa; 32], terms: Terms { role: Role::Edge, grants: grants() }, expires: 9 }),
            Command::of(&Admit { hash: [0xaa; 32], key, name: "b".into(), now: 8 }),
            Command::of(&Remove(2)),
            Command::of(&Regrant { member: 2, add: grants(), revoke: BTreeSet::new() }),
        ];
        assert_eq!(
            commands.map(|command| command.unwrap().to_string().replace(&"aa".repeat(32), "K")),
            [
                "roster.found/1/0163010101K016100020005",
                "roster.invite/1/K0102000509",
                "roster.admit/1/KK016208",
                "roster.remove/1/02",
                "roster.regrant/1/0202000500",
            ]
        );
    }
}
