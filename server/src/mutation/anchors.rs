//! Creates the anchor of a mutant, and finds the mutant that an anchor identifies.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::Arc;

use crate::dart::Syntax;
use crate::dart::anchor::{CodeContext, describe_range};
use crate::dart::fragment::{hash_code, normalize_code};
use crate::finding::{Anchor, AnchorPosition, MutantKey};
use crate::text::collapse_whitespace;

/// What the mutants of identical expressions in one declaration have in common.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct GroupKey {
    mutator: String,
    declaration: String,
    /// The token hashes of the original, the replacement and the expression.
    hashes: [String; 3],
}

/// The mutants with one `GroupKey`, in source order. Most groups have a single member.
#[derive(Debug)]
pub struct MutantGroup {
    pub key: GroupKey,
    pub members: Vec<GroupMember>,
}

#[derive(Debug)]
pub struct GroupMember {
    /// The index among the gate's mutants.
    pub mutant_index: usize,
    pub context: CodeContext,
    /// The token hashes of `context.branch` and `context.statement`.
    hashes: [String; 2],
}

/// A mutant as a member of its group.
#[derive(Debug, Clone)]
pub struct MutantSite {
    pub group: Arc<MutantGroup>,
    member_index: usize,
    /// The mutant's key for an anchored entry. See `format_entry_code`.
    pub entry_key: MutantKey,
}

/// A mutant's mutator, byte range and replacement.
pub type MutantEdit<'a> = (&'a str, Range<usize>, &'a str);

/// The mutants that an anchor can refer to, as indexes among the gate's mutants.
pub enum AnchorMatch {
    None,
    Unique(usize),
    Ambiguous(Vec<usize>),
}

impl AnchorMatch {
    pub fn to_unique(&self) -> Option<usize> {
        if let Self::Unique(index) = self { Some(*index) } else { None }
    }
}

impl GroupKey {
    pub fn new(key: &MutantKey, declaration: &str, expression: &str) -> Self {
        let hashes = [&key.original, &key.replacement, expression].map(hash_code);
        Self { mutator: key.mutator.clone(), declaration: declaration.to_owned(), hashes }
    }
}

impl MutantGroup {
    /// `anchor` must have this group's key.
    pub fn match_anchor(&self, anchor: &Anchor) -> AnchorMatch {
        let members = self.filter_members(anchor);
        let selected = match (&anchor.position, members.as_slice()) {
            (_, []) => return AnchorMatch::None,
            (None, [member]) => Some(*member),
            (None, _) => None,
            (Some(position), _) => select_by_position(&members, position),
        };
        match selected {
            Some(member) => AnchorMatch::Unique(member.mutant_index),
            None => AnchorMatch::Ambiguous(members.iter().map(|m| m.mutant_index).collect()),
        }
    }

    fn filter_members(&self, anchor: &Anchor) -> Vec<&GroupMember> {
        let hashes = [&anchor.branch, &anchor.statement].map(|code| code.as_deref().map(hash_code));
        let is_match = |member: &&GroupMember| {
            let mut pairs = hashes.iter().zip(&member.hashes);
            pairs.all(|(expected, actual)| expected.as_ref().is_none_or(|hash| hash == actual))
        };
        self.members.iter().filter(is_match).collect()
    }
}

/// The index and the count are also unchanged if one member is removed and another is added, so
/// the adjacent statements must confirm the index: both of them, or one that no other member has.
fn select_by_position<'a>(
    members: &[&'a GroupMember],
    position: &AnchorPosition,
) -> Option<&'a GroupMember> {
    let expected = [&position.previous, &position.next].map(|code| hash_code(code));
    let count_equal_siblings = |member: &GroupMember| {
        let actual = [&member.context.previous, &member.context.next].map(|code| hash_code(code));
        actual.iter().zip(&expected).filter(|(actual, expected)| actual == expected).count()
    };
    let member = *members.get(position.index.checked_sub(1)?)?;
    let is_confirmed = match count_equal_siblings(member) {
        0 => false,
        1 => members.iter().filter(|member| count_equal_siblings(member) > 0).count() == 1,
        _ => true,
    };
    (members.len() == position.count && is_confirmed).then_some(member)
}

impl MutantSite {
    pub fn get_member(&self) -> &GroupMember {
        &self.group.members[self.member_index]
    }

    /// The branch keeps the anchor from matching the same expression under another condition. Further
    /// fields are added only until it is unique, since an edit to any field's code invalidates it.
    pub fn to_anchor(&self) -> Anchor {
        let GroupMember { context, mutant_index, .. } = self.get_member();
        let mut anchor = Anchor {
            declaration: context.declaration.clone(),
            expression: context.expression.clone(),
            ..Anchor::default()
        };
        if self.group.members.len() > 1 || !context.branch.is_empty() {
            anchor.branch = Some(context.branch.clone());
        }
        if self.group.filter_members(&anchor).len() > 1 {
            anchor.statement = Some(context.statement.clone());
        }
        let members = self.group.filter_members(&anchor);
        anchor.position = (members.len() > 1).then(|| AnchorPosition {
            index: members.iter().take_while(|m| m.mutant_index != *mutant_index).count() + 1,
            count: members.len(),
            previous: context.previous.clone(),
            next: context.next.clone(),
        });
        anchor
    }

    pub fn matches_anchor(&self, key: &MutantKey, anchor: &Anchor) -> bool {
        let GroupMember { context, mutant_index, .. } = self.get_member();
        key.mutator == self.entry_key.mutator
            && anchor.declaration == context.declaration
            && GroupKey::new(key, &anchor.declaration, &anchor.expression) == self.group.key
            && self.group.match_anchor(anchor).to_unique() == Some(*mutant_index)
    }
}

/// Returns the site of each of `edits` whose mutator is in `mutators`, with its index.
pub fn locate_sites(
    text: &str,
    edits: &[MutantEdit],
    mutators: &HashSet<&str>,
) -> Vec<(usize, MutantSite)> {
    let mut indexes: Vec<_> =
        (0..edits.len()).filter(|&index| mutators.contains(edits[index].0)).collect();
    if indexes.is_empty() {
        return Vec::new();
    }
    indexes.sort_by_key(|&index| edits[index].1.start);
    let syntax = Syntax::parse(text);
    // Such a file is a `syntax-error`, and describing each of its mutants would take quadratic time.
    if syntax.is_too_deep() {
        return Vec::new();
    }
    let mut groups: HashMap<GroupKey, (Vec<GroupMember>, Vec<MutantKey>)> = HashMap::new();
    for mutant_index in indexes {
        let (mutator, range, replacement) = &edits[mutant_index];
        let context = describe_range(&syntax, range.clone());
        let [original, replacement] = [&text[range.clone()], replacement].map(format_entry_code);
        let key = MutantKey { mutator: (*mutator).to_owned(), original, replacement };
        let group_key = GroupKey::new(&key, &context.declaration, &context.expression);
        let hashes = [&context.branch, &context.statement].map(|code| hash_code(code));
        let (members, keys) = groups.entry(group_key).or_default();
        members.push(GroupMember { mutant_index, context, hashes });
        keys.push(key);
    }
    let mut sites = Vec::new();
    for (key, (members, keys)) in groups {
        let group = Arc::new(MutantGroup { key, members });
        for (member_index, entry_key) in keys.into_iter().enumerate() {
            let site = MutantSite { group: group.clone(), member_index, entry_key };
            sites.push((site.get_member().mutant_index, site));
        }
    }
    sites
}

/// Collapses the whitespace of `code`. On one line, a `//` comment would extend over the tokens
/// after it, so such code is normalized instead.
fn format_entry_code(code: &str) -> String {
    let collapsed = collapse_whitespace(code);
    if !code.contains("//") || hash_code(&collapsed) == hash_code(code) {
        return collapsed;
    }
    normalize_code(code)
}
