//! The findings of one package, indexed by the file that displays them.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use crate::finding::Finding;

/// A group of findings that is replaced as a unit.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum FindingGroup {
    PurityChecks,
    StaticChecks,
    /// The findings about the tracefile and the report as a whole.
    ResultFiles,
    /// The coverage and mutation findings of one gate, or of another mutated file.
    Gate(String),
    RunFailures,
}

#[derive(Default)]
pub struct FindingIndex {
    findings_by_file: HashMap<String, BTreeMap<FindingGroup, Vec<Finding>>>,
    files_by_group: HashMap<FindingGroup, Vec<String>>,
    changed_files: BTreeSet<String>,
}

impl FindingIndex {
    pub fn replace_group(&mut self, group: FindingGroup, findings: Vec<Finding>) {
        let mut new: HashMap<String, Vec<Finding>> = HashMap::new();
        for finding in findings {
            new.entry(finding.file.clone()).or_default().push(finding);
        }
        let old_files = self.files_by_group.insert(group.clone(), new.keys().cloned().collect());
        for file in old_files.into_iter().flatten().filter(|file| !new.contains_key(file)) {
            self.remove_findings(&group, file);
        }
        for (file, findings) in new {
            let groups = self.findings_by_file.entry(file.clone()).or_default();
            if groups.get(&group) != Some(&findings) {
                groups.insert(group.clone(), findings);
                self.changed_files.insert(file);
            }
        }
    }

    /// Removes the group of each gate that `predicate` rejects.
    pub fn retain_gates(&mut self, predicate: impl Fn(&str) -> bool) {
        let is_rejected =
            |group: &FindingGroup| matches!(group, FindingGroup::Gate(gate) if !predicate(gate));
        let removed: Vec<_> =
            self.files_by_group.extract_if(|group, _| is_rejected(group)).collect();
        for (group, files) in removed {
            for file in files {
                self.remove_findings(&group, file);
            }
        }
    }

    pub fn clear(&mut self) {
        self.files_by_group.clear();
        self.changed_files.extend(self.findings_by_file.drain().map(|(file, _)| file));
    }

    /// Takes the files that match `predicate` and whose findings have changed since they were
    /// last taken.
    pub fn take_changed_files(
        &mut self,
        predicate: impl Fn(&str) -> bool,
    ) -> impl Iterator<Item = String> {
        self.changed_files.extract_if(.., move |file| predicate(file))
    }

    pub fn iter_file(&self, file: &str) -> impl Iterator<Item = &Finding> + use<'_> {
        self.findings_by_file.get(file).into_iter().flat_map(|groups| groups.values().flatten())
    }

    pub fn iter(&self) -> impl Iterator<Item = &Finding> {
        self.findings_by_file.values().flat_map(|groups| groups.values().flatten())
    }

    fn remove_findings(&mut self, group: &FindingGroup, file: String) {
        if let Some(groups) = self.findings_by_file.get_mut(&file) {
            groups.remove(group);
        }
        self.changed_files.insert(file);
    }
}
