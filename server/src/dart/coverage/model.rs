//! The result of analyzing a file for coverage.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

/// An inclusive range of line numbers, which count from 1.
pub type LineRange = RangeInclusive<usize>;

/// The default describes a file with syntax errors: it requires no entry and exempts none.
#[derive(Debug, Default)]
pub struct CoverageModel {
    /// The functions that have an entry in every tracefile of this text.
    pub functions: Vec<MeasuredFunction>,
    pub code_kind: CodeKind,
    /// Lines whose code provably cannot run, or has no Dart body.
    pub unreachable_lines: BTreeSet<usize>,
    /// Lines whose only branch is one that the compiler generates.
    pub hidden_branch_lines: BTreeSet<usize>,
    /// Constructs that an ordinary test does not cover. An outer one precedes those inside it.
    pub gap_causes: Vec<(LineRange, GapCause)>,
}

#[derive(Debug)]
pub struct MeasuredFunction {
    pub name: String,
    pub lines: LineRange,
}

/// The code of a file. Of several kinds, the greatest applies.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum CodeKind {
    /// Only constants, types and abstract members.
    None,
    /// `export` or `part` directives, which refer to code in other files.
    Elsewhere,
    /// Code for which the VM has no counters, such as instance field initializers.
    Unmeasured,
    #[default]
    Measured,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum GapCause {
    AssertMessage,
    /// A destructuring pattern that shares its line with a branch of the user's code.
    Destructuring,
    ConstConstructor,
    PrivateConstructor,
    /// A private declaration, with its name, that its library never refers to.
    UnusedDeclaration(String),
    LazyVariable,
    DefaultCase,
    /// A statement after a `switch` in which every case returns or throws.
    AfterSwitch,
    /// A branch of an `if` on a constant, with the constant's name.
    ConstantCondition(String),
}
