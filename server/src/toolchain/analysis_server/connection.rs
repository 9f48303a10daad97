//! Request and response handling for a running analysis server.

use std::collections::HashMap;
use std::process::Command;
use std::sync::mpsc::RecvTimeoutError;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail};
use serde_json::{Value, json};

use crate::process::{CancellationToken, ResidentProcess};

/// The timeout for each message. The first analysis of Flutter's libraries takes tens of seconds.
const RESPONSE_TIMEOUT: Duration = Duration::from_secs(300);

/// A slower batch has missed the server's cache, which the server writes only after responding.
const CACHE_MISS_THRESHOLD: Duration = Duration::from_millis(100);
const CACHE_WRITE_DELAY: Duration = Duration::from_millis(100);

/// Low enough that the pending requests fit in the pipe buffer.
const MAX_PENDING_REQUESTS: usize = 64;

pub struct Connection {
    process: ResidentProcess,
    next_id: usize,
    cache_write_deadline: Option<Instant>,
}

impl Connection {
    pub fn open(command: Command) -> Result<Self> {
        let process =
            ResidentProcess::spawn(command).context("cannot start the analysis server")?;
        Ok(Self { process, next_id: 0, cache_write_deadline: None })
    }

    pub fn call_method(
        &mut self,
        method: &str,
        params: Value,
        cancel: &CancellationToken,
    ) -> Result<()> {
        self.call_method_batch(method, &[params], cancel).map(drop)
    }

    /// Pipelines one request per element of `batch`, and returns the results in that order.
    pub fn call_method_batch(
        &mut self,
        method: &str,
        batch: &[Value],
        cancel: &CancellationToken,
    ) -> Result<Vec<Value>> {
        let start_time = Instant::now();
        let ids = self.next_id..self.next_id + batch.len();
        self.next_id = ids.end;
        let mut results = HashMap::new();
        let mut sent_count = 0;
        while results.len() < batch.len() {
            // A busy server does not read stdin, and a write to a full pipe cannot be cancelled.
            while sent_count < batch.len().min(results.len() + MAX_PENDING_REQUESTS) {
                self.send_request(ids.start + sent_count, method, &batch[sent_count])?;
                sent_count += 1;
            }
            let mut message = self.receive_message(cancel)?;
            // The ids of the server's own requests overlap with the client's.
            if message["method"].is_null() {
                // The error response to an unparsable request has an empty id.
                let result = take_result(&mut message)?;
                let id = message["id"].as_str().and_then(|id| id.parse().ok());
                results.extend(id.filter(|id| ids.contains(id)).map(|id| (id, result)));
            }
        }
        if start_time.elapsed() > CACHE_MISS_THRESHOLD {
            self.cache_write_deadline = Some(Instant::now() + CACHE_WRITE_DELAY);
        }
        Ok(ids.filter_map(|id| results.remove(&id)).collect())
    }

    fn send_request(&mut self, id: usize, method: &str, params: &Value) -> Result<()> {
        let request = json!({"id": id.to_string(), "method": method, "params": params});
        self.process.send_line(&request.to_string()).map_err(|_| self.create_exit_error())
    }

    fn receive_message(&mut self, cancel: &CancellationToken) -> Result<Value> {
        let line = match self.process.receive_line(RESPONSE_TIMEOUT, cancel)? {
            Ok(line) => line,
            Err(RecvTimeoutError::Disconnected) => return Err(self.create_exit_error()),
            Err(RecvTimeoutError::Timeout) => {
                bail!(
                    "the analysis server did not respond within {} seconds",
                    RESPONSE_TIMEOUT.as_secs()
                )
            }
        };
        let message = serde_json::from_str(&line).ok().filter(Value::is_object).unwrap_or_default();
        if message["event"] == "server.error" && message["params"]["isFatal"] == true {
            bail!("the analysis server failed: {}", message["params"]["message"]);
        }
        Ok(message)
    }

    fn create_exit_error(&mut self) -> anyhow::Error {
        let stderr = self.process.kill_and_read_stderr();
        let first_lines: Vec<&str> = stderr.lines().take(5).collect();
        anyhow!("the analysis server exited before responding\n{}", first_lines.join("\n"))
    }
}

impl Drop for Connection {
    /// Waits for the server to write its cache, or its next start would be equally slow.
    fn drop(&mut self) {
        if let Some(deadline) = self.cache_write_deadline {
            std::thread::sleep(deadline.saturating_duration_since(Instant::now()));
        }
    }
}

/// Accepts analysis server and LSP responses, which share the `error` and `result` fields.
pub fn take_result(response: &mut Value) -> Result<Value> {
    if let Some(reason) = response["error"]["message"].as_str() {
        bail!("the analysis server returned an error: {reason}");
    }
    Ok(response.get_mut("result").map(Value::take).unwrap_or_default())
}
