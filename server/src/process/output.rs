//! Captures the output of a child process.

use std::collections::VecDeque;
use std::io::Read;
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

const MAX_CAPTURED_BYTES: usize = 4 << 20;
const TAIL_LINE_COUNT: usize = 25;
/// A daemon that has left the process tree may hold the pipe open indefinitely.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(2);

/// Reads a stream on a background thread.
pub struct OutputCapture(Receiver<Vec<u8>>);

impl OutputCapture {
    /// Retains the last `MAX_CAPTURED_BYTES` of `stream`.
    pub fn new(stream: impl Read + Send + 'static) -> Self {
        Self::with_limit(stream, MAX_CAPTURED_BYTES)
    }

    /// Retains the last `max_bytes` of `stream`.
    pub fn with_limit(mut stream: impl Read + Send + 'static, max_bytes: usize) -> Self {
        let (sender, receiver) = mpsc::channel();
        std::thread::spawn(move || {
            let (mut buffer, mut chunk) = (VecDeque::new(), [0; 1 << 14]);
            while let Ok(length @ 1..) = stream.read(&mut chunk) {
                buffer.extend(&chunk[..length]);
                buffer.drain(..buffer.len().saturating_sub(max_bytes));
            }
            _ = sender.send(buffer.into());
        });
        Self(receiver)
    }

    /// Call after the writers have exited. Returns `None` if the stream is still open after
    /// `DRAIN_TIMEOUT`.
    pub fn into_text(self) -> Option<String> {
        self.0.recv_timeout(DRAIN_TIMEOUT).ok().map(String::from_utf8_lossy_owned)
    }
}

/// Returns the last `TAIL_LINE_COUNT` lines of `output` as plain text. Even into a pipe,
/// `dart test` may write ANSI colours, and a padded progress line that it overwrites with `\r`.
pub fn format_tail(output: &str) -> String {
    let lines: Vec<&str> = output.trim_end().lines().collect();
    let render_line = |line: &&str| {
        let visible_text = line.trim_end().rsplit('\r').next().unwrap_or_default();
        anstream::adapter::strip_str(visible_text).to_string().trim_end().to_owned()
    };
    let tail = &lines[lines.len().saturating_sub(TAIL_LINE_COUNT)..];
    tail.iter().map(render_line).collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn format_tail_strips_colours_and_overwritten_progress() {
        let output = "\r+0: loading   \r\x1b[31m-1\x1b[0m: a [E]\x1b[0m   \n  Expected: <2>\r\n";
        assert_eq!(format_tail(output), "-1: a [E]\n  Expected: <2>");
    }
}
