//! The names that generated code uses from the driver's libraries, and the import that binds them.

use super::nodes::get_named_children;
use super::syntax::Syntax;

/// The import prefix of the driver's libraries, and the prefix of every generated identifier.
pub const PREFIX: &str = "$dartGates";

// Declared in `driver/lib/probe.dart`.
/// Records a call of the function with the given probe, and returns `true`.
pub const ENTER_FUNCTION: &str = "enterFunction";
/// The same for a function that may change something other than its own variables.
pub const ENTER_IMPURE_FUNCTION: &str = "enterImpureFunction";
/// Records a hit of the given probe, and returns `true`. `runner_probe.dart` has it too.
pub const COVER: &str = "cover";
/// Returns the index of the active mutant if the given probe selects it, and otherwise -1.
pub const SELECT_MUTANT: &str = "selectMutant";
/// Each evaluates an initializer or its active mutant, with or without a context type.
pub const EVALUATE_INITIALIZER: &str = "evaluateInitializer";
pub const INITIALIZER: &str = "Initializer";
/// Reports the use of an API with process state, and returns `true`.
pub const TRAP: &str = "trap";
/// Records one loop iteration, and returns `true`.
pub const COUNT_ITERATION: &str = "countIteration";
/// Records one step of a `for`-`in` loop or one call of a callback, and returns `true`.
pub const COUNT_STEP: &str = "countStep";
/// Each records an operand of a comparison in a loop, and returns it.
pub const OBSERVE_LEFT: &str = "observeLeft";
pub const OBSERVE_RIGHT: &str = "observeRight";
pub const OBSERVE_LENGTH: &str = "observeLength";
/// A variable that is usually null, and its methods for the start and for each iteration of a loop.
pub const LOOP_OBSERVER: &str = "loopObserver";
pub const RECORD_ENTRY: &str = "recordEntry";
pub const RECORD_STATE: &str = "recordState";
/// Calls the function copy that its argument returns.
pub const CALL_COPY: &str = "callCopy";

// Declared in `driver/lib/clock.dart`, and exported by `probe.dart`.
/// Replaces `DateTime` in `DateTime.now` and `DateTime.timestamp`.
pub const VIRTUAL_DATE_TIME: &str = "VirtualDateTime";
/// Replaces `Stopwatch` in `Stopwatch()`.
pub const VIRTUAL_STOPWATCH: &str = "createVirtualStopwatch";

/// The offset at which an import can be inserted without changing line numbers. `None` in a part
/// file.
pub fn find_import_offset(syntax: &Syntax) -> Option<usize> {
    let mut nodes = get_named_children(syntax.root()).into_iter();
    let first = nodes.find(|node| node.kind() != "script_tag")?;
    match first.kind() {
        "part_of_directive" => None,
        "library_name" => Some(first.end_byte()),
        _ => Some(first.start_byte()),
    }
}
