//! A scripted LSP client that talks to a process over stdio. Like an editor, it applies edits to
//! buffers and writes them to disk only on save.

use std::collections::{BTreeMap, HashMap};
use std::io::{BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use serde_json::{Value, json};
use sysinfo::{Pid, ProcessesToUpdate, System};
use url::Url;

/// Only ends a hung test, so it is far above any expected duration.
const TIMEOUT: Duration = Duration::from_secs(120);

pub struct Client {
    pub process: Child,
    pub root: PathBuf,
    pub capabilities: Value,
    /// The most recently published diagnostics of each file that has any.
    pub diagnostics: BTreeMap<PathBuf, Vec<Value>>,
    /// Every server message except the responses to this client's requests.
    pub received: Vec<Value>,
    /// Results that replace the default response, by method. `None` sends no response.
    pub response_overrides: HashMap<&'static str, Option<Value>>,
    messages: Receiver<Value>,
    responses: HashMap<u64, Value>,
    buffers: HashMap<PathBuf, String>,
    /// The last request ID or document version; both use one sequence.
    last_id: u64,
}

/// Resource usage of the server process, excluding its children.
pub struct ResourceUsage {
    #[allow(dead_code, reason = "the benchmark reads it")]
    pub megabytes: u64,
    pub cpu_time: Duration,
}

/// Builds the `initialize` parameters of a full-featured editor without file watching.
pub fn build_initialize_params(directory: &Path) -> Value {
    let kinds = json!({"codeActionKind": {"valueSet": ["quickfix", "source"]}});
    json!({
        "processId": std::process::id(),
        "rootUri": to_uri(directory),
        "workspaceFolders": [{"uri": to_uri(directory), "name": "workspace"}],
        "capabilities": {
            "window": {"workDoneProgress": true},
            "workspace": {
                "applyEdit": true,
                "workspaceEdit": {"resourceOperations": ["create"]},
                "fileOperations": {"willRename": true},
            },
            "textDocument": {
                "publishDiagnostics": {"relatedInformation": true},
                "hover": {"contentFormat": ["markdown"]},
                "codeAction": {"codeActionLiteralSupport": kinds},
            },
        },
    })
}

pub fn to_uri(path: &Path) -> String {
    Url::from_file_path(path).unwrap().into()
}

pub fn to_path(uri: &str) -> PathBuf {
    Url::parse(uri).unwrap().to_file_path().unwrap()
}

impl Client {
    /// Spawns and initializes the server. Relative paths are resolved against `params.rootUri`.
    pub fn start(command: Command, params: Value) -> Self {
        let mut client = Self::spawn(command, to_path(params["rootUri"].as_str().unwrap()));
        client.initialize(params);
        client
    }

    /// Spawns the server without sending `initialize`.
    pub fn spawn(mut command: Command, root: PathBuf) -> Self {
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut stdout = BufReader::new(process.stdout.take().unwrap());
        let (sender, messages) = mpsc::channel();
        std::thread::spawn(move || {
            while let Some(message) = read_message(&mut stdout) {
                _ = sender.send(message);
            }
        });
        Self {
            process,
            root,
            capabilities: Value::Null,
            diagnostics: BTreeMap::new(),
            received: Vec::new(),
            response_overrides: HashMap::new(),
            messages,
            responses: HashMap::new(),
            buffers: HashMap::new(),
            last_id: 0,
        }
    }

    pub fn initialize(&mut self, params: Value) {
        self.capabilities = self.request_result("initialize", params)["capabilities"].take();
        self.send_notification("initialized", json!({}));
    }

    pub fn measure_usage(&self) -> ResourceUsage {
        let (mut system, id) = (System::new().unwrap(), Pid::from_u32(self.process.id()));
        system.refresh_processes(ProcessesToUpdate::Some(&[id]), true);
        let process = system.process(id).unwrap();
        ResourceUsage {
            megabytes: process.memory() / 1_000_000,
            cpu_time: Duration::from_millis(process.accumulated_cpu_time()),
        }
    }

    pub fn get_uri(&self, file: &str) -> String {
        to_uri(&self.root.join(file))
    }

    pub fn send_bytes(&mut self, bytes: &[u8]) {
        self.process.stdin.as_mut().unwrap().write_all(bytes).unwrap();
    }

    pub fn send_frame(&mut self, body: &str) {
        self.send_bytes(format!("Content-Length: {}\r\n\r\n{body}", body.len()).as_bytes());
    }

    pub fn send_message(&mut self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        self.send_frame(&message.to_string());
    }

    pub fn send_notification(&mut self, method: &str, params: Value) {
        self.send_message(json!({"method": method, "params": params}));
    }

    /// Sends a request and returns its ID.
    pub fn send_request(&mut self, method: &str, params: Value) -> u64 {
        self.last_id += 1;
        self.send_message(json!({"id": self.last_id, "method": method, "params": params}));
        self.last_id
    }

    pub fn has_response(&self, id: u64) -> bool {
        self.responses.contains_key(&id)
    }

    /// Returns the response message, with its `result` or `error`.
    #[track_caller]
    pub fn wait_for_response(&mut self, id: u64) -> Value {
        self.wait_until("the server responds", |client| client.has_response(id));
        self.responses.remove(&id).unwrap()
    }

    #[track_caller]
    pub fn request_result(&mut self, method: &str, params: Value) -> Value {
        let id = self.send_request(method, params);
        let mut response = self.wait_for_response(id);
        assert!(response["error"].is_null(), "{method}: {response}");
        response["result"].take()
    }

    #[track_caller]
    pub fn wait_until(&mut self, description: &str, condition: impl Fn(&Self) -> bool) {
        while !condition(self) {
            match self.messages.recv_timeout(TIMEOUT) {
                Ok(message) => self.handle_message(message),
                Err(error) => {
                    panic!("failed to wait until {description}: {error}\n{:#?}", self.diagnostics)
                }
            }
        }
    }

    fn handle_message(&mut self, message: Value) {
        match (message["method"].as_str(), message["id"].as_u64()) {
            (None, Some(id)) => {
                self.responses.insert(id, message);
                return;
            }
            (Some("textDocument/publishDiagnostics"), _) => {
                self.store_diagnostics(&message["params"])
            }
            (Some(method), Some(id)) => {
                if let Some(result) = self.handle_request(method, &message["params"]) {
                    self.send_message(json!({"id": id, "result": result}));
                }
            }
            (_, None) => {}
        }
        self.received.push(message);
    }

    fn store_diagnostics(&mut self, params: &Value) {
        let file = to_path(params["uri"].as_str().unwrap());
        match params["diagnostics"].as_array().unwrap().as_slice() {
            [] => self.diagnostics.remove(&file),
            diagnostics => self.diagnostics.insert(file, diagnostics.to_vec()),
        };
    }

    fn handle_request(&mut self, method: &str, params: &Value) -> Option<Value> {
        match self.response_overrides.get(method) {
            Some(result) => result.clone(),
            None if method == "workspace/applyEdit" => {
                self.apply_workspace_edit(&params["edit"]);
                Some(json!({"applied": true}))
            }
            None => Some(Value::Null),
        }
    }

    /// Returns the `params` of each received message with this `method`.
    pub fn filter_received(&self, method: &str) -> Vec<&Value> {
        let messages = self.received.iter().filter(|message| message["method"] == method);
        messages.map(|message| &message["params"]).collect()
    }

    /// Returns the buffer of `file` if it is open, else its content without a byte order mark.
    pub fn read_text(&self, file: &str) -> String {
        let file = self.root.join(file);
        let read_saved =
            || std::fs::read_to_string(&file).unwrap().trim_start_matches('\u{feff}').into();
        self.buffers.get(&file).cloned().unwrap_or_else(read_saved)
    }

    pub fn open_document(&mut self, file: &str) {
        self.open_document_with_text(file, self.read_text(file));
    }

    pub fn open_document_with_text(&mut self, file: &str, text: String) {
        if self.buffers.insert(self.root.join(file), text.clone()).is_none() {
            let document = json!({"uri": self.get_uri(file), "languageId": "dart", "version": 0, "text": text});
            self.send_notification("textDocument/didOpen", json!({"textDocument": document}));
        }
    }

    pub fn close_document(&mut self, file: &str) {
        self.buffers.remove(&self.root.join(file));
        self.send_notification("textDocument/didClose", self.build_document_params(file));
    }

    /// Preserves the file's byte order mark.
    pub fn save_document(&mut self, file: &str) {
        let saved = std::fs::read_to_string(self.root.join(file)).unwrap_or_default();
        let byte_order_mark = if saved.starts_with('\u{feff}') { "\u{feff}" } else { "" };
        std::fs::write(self.root.join(file), byte_order_mark.to_owned() + &self.read_text(file))
            .unwrap();
        self.send_notification("textDocument/didSave", self.build_document_params(file));
    }

    pub fn build_document_params(&self, file: &str) -> Value {
        json!({"textDocument": {"uri": self.get_uri(file)}})
    }

    /// Replaces the first occurrence of `old` in the buffer of `file`.
    #[track_caller]
    pub fn replace_text(&mut self, file: &str, old: &str, new: &str) {
        self.replace_range(file, self.find_span(file, old), new);
    }

    pub fn replace_range(&mut self, file: &str, bytes: std::ops::Range<usize>, new: &str) {
        self.open_document(file);
        let change = json!({"range": self.to_lsp_range(file, bytes.clone()), "text": new});
        self.buffers.get_mut(&self.root.join(file)).unwrap().replace_range(bytes, new);
        self.last_id += 1;
        let document = json!({"uri": self.get_uri(file), "version": self.last_id});
        self.send_notification(
            "textDocument/didChange",
            json!({"textDocument": document, "contentChanges": [change]}),
        );
    }

    /// Builds request parameters for the first occurrence of `needle` in `file`.
    #[track_caller]
    pub fn build_position_params(&self, file: &str, needle: &str) -> Value {
        let range = self.to_lsp_range(file, self.find_span(file, needle));
        let mut params = self.build_document_params(file);
        params["position"] = range["start"].clone();
        params["range"] = range;
        params["context"] = json!({"diagnostics": [], "triggerKind": 1});
        params
    }

    #[track_caller]
    fn find_span(&self, file: &str, needle: &str) -> std::ops::Range<usize> {
        let text = self.read_text(file);
        let Some(start) = text.find(needle) else {
            panic!("{file} does not contain {needle:?}:\n{text}")
        };
        start..start + needle.len()
    }

    fn count_code_units(&self, character: char) -> usize {
        let is_utf8 = self.capabilities["positionEncoding"] == "utf-8";
        if is_utf8 { character.len_utf8() } else { character.len_utf16() }
    }

    fn to_lsp_range(&self, file: &str, bytes: std::ops::Range<usize>) -> Value {
        let text = self.read_text(file);
        let to_position = |offset: usize| {
            let line = text[..offset].rsplit('\n').next().unwrap();
            let character: usize =
                line.chars().map(|character| self.count_code_units(character)).sum();
            json!({"line": text[..offset].matches('\n').count(), "character": character})
        };
        json!({"start": to_position(bytes.start), "end": to_position(bytes.end)})
    }

    /// Panics if `range` is outside the text.
    pub fn to_byte_range(&self, file: &str, range: &Value) -> std::ops::Range<usize> {
        let text = self.read_text(file);
        let to_offset = |position: &Value| {
            let [line, mut remaining_units] =
                ["line", "character"].map(|key| position[key].as_u64().unwrap() as usize);
            let mut offset = text.split('\n').take(line).map(|line| line.len() + 1).sum();
            while remaining_units > 0 {
                let character = text[offset..].chars().next().filter(|c| *c != '\n').unwrap();
                (offset, remaining_units) = (
                    offset + character.len_utf8(),
                    remaining_units - self.count_code_units(character),
                );
            }
            offset
        };
        to_offset(&range["start"])..to_offset(&range["end"])
    }

    pub fn apply_workspace_edit(&mut self, edit: &Value) {
        for (uri, edits) in edit["changes"].as_object().into_iter().flatten() {
            self.apply_text_edits(uri, edits);
        }
        for change in edit["documentChanges"].as_array().into_iter().flatten() {
            if change["kind"] != "create" {
                self.apply_text_edits(
                    change["textDocument"]["uri"].as_str().unwrap(),
                    &change["edits"],
                );
                continue;
            }
            let file = to_path(change["uri"].as_str().unwrap());
            if !(file.exists() && change["options"]["ignoreIfExists"] == true) {
                std::fs::create_dir_all(file.parent().unwrap()).unwrap();
                std::fs::write(file, "").unwrap();
            }
        }
    }

    fn apply_text_edits(&mut self, uri: &str, edits: &Value) {
        let file = to_path(uri).to_str().unwrap().to_owned();
        let resolve_edit =
            |edit: &Value| (self.to_byte_range(&file, &edit["range"]), edit["newText"].clone());
        let mut edits: Vec<_> = edits.as_array().unwrap().iter().map(resolve_edit).collect();
        edits.sort_by_key(|(bytes, _)| bytes.start);
        for (bytes, new) in edits.into_iter().rev() {
            self.replace_range(&file, bytes, new.as_str().unwrap());
        }
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        // `wait` first closes the server's stdin, which makes it exit.
        _ = self.process.wait();
    }
}

fn read_message(stdout: &mut BufReader<impl Read>) -> Option<Value> {
    let headers = stdout.lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let lengths = headers.filter_map(|line| line.strip_prefix("Content-Length: ")?.parse().ok());
    let mut body = vec![0; lengths.last()?];
    stdout.read_exact(&mut body).ok()?;
    Some(serde_json::from_slice(&body).unwrap())
}
