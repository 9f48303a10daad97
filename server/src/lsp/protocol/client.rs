//! Sends notifications, requests and responses to the client, from any thread.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use lsp_types::notification::{LogMessage, Notification, ShowMessage};
use lsp_types::request::Request;
use lsp_types::{LogMessageParams, MessageType, ShowMessageParams};
use serde::Serialize;
use serde_json::{Value, json};
use tokio::sync::oneshot;
use tower_lsp::jsonrpc::{self, ErrorCode, Id, Response};

use super::transport::{MessageWriter, build_error};
use crate::project::lock_ignoring_poison;

/// LSP's `RequestFailed`: the request was valid, but could not be executed.
pub const REQUEST_FAILED: ErrorCode = ErrorCode::ServerError(-32803);

/// Receives the result of a request to the client, or its error message.
type ResponseCallback = Box<dyn FnOnce(Result<Value, String>) + Send>;

/// Unlike `tower_lsp::Client`, it works on threads that cannot await, and preserves message order.
#[derive(Clone)]
pub struct Client {
    writer: MessageWriter,
    requests: Arc<Mutex<OutgoingRequests>>,
}

#[derive(Default)]
struct OutgoingRequests {
    last_id: i64,
    pending: HashMap<Id, ResponseCallback>,
}

impl Client {
    pub fn new(writer: MessageWriter) -> Self {
        Self { writer, requests: Arc::default() }
    }

    pub fn send_notification<N: Notification>(&self, params: &N::Params) {
        self.send_untyped_notification(N::METHOD, params);
    }

    pub fn send_untyped_notification(&self, method: &'static str, params: &impl Serialize) {
        // `jsonrpc::Request` would first copy every diagnostic into a `Value`.
        #[derive(Serialize)]
        struct BorrowedNotification<'a, P> {
            jsonrpc: &'static str,
            method: &'static str,
            params: &'a P,
        }
        self.writer.send_message(BorrowedNotification { jsonrpc: "2.0", method, params });
    }

    pub fn log_message(&self, message: &str) {
        let params = LogMessageParams { typ: MessageType::INFO, message: message.into() };
        self.send_notification::<LogMessage>(&params);
    }

    pub fn show_message(&self, typ: MessageType, message: &str) {
        let message = format!("dart-gates: {message}");
        self.send_notification::<ShowMessage>(&ShowMessageParams { typ, message });
    }

    /// Returns immediately, and calls `on_response` when the response arrives.
    pub fn send_request<R: Request>(
        &self,
        params: R::Params,
        on_response: impl FnOnce(Result<R::Result, String>) + Send + 'static,
    ) {
        let parse_result = |json| serde_json::from_value(json).map_err(|error| error.to_string());
        let callback: ResponseCallback =
            Box::new(move |result| on_response(result.and_then(parse_result)));
        let mut requests = lock_ignoring_poison(&self.requests);
        requests.last_id += 1;
        let id = Id::Number(requests.last_id);
        requests.pending.insert(id.clone(), callback);
        let mut request = jsonrpc::Request::build(R::METHOD).id(id);
        let params = json!(params);
        if !params.is_null() {
            request = request.params(params);
        }
        self.writer.send_message(request.finish());
    }

    /// Passes the client's `response` to the callback of its request.
    pub fn dispatch_response(&self, response: Response) {
        let (id, result) = response.into_parts();
        let callback = lock_ignoring_poison(&self.requests).pending.remove(&id);
        if let Some(callback) = callback {
            callback(result.map_err(|error| error.message.into()));
        }
    }

    pub fn send_response(&self, response: &Response) {
        self.writer.send_message(response);
    }
}

/// Responds to one command. Dropping it, as a panic does, responds with an internal error.
pub struct Responder(oneshot::Sender<jsonrpc::Result<Value>>);

impl Responder {
    pub fn new(sender: oneshot::Sender<jsonrpc::Result<Value>>) -> Self {
        Self(sender)
    }

    pub fn send_result(self, result: impl Serialize) {
        _ = self.0.send(Ok(json!(result)));
    }

    pub fn send_error(self, code: ErrorCode, message: String) {
        _ = self.0.send(Err(build_error(code, message)));
    }

    pub fn is_cancelled(&self) -> bool {
        self.0.is_closed()
    }
}
