//! Feeds the client's messages to tower-lsp's service and sends its responses. `tower_lsp::Server`
//! is not used, because it stops at the first invalid frame and does not stop at `exit`.

use std::future::poll_fn;
use std::task::Poll;

use lsp_types::request::{Initialize, Request as _, Shutdown};
use serde_json::json;
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tower_lsp::LspService;
use tower_lsp::jsonrpc::{Error, ErrorCode, Id, Request, Response};
use tower_service::Service;

use super::backend::Backend;
use super::main_loop::MainLoopHandle;
use crate::lsp::protocol::client::Client;
use crate::lsp::protocol::transport::{self, Message};

pub struct Connection {
    service: LspService<Backend>,
    main_loop: MainLoopHandle,
    client: Client,
    pending_requests: JoinSet<()>,
}

impl Connection {
    pub fn new(main_loop: MainLoopHandle, client: Client) -> Self {
        let service = Backend::build_service(main_loop.clone());
        Self { service, main_loop, client, pending_requests: JoinSet::new() }
    }

    /// Returns at `exit` or at the end of stdin.
    pub async fn dispatch_messages(&mut self) {
        let (sender, mut messages) = mpsc::unbounded_channel();
        std::thread::spawn(move || {
            for message in transport::read_messages(std::io::stdin().lock()) {
                _ = sender.send(message);
            }
        });
        while let Some(message) = messages.recv().await {
            match message {
                Message::Request(request) => self.dispatch_request(request).await,
                Message::Response(response) => self.client.dispatch_response(response),
                Message::Invalid(error_response) => self.client.send_response(&error_response),
            }
            while self.pending_requests.try_join_next().is_some() {}
        }
    }

    pub async fn finish_pending_requests(self) {
        self.pending_requests.join_all().await;
    }

    async fn dispatch_request(&mut self, request: Request) {
        let (id, is_initialize) = (request.id().cloned(), request.method() == Initialize::METHOD);
        if poll_fn(|context| self.service.poll_ready(context)).await.is_err() {
            return;
        }
        let response = self.service.call(normalize_params(request));
        let (main_loop, client) = (self.main_loop.clone(), self.client.clone());
        let mut future = Box::pin(async move {
            let response = response.await.ok().flatten();
            if let Some(id) = id {
                send_response(id, response, &main_loop, client);
            }
        });
        // The first poll sends the message to the main loop, so it must precede the next message.
        if is_initialize {
            future.await;
        } else if poll_fn(|context| Poll::Ready(future.as_mut().poll(context))).await.is_pending() {
            self.pending_requests.spawn(future);
        }
    }
}

fn send_response(id: Id, response: Option<Response>, main_loop: &MainLoopHandle, client: Client) {
    // tower-lsp sends no response to an unknown request whose method starts with `$/`.
    let response = response.unwrap_or_else(|| Response::from_error(id, Error::method_not_found()));
    if response.error().is_some_and(|error| error.code == ErrorCode::RequestCancelled) {
        // The response expires the request's progress token, so the main loop must end that first.
        main_loop.send_task(move |_| client.send_response(&response));
    } else {
        client.send_response(&response);
    }
}

/// tower-lsp rejects `params` for `shutdown`, and requires them for every other method. For
/// `initialize` it also rejects enum values from later protocol versions, so the original
/// parameters are passed inside `initializationOptions`.
fn normalize_params(request: Request) -> Request {
    let (method, id, params) = request.into_parts();
    let params = params.filter(|params| !params.is_null()).unwrap_or(json!({}));
    let mut builder = Request::build(method.clone());
    builder = match &*method {
        Shutdown::METHOD => builder,
        Initialize::METHOD => {
            builder.params(json!({"capabilities": {}, "initializationOptions": params}))
        }
        _ => builder.params(params),
    };
    match id {
        Some(id) => builder.id(id).finish(),
        None => builder.finish(),
    }
}
