//! Boards, on this node or another. Pins are reached through `/api/nodes/{name}/invoke`.

use axum::extract::State;
use axum::{Extension, Json};
use construct_cluster::NodeStatus;
use construct_peripheral::{AddArgs, BoardView, PERIPHERAL_ADD, PERIPHERAL_LIST, PERIPHERAL_REMOVE, RemoveArgs};
use construct_tool::{Empty, Target};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::auth::Asker;
use super::http::{Answer, Body, Path, Query};
use super::{App, ErrorBody};

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct OnNode {
    node: Option<String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct BoardList {
    pub boards: Vec<ListedBoard>,
    /// Nodes whose boards are left out, because they did not answer.
    pub unreachable: Vec<String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct ListedBoard {
    pub node: String,
    #[serde(flatten)]
    pub board: BoardView,
}

/// List the boards of one node, or of all.
#[utoipa::path(get, path = "/api/peripherals", operation_id = "list_peripherals", params(OnNode),
    responses((status = OK, body = BoardList), (status = "default", body = ErrorBody)))]
pub async fn list(State(gateway): App, Extension(caller): Asker, Query(on): Query<OnNode>) -> Answer<BoardList> {
    let boards_of = async |node: &String| {
        let boards =
            gateway.node.router.ask(&Target::Named(node.clone()), &PERIPHERAL_LIST, &Empty {}, caller.clone()).await;
        boards
            .map(|boards| boards.into_iter().map(|board| ListedBoard { node: node.clone(), board }).collect::<Vec<_>>())
    };
    if let Some(node) = &on.node {
        return Ok(Json(BoardList { boards: boards_of(node).await?, unreachable: Vec::new() }));
    }
    let fleet = gateway.node.cluster.fleet().await?;
    let (up, down): (Vec<_>, Vec<_>) = fleet.into_iter().partition(|node| node.this || node.status == NodeStatus::Up);
    let mut list = BoardList { boards: Vec::new(), unreachable: down.into_iter().map(|node| node.name).collect() };
    let up: Vec<String> = up.into_iter().map(|node| node.name).collect();
    let asking: Vec<_> = up.iter().map(boards_of).collect();
    for (node, boards) in up.iter().zip(futures_util::future::join_all(asking).await) {
        match boards {
            Ok(boards) => list.boards.extend(boards),
            Err(_) => list.unreachable.push(node.clone()),
        }
    }
    Ok(Json(list))
}

/// Attach a board. It is kept only if it answers, and is usable at once.
#[utoipa::path(post, path = "/api/peripherals", operation_id = "add_peripheral", params(OnNode), request_body = AddArgs,
    responses((status = OK, body = BoardView), (status = "default", body = ErrorBody)))]
pub async fn add(
    State(gateway): App,
    Extension(caller): Asker,
    Query(on): Query<OnNode>,
    Body(args): Body<AddArgs>,
) -> Answer<BoardView> {
    Ok(Json(gateway.node.router.ask(&on.node.into(), &PERIPHERAL_ADD, &args, caller).await?))
}

/// Detach a board.
#[utoipa::path(delete, path = "/api/peripherals/{name}", operation_id = "remove_peripheral",
    params(("name" = String, Path), OnNode), responses((status = OK, body = Empty), (status = "default", body = ErrorBody)))]
pub async fn remove(
    State(gateway): App,
    Extension(caller): Asker,
    Path(name): Path,
    Query(on): Query<OnNode>,
) -> Answer<Empty> {
    Ok(Json(gateway.node.router.ask(&on.node.into(), &PERIPHERAL_REMOVE, &RemoveArgs { name }, caller).await?))
}
