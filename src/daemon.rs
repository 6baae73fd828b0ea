//! `construct daemon`: a node that stays up, with the API on a TCP port and on the private socket.

use std::net::SocketAddr;

use axum::serve::ListenerExt;
use construct_base::{Fault, Result, fault, files};
use tokio::net::{TcpListener, UnixListener};
use tokio::signal::unix::{SignalKind, signal};

use crate::gateway::{self, Gateway, GatewaySettings};
use crate::node::Node;
use crate::node::config::{Config, Name};
use crate::node::folder::{Access, Folder};

#[derive(clap::Args)]
pub struct Options {
    /// Where the HTTP gateway listens [default: 127.0.0.1]
    #[arg(long)]
    host: Option<String>,
    /// The gateway's port [default: 42617]
    #[arg(long, short)]
    port: Option<u16>,
    /// Where other nodes reach this one, over UDP [default: 0.0.0.0:42618]
    #[arg(long, value_name = "IP:PORT")]
    listen: Option<SocketAddr>,
    /// The node's name [default: the machine's]
    #[arg(long)]
    name: Option<Name>,
    /// A label that workflow steps can ask for; may be repeated
    #[arg(long = "label", value_name = "LABEL")]
    labels: Vec<Name>,
    /// Stop when standard input closes, and so never outlive the parent
    #[arg(long, hide = true)]
    stop_with_stdin: bool,
}

pub async fn run(folder: &Folder, options: Options) -> Result<()> {
    let stop = stop_signal()?;
    let mut config = Config::load(folder.path())?;
    config.gateway.host = options.host.or(config.gateway.host);
    config.gateway.port = options.port.or(config.gateway.port);
    config.node.listen = options.listen.unwrap_or(config.node.listen);
    config.node.name = options.name.or(config.node.name);
    config.node.labels.extend(options.labels);

    let Access::Locked(lock) = folder.access().await? else {
        return Err(fault!(Conflict, "a daemon is already running in {}", folder.path().display()));
    };
    let tcp = bind_gateway(&config.gateway).await?;
    let address = tcp.local_addr().map_err(serving_failed)?;
    let node = Node::open(folder, lock, &config).await?;
    node.go_online(&config).await?;
    let app = gateway::app(Gateway::new(node.clone(), config.gateway, Some(address))?);
    let socket = bind_socket(folder)?;
    let (mesh, me) = (node.cluster.mesh(), node.cluster.mesh().me());
    let listening = mesh.listening().unwrap_or(config.node.listen);
    tracing::info!("{} `{}` is up: http://{address}, and UDP {listening} for other nodes", me.role.name(), me.name);

    // Without this, a streamed reply would wait for the previous packet to be acknowledged.
    let tcp = tcp.tap_io(|connection| drop(connection.set_nodelay(true)));
    let parent_gone = async { tokio::io::copy(&mut tokio::io::stdin(), &mut tokio::io::sink()).await };
    let served = tokio::select! {
        served = axum::serve(tcp, app.clone()).into_future() => served,
        served = axum::serve(socket, gateway::for_owner(app)).into_future() => served,
        () = stop => Ok(()),
        _ = parent_gone, if options.stop_with_stdin => Ok(()),
    };
    tracing::info!("stopping");
    node.close().await.and(served.map_err(serving_failed))
}

fn serving_failed(error: std::io::Error) -> Fault {
    fault!(Failed, "the gateway failed: {error}")
}

/// Resolves on Ctrl-C or SIGTERM. Both are caught from this call on.
pub fn stop_signal() -> Result<impl Future<Output = ()>> {
    let listen = |kind| signal(kind).map_err(|error| fault!(Failed, "cannot listen for signals: {error}"));
    let (mut interrupt, mut terminate) = (listen(SignalKind::interrupt())?, listen(SignalKind::terminate())?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}

async fn bind_gateway(settings: &GatewaySettings) -> Result<TcpListener> {
    let host = settings.host.as_deref().unwrap_or("127.0.0.1").trim_matches(['[', ']']);
    let port = settings.port.unwrap_or(gateway::DEFAULT_PORT);
    let unusable = |error| {
        fault!(
            Unavailable,
            "cannot listen on {host}:{port}: {error}; see --host, --port, and the variables HOST and PORT"
        )
    };
    let addresses: Vec<SocketAddr> = tokio::net::lookup_host((host, port)).await.map_err(unusable)?.collect();
    if !settings.allow_public_bind && addresses.iter().any(|address| !address.ip().is_loopback()) {
        let fix = "if the network is trusted, set `allow_public_bind = true` under [gateway] in config.toml";
        return Err(fault!(
            Denied,
            "the gateway speaks plain HTTP, and {host} would send tokens off this machine; {fix}"
        ));
    }
    TcpListener::bind(addresses.as_slice()).await.map_err(unusable)
}

fn bind_socket(folder: &Folder) -> Result<UnixListener> {
    let path = folder.socket();
    // The lock is ours, so any socket here is a dead daemon's.
    if path.exists() {
        std::fs::remove_file(&path).map_err(files::failed("remove", &path))?;
    }
    UnixListener::bind(&path).map_err(|error| match error.kind() {
        std::io::ErrorKind::InvalidInput => {
            fault!(Invalid, "{} is too long for a socket; use a state folder with a shorter path", path.display())
        }
        _ => files::failed("listen on", &path)(error),
    })
}
