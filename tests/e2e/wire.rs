//! Peers that send what no real node would. Each is built on the mesh library, and talks to a daemon.

use std::time::Duration;

use construct_base::{FaultKind, Result};
use construct_mesh::{Identity, Member, Mesh, NodeKey, Role, Roster, Service};
use construct_rig::{Node, assert_has};

use crate::{edge, hub};

fn identity(node: &Node) -> Identity {
    Identity::load_or_create(&node.path("node.key")).unwrap()
}

/// A peer that believes itself a server in `cluster`, beside `hub`.
fn peer(me: Identity, hub: &Node, cluster: Option<&str>) -> (Mesh, Member) {
    let member = |id, key| Member { id, key, name: "x".into(), role: Role::Server, grants: Default::default() };
    let (server, replica) = (member(1, identity(hub).key()), hub.path("cluster").read_dir().unwrap().next());
    let real = replica.unwrap().unwrap().file_name().into_string().unwrap().replace("-1", "");
    let members = vec![server.clone(), member(2, me.key())];
    let roster = Roster { cluster: cluster.map_or(real, str::to_owned), version: 99, members };
    (Mesh::new(me, roster, [(server.key, vec![hub.listen.parse().unwrap()])].into()).unwrap(), server)
}

#[tokio::test]
async fn an_unknown_key_can_only_present_a_ticket() {
    let hub = hub();
    let (stranger, server) = peer(Identity::generate().unwrap(), &hub, None);
    assert_has(stranger.reach(&server).await.unwrap_err(), "it does not know this node's key");
    assert_has(hub.log(), "it is not a member");

    let knock = async || stranger.knock(server.key, &[hub.listen.parse().unwrap()]).await.unwrap();
    assert_has(knock().await.ask::<()>(&([7u8; 16], "me")).await.unwrap_err(), "did not issue that ticket");
    assert_has(knock().await.ask::<()>(&1u8).await.unwrap_err(), "malformed message");
    let oversized = knock().await.ask::<()>(&"x".repeat(40_000)).await.unwrap_err();
    assert_eq!(oversized.kind, FaultKind::TooLarge);
    assert_has(oversized, "over the limit of 32768 bytes");
    assert_eq!(hub.json("node list").as_array().unwrap().len(), 1);
}

#[tokio::test]
async fn an_edge_cannot_pose_as_a_server_and_its_garbage_harms_nothing() {
    let hub = hub();
    let shed = edge("shed", &hub);
    let (outsider, server) = peer(identity(&shed), &hub, Some("another"));
    assert_has(outsider.reach(&server).await.unwrap_err(), "different clusters");

    let (mesh, server) = peer(identity(&shed), &hub, None);
    assert_has(mesh.ask::<()>(&server, Service::Store, &0u8).await.unwrap_err(), "only servers take part in the store");
    assert_has(mesh.ask::<()>(&server, Service::Call, &"garbage").await.unwrap_err(), "malformed message");
    assert_has(mesh.ask::<()>(&server, Service::Join, &0u8).await.unwrap_err(), "does not offer Join");

    // A call as it is on the wire, claiming to come from the server itself.
    let caller = (server.key, Vec::<NodeKey>::new(), "cli", false);
    let forged = ("shell", r#"{"command": "id"}"#, caller, Duration::from_secs(5), None::<()>, false);
    let (_done, result): (u8, Result<String>) = mesh.ask(&server, Service::Call, &forged).await.unwrap();
    assert_has(result.unwrap_err(), "edge `shed` may not use `shell`");
    assert_eq!(hub.sees("shed")["status"], "up");
}

#[test]
fn noise_on_the_port_is_ignored() {
    let hub = hub();
    let socket = std::net::UdpSocket::bind("127.0.0.1:0").unwrap();
    for seed in 0..200u8 {
        socket.send_to(&construct_base::ids::sha256(&[seed]).repeat(usize::from(seed % 40) + 1), &hub.listen).unwrap();
    }
    assert_eq!(edge("shed", &hub).sees("hub")["status"], "up");
}

#[tokio::test]
async fn a_call_id_acts_once_and_an_old_epoch_not_at_all() {
    let (hub, standby) = (hub(), Node::new("standby"));
    standby.ok(&format!("node join {} --name standby", hub.ok("node invite --role server")));
    let (mesh, server) = peer(identity(&standby), &hub, None);
    let append = async |id: &str, epoch: u64| {
        let (caller, durable) =
            ((mesh.key(), Vec::<NodeKey>::new(), "run:r", false), (id, Some(("run:r", epoch)), false, false));
        let args = format!(r#"{{"command": "echo {id} >> effects"}}"#);
        let call = ("shell", args, caller, Duration::from_secs(30), Some(durable), false);
        mesh.ask::<(u8, Result<String>)>(&server, Service::Call, &call).await.unwrap().1
    };
    append("first", 2).await.unwrap();
    append("first", 3).await.unwrap();
    assert_has(append("stale", 2).await.unwrap_err(), "run:r has a newer owner");
    assert_eq!(append("absurd", u64::MAX).await.unwrap_err().kind, FaultKind::Invalid);
    assert_eq!(hub.read("workspace/effects"), "first\n");
}
