//! The machine on its own: random graphs, random results, and a crash after every commit.

use std::collections::BTreeMap;
use std::sync::Arc;

use construct_base::{Result, codec, fault, ids};
use construct_mesh::NodeKey;
use construct_tool::Reply;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

use super::journal::Planned;
use super::plan::Nodes;
use super::*;
use crate::language::{Workflow, compile};

const NODE: NodeKey = NodeKey([0xaa; 32]);

struct OneNode;

impl Nodes for OneNode {
    fn named(&self, _: &str) -> Result<NodeKey> {
        Ok(NODE)
    }

    fn labelled(&self, _: &[String]) -> Result<NodeKey> {
        Ok(NODE)
    }
}

fn machine(workflow: &Arc<Workflow>) -> Machine {
    let setup = Setup { inputs: BTreeMap::new(), cwd: None, submitted_on: NODE, saved: true, time: 0 };
    Machine::new("r".into(), workflow.clone(), setup)
}

/// Each step's prompt quotes the steps that it depends on.
fn workflow(dependencies: &[Vec<prop::sample::Index>]) -> Arc<Workflow> {
    let step = |(n, picks): (usize, &Vec<prop::sample::Index>)| {
        let earlier: Vec<String> = picks.iter().filter(|_| n > 0).map(|pick| format!("s{}", pick.index(n))).collect();
        let prompt: String = earlier.iter().map(|id| format!("${{{id}}}")).collect();
        json!({"id": format!("s{n}"), "retry": n % 2, "depends_on": earlier, "agent": {"agent_type": "native", "prompt": prompt + "."}})
    };
    let steps: Vec<_> = dependencies.iter().enumerate().map(step).collect();
    let outputs = [json!({"name": "last", "source": format!("${{s{}}}", steps.len() - 1)})];
    Arc::new(compile(&json!({"name": "w", "steps": steps, "outputs": outputs}).to_string()).ok().unwrap())
}

/// Takes a run to its end. Results and their order depend only on the seed and the calls.
fn finish(run: &mut Machine, seed: u8) -> Vec<Vec<Event>> {
    let mut commits = Vec::new();
    while run.ending.is_none() {
        let mut events = Vec::new();
        let calls = run.steps.iter().enumerate().filter_map(|(step, state)| {
            let args = &state.call.as_ref()?.args;
            assert!(!args.contains("${"), "step {step} started before what it depends on");
            Some((ids::sha256(format!("{seed}/{step}/{}/{args}", state.attempts).as_bytes()), step))
        });
        if let Some((hash, step)) = calls.min() {
            let result = match hash[31] % 24 {
                0..=2 => Err(fault!(Failed, "no")),
                3 => Err(fault!(Unknown, "maybe")),
                _ => Ok(Reply { node: "n".into(), output: ids::hex(&hash[..4]).into() }),
            };
            run.settle(step, result, &mut events).unwrap();
        }
        run.advance(&OneNode, &mut events).unwrap();
        commits.push(events);
    }
    commits
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 100, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn a_run_recovered_after_any_commit_goes_on_as_if_nothing_had_happened(
        dependencies in prop::collection::vec(prop::collection::vec(any::<prop::sample::Index>(), 0..3), 1..10),
        seed: u8,
    ) {
        let workflow = workflow(&dependencies);
        let mut whole = machine(&workflow);
        let commits = finish(&mut whole, seed);
        let has = |status| whole.steps.iter().any(|step| step.status == status);
        let expected = match (has(StepStatus::Unknown), has(StepStatus::Failed)) {
            (true, _) => RunStatus::Paused,
            (_, true) => RunStatus::Failed,
            _ => RunStatus::Completed,
        };
        prop_assert_eq!(whole.ending.as_ref().unwrap().status, expected);
        prop_assert!(whole.steps.iter().zip(&workflow.steps).all(|(state, step)| state.attempts <= step.retry + 1));

        for crash in 0..=commits.len() {
            let mut recovered = machine(&workflow);
            for event in commits[..crash].iter().flatten() {
                recovered.apply(&codec::decode(&codec::encode(event).unwrap()).unwrap()).unwrap();
            }
            prop_assert_eq!(finish(&mut recovered, seed), &commits[crash..]);
            prop_assert_eq!((&recovered.steps, &recovered.ending), (&whole.steps, &whole.ending));
        }
    }
}

#[test]
fn a_journal_that_makes_no_sense_is_refused() {
    let mut run = machine(&workflow(&[vec![]]));
    let done = |step| Event::Completed { step, node: String::new(), output: String::new(), data: String::new() };
    assert!(run.apply(&done(7)).is_err());
    run.apply(&done(0)).unwrap();
    assert!(run.apply(&done(0)).is_err());
}

#[test]
fn the_journal_and_its_commands_are_frozen() {
    use construct_store::Command;

    use crate::tables::{Begin, Claim, Definition, Entry, Record, RecordFirst, SyncFile};

    let ending = Ending { status: RunStatus::Completed, error: None, outputs: [("o".into(), "v".into())].into() };
    let events = [
        Event::Started { step: 1, call: Planned { node: Some(NODE), tool: "t".into(), args: "{}".into() } },
        Event::Completed { step: 1, node: "n".into(), output: "o".into(), data: "d".into() },
        Event::Failed { step: 2, error: "e".into(), will_retry: true },
        Event::Unknown { step: 3, error: "e".into() },
        Event::Ended(ending.clone()),
    ];
    let entry = || Entry { events: vec![0xee].into(), time: 9, steps_completed: 1, ending: Some(ending.clone()) };
    let (setup, definition) = (machine(&workflow(&[vec![]])).setup, Definition::Saved { revision: 2, hash: NODE.0 });
    let commands = [
        Command::of(&SyncFile { server: NODE, name: "w".into(), source: Some("s".into()) }),
        Command::of(&Begin { run: "r".into(), workflow: "w".into(), definition, owner: 1, steps_total: 5, setup }),
        Command::of(&RecordFirst { run: "r".into(), entry: entry() }),
        Command::of(&Record { cursor: codec::decode(&[4, 1, 2]).unwrap(), entry: entry() }),
        Command::of(&Claim { run: "r".into(), from: 2, owner: 1 }),
    ];
    let frozen = commands.map(|command| command.unwrap().to_string());
    let frozen = frozen.into_iter().chain(events.map(|event| ids::hex(&codec::encode(&event).unwrap())));
    assert_eq!(
        frozen.map(|text| text.replace(&NODE.to_string(), "K")).collect::<Vec<_>>(),
        [
            "workflow.sync_file/1/K0177010173",
            "workflow.begin/1/017201770002K01050000K0100",
            "workflow.record_first/1/017201ee090101030001016f0176",
            "workflow.record/1/04010201ee090101030001016f0176",
            "workflow.claim/1/01720201",
            "000101K0174027b7d",
            "0101016e016f0164",
            "0202016501",
            "03030165",
            "04030001016f0176",
        ]
    );
}

#[tokio::test]
async fn the_store_refuses_an_earlier_life_of_a_run_and_a_repeated_entry() {
    use construct_store::{OwnStore, Schema};

    use crate::tables::{Begin, Claim, Definition, Entry, Record, module};

    let folder = tempfile::tempdir().unwrap();
    let store = OwnStore::open(folder.path().join("runs.db"), Schema::new([module()])).unwrap();
    let (setup, definition) = (machine(&workflow(&[vec![]])).setup, Definition::Source("s".into()));
    store
        .write(&Begin { run: "r".into(), workflow: "w".into(), definition, owner: 1, steps_total: 1, setup })
        .await
        .unwrap();
    let claim = async |owner| store.write(&Claim { run: "r".into(), from: owner, owner }).await;
    let record = async |cursor| {
        let entry = Entry { events: Vec::new().into(), time: 0, steps_completed: 0, ending: None };
        store.write(&Record { cursor, entry }).await
    };
    let (earlier, later) = (claim(1).await.unwrap(), claim(1).await.unwrap());
    assert!(claim(2).await.is_err());
    assert!(record(earlier).await.is_err());
    let next = record(later).await.unwrap();
    assert!(record(later).await.is_err());
    record(next).await.unwrap();
}
