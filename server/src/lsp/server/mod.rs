//! The server process: `connection` feeds the client's messages to tower-lsp, and `backend`
//! forwards them, in order, to the `main_loop` thread that owns the state.

mod backend;
mod connection;
mod main_loop;

use std::time::Duration;

use connection::Connection;
use main_loop::MainLoopHandle;
use tokio::time::{sleep, timeout};

use crate::lsp::protocol::client::Client;
use crate::lsp::protocol::transport::MessageWriter;
use crate::platform;
use crate::process::ProcessWatcher;

/// How long runs may take to terminate their processes when the server exits.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(10);
/// How long pending responses may take after that.
const FLUSH_TIMEOUT: Duration = Duration::from_millis(500);
const CLIENT_POLL_INTERVAL: Duration = Duration::from_secs(3);

/// Serves LSP on stdin and stdout. Exits the process, since a stdin read cannot be interrupted.
pub fn serve() -> ! {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build();
    let runtime = runtime.expect("a runtime without I/O drivers can be built");
    let writer = MessageWriter::spawn(std::io::stdout());
    let is_clean_shutdown = runtime.block_on(serve_until_exit(Client::new(writer.clone())));
    writer.flush(FLUSH_TIMEOUT);
    std::process::exit(i32::from(!is_clean_shutdown))
}

/// Returns whether the client has sent `shutdown`.
async fn serve_until_exit(client: Client) -> bool {
    let main_loop = MainLoopHandle::spawn(client.clone());
    let mut connection = Connection::new(main_loop.clone(), client);
    tokio::select! {
        biased;
        () = wait_for_signal() => {}
        () = wait_for_client_exit(&main_loop) => {}
        () = connection.dispatch_messages() => {}
    }
    main_loop.send_task(|state| state.runs.shut_down());
    let shutdown = main_loop.query_when_quiescent(|state| state.is_shutdown_requested);
    let is_clean_shutdown = timeout(SHUTDOWN_TIMEOUT, shutdown).await == Ok(Ok(true));
    _ = timeout(FLUSH_TIMEOUT, connection.finish_pending_requests()).await;
    is_clean_shutdown
}

/// Polls the client's process, because another process may keep stdin open after it has exited.
async fn wait_for_client_exit(main_loop: &MainLoopHandle) {
    loop {
        sleep(CLIENT_POLL_INTERVAL).await;
        let has_exited = main_loop.query_state(|state| {
            state.client_process.as_mut().is_some_and(ProcessWatcher::has_exited)
        });
        if has_exited.await == Ok(true) {
            return;
        }
    }
}

/// Editors also stop a server with a signal, and the processes of its runs must not outlive it.
async fn wait_for_signal() {
    match platform::subscribe_to_termination() {
        Some(wait) => _ = tokio::task::spawn_blocking(wait).await,
        None => std::future::pending().await,
    }
}
