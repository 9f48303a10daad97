//! Message framing on stdin and stdout. An invalid frame gets an error response, and reading
//! continues with the next one.

use std::io::{BufRead, Read, Write};
use std::sync::{LazyLock, mpsc};
use std::time::Duration;

use lsp_types::notification::{Exit, Notification as _};
use regex::{Captures, Regex};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tower_lsp::jsonrpc::{Error, ErrorCode, Id, Request, Response};

pub enum Message {
    /// A request or a notification.
    Request(Request),
    Response(Response),
    /// An invalid frame, with the error response to send for it.
    Invalid(Response),
}

/// Yields the client's messages until `exit` or the end of `input`.
pub fn read_messages(mut input: impl BufRead) -> impl Iterator<Item = Message> {
    let is_exit = |message: &Message| match message {
        Message::Request(request) => request.method() == Exit::METHOD,
        _ => false,
    };
    let frames = std::iter::from_fn(move || read_frame(&mut input));
    frames.map(|frame| parse_message(&frame)).take_while(move |message| !is_exit(message))
}

pub fn build_error(code: ErrorCode, message: String) -> Error {
    Error { code, message: message.into(), data: None }
}

struct Frame {
    charset: Option<String>,
    body: Vec<u8>,
}

fn read_frame(input: &mut impl BufRead) -> Option<Frame> {
    let mut content_length = None;
    let mut charset = None;
    loop {
        let mut line = Vec::new();
        input.read_until(b'\n', &mut line).ok().filter(|&byte_count| byte_count > 0)?;
        let line = String::from_utf8_lossy(&line).trim().to_ascii_lowercase();
        // After a frame with a wrong `Content-Length`, the rest of its body precedes the header.
        if let Some((_, value)) = line.rsplit_once("content-length:") {
            content_length = value.trim().parse::<u64>().ok();
        } else if let Some(content_type) = line.strip_prefix("content-type:") {
            let mut parameters = content_type.split(';').map(str::trim);
            let name = parameters.find_map(|parameter| parameter.strip_prefix("charset="));
            charset = name.map(|name| name.trim_matches('"').to_owned());
        } else if let Some(content_length) = content_length.filter(|_| line.is_empty()) {
            let mut body = Vec::new();
            input.take(content_length).read_to_end(&mut body).ok()?;
            return Some(Frame { charset, body });
        }
    }
}

fn parse_message(frame: &Frame) -> Message {
    let reject_frame = |id, code, reason: &dyn ToString| {
        Message::Invalid(Response::from_error(id, build_error(code, reason.to_string())))
    };
    let json = match parse_json(&String::from_utf8_lossy(&frame.body)) {
        Ok(json) => json,
        Err(error) => return reject_frame(Id::Null, ErrorCode::ParseError, &error),
    };
    let has_method = json.get("method").is_some();
    // The id of a response is the server's. To the client it would identify an unrelated request.
    let id = Id::deserialize(&json["id"]).ok().filter(|_| has_method).unwrap_or(Id::Null);
    if let Some(charset) = &frame.charset
        && !matches!(charset.as_str(), "utf-8" | "utf8")
    {
        let reason = format!("the charset must be utf-8, not {charset}");
        return reject_frame(id, ErrorCode::InvalidRequest, &reason);
    }
    let message = if has_method {
        Request::deserialize(json).map(Message::Request)
    } else {
        Response::deserialize(json).map(Message::Response)
    };
    message.unwrap_or_else(|error| reject_frame(id, ErrorCode::InvalidRequest, &error))
}

/// Decodes a lone surrogate as U+FFFD. Dropping an edit that contains one would permanently
/// desynchronize the document.
fn parse_json(text: &str) -> serde_json::Result<Value> {
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
        // A surrogate pair, a lone surrogate, or any other escape.
        let pattern = r"(?i)\\ud[89ab]..\\ud[c-f]..|(?<lone>\\ud[89a-f]..)|\\.";
        Regex::new(pattern).expect("the escape pattern is valid")
    });
    let fix_escape = |escape: &Captures| match escape.name("lone") {
        Some(_) => r"\ufffd".to_owned(),
        None => escape[0].to_owned(),
    };
    serde_json::from_str(text)
        .or_else(|_| serde_json::from_str(&ESCAPE.replace_all(text, fix_escape)))
}

/// The only writer to the client. It writes in FIFO order, so a response never precedes the
/// diagnostics that were published before it.
#[derive(Clone)]
pub struct MessageWriter(mpsc::Sender<WriterCommand>);

enum WriterCommand {
    WriteFrame(String),
    Acknowledge(mpsc::Sender<()>),
}

impl MessageWriter {
    /// Writes to `sink` on a dedicated thread, so that a client that reads slowly blocks nothing.
    pub fn spawn(mut sink: impl Write + Send + 'static) -> Self {
        let (sender, commands) = mpsc::channel();
        std::thread::spawn(move || {
            for command in commands {
                match command {
                    WriterCommand::WriteFrame(frame) => {
                        _ = sink.write_all(frame.as_bytes()).and_then(|()| sink.flush());
                    }
                    WriterCommand::Acknowledge(sender) => _ = sender.send(()),
                }
            }
        });
        Self(sender)
    }

    pub fn send_message(&self, message: impl Serialize) {
        let json = serde_json::to_string(&message).expect("a message serializes to JSON");
        let frame = format!("Content-Length: {}\r\n\r\n{json}", json.len());
        _ = self.0.send(WriterCommand::WriteFrame(frame));
    }

    /// Blocks until every message sent so far is written, or until `timeout` elapses.
    pub fn flush(&self, timeout: Duration) {
        let (sender, acknowledgement) = mpsc::channel();
        _ = self.0.send(WriterCommand::Acknowledge(sender));
        _ = acknowledgement.recv_timeout(timeout);
    }
}
