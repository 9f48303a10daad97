//! Appends a probe (an uncalled function) to a gate and removes it by truncation, so that the
//! gate's own bytes are never rewritten.

use std::fs::OpenOptions;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use crate::coverage::probes::Probe;
use crate::dart::probe;
use crate::fs::{disk, paths};
use crate::project::Package;
use crate::text::LineIndex;

/// A probe at the end of a gate. Dropping it removes the probe.
pub struct InsertedProbe {
    pub gate: String,
    pub probe: Probe,
    path: PathBuf,
    /// `None` after `remove`.
    original_content: Option<Vec<u8>>,
}

impl InsertedProbe {
    pub fn new(package: &Package, gate: &str) -> io::Result<Self> {
        if !paths::is_plain(gate) || !package.is_file(gate) {
            return Err(io::Error::other("there is no such file"));
        }
        let path = package.to_absolute_path(gate);
        let content = disk::read_bytes(&path, disk::MAX_SOURCE_BYTES)?;
        let probe_source = probe::generate_probe(gate, &content);
        let mut file = OpenOptions::new().append(true).open(&path)?;
        if let Err(error) = file.write_all(probe_source.as_bytes()) {
            truncate_file(&path, content.len())?;
            return Err(error);
        }
        let new_source = String::from_utf8_lossy(&content) + probe_source.as_str();
        let line = LineIndex::new(&new_source).line_count() as i64 - 1;
        Ok(Self {
            gate: gate.to_owned(),
            probe: Probe { line, name: probe::format_function_name(gate) },
            path,
            original_content: Some(content),
        })
    }

    /// Fails with a message for the user unless the gate has its original content afterwards.
    pub fn remove(&mut self) -> Result<(), String> {
        let Some(original_content) = self.original_content.take() else { return Ok(()) };
        let (had_probe, content) = remove_trailing_probe(&self.path)
            .and_then(|had_probe| Ok((had_probe, std::fs::read(&self.path)?)))
            .map_err(|error| format!("the probe could not be removed: {error}"))?;
        let details = match had_probe {
            true if content == original_content => return Ok(()),
            true => "The edit is kept and the probe is removed",
            false => "It was not modified further: delete the probe if it is still there",
        };
        Err(format!("the gate was edited during the run. {details}"))
    }
}

impl Drop for InsertedProbe {
    fn drop(&mut self) {
        _ = self.remove();
    }
}

/// Returns whether the file at `path` ended with a probe.
pub fn remove_trailing_probe(path: &Path) -> io::Result<bool> {
    let offset = probe::find_probe_offset(&disk::read_bytes(path, disk::MAX_SOURCE_BYTES)?);
    offset.map_or(Ok(false), |offset| truncate_file(path, offset).map(|()| true))
}

fn truncate_file(path: &Path, length: usize) -> io::Result<()> {
    OpenOptions::new().write(true).open(path)?.set_len(length as u64)
}
