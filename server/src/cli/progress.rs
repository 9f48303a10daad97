//! The progress of a mutation run: a bar on a terminal, and occasional lines elsewhere.

use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

const BAR_TEMPLATE: &str = "{bar:30.cyan/dim} {pos}/{len} mutants, {msg} survived, {eta} left";
pub const FIRST_LINE_DELAY: Duration = Duration::from_secs(5);
/// The interval between lines doubles, up to this multiple of the first delay.
const MAX_INTERVAL_FACTOR: u32 = 6;

/// A hidden bar, whose message is the number of survivors.
pub fn create_bar() -> ProgressBar {
    let style = ProgressStyle::with_template(BAR_TEMPLATE).expect("the template is valid");
    ProgressBar::with_draw_target(Some(0), ProgressDrawTarget::hidden())
        .with_style(style.progress_chars("━╸─"))
        .with_message("0")
}

/// Prints the state of a bar on a timer, so that a long baseline or mutant is not silent either.
pub struct ProgressLog {
    stop_sender: Sender<()>,
    thread: JoinHandle<()>,
}

impl ProgressLog {
    pub fn start(
        bar: ProgressBar,
        first_delay: Duration,
        print_line: impl Fn(String) + Send + 'static,
    ) -> Self {
        let (stop_sender, stop_receiver) = mpsc::channel();
        let (start_time, mut interval) = (Instant::now(), first_delay);
        let thread = thread::spawn(move || {
            while stop_receiver.recv_timeout(interval) == Err(RecvTimeoutError::Timeout) {
                let state = match bar.length().unwrap_or(0) {
                    0 => "preparing the mutants".to_owned(),
                    total => {
                        format!("{}/{total} mutants, {} survived", bar.position(), bar.message())
                    }
                };
                print_line(format!("progress: {state} ({} s)", start_time.elapsed().as_secs()));
                interval = (interval * 2).min(first_delay * MAX_INTERVAL_FACTOR);
            }
        });
        Self { stop_sender, thread }
    }

    /// No line is printed after this returns.
    pub fn stop(self) {
        drop(self.stop_sender);
        _ = self.thread.join();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn progress_log_prints_state_of_bar_until_stopped() {
        let (bar, (sender, receiver)) = (create_bar(), mpsc::channel());
        let print_line = move |line| sender.send(line).unwrap();
        let log = ProgressLog::start(bar.clone(), Duration::from_millis(1), print_line);
        assert!(receiver.recv().unwrap().starts_with("progress: preparing the mutants ("));
        bar.set_position(3);
        bar.set_message("1");
        bar.set_length(8);
        let line = receiver.iter().find(|line| !line.contains("preparing")).unwrap();
        assert!(line.starts_with("progress: 3/8 mutants, 1 survived ("), "{line}");
        log.stop();
        receiver.try_iter().for_each(drop);
        assert_eq!(receiver.try_recv(), Err(mpsc::TryRecvError::Disconnected));
    }
}
