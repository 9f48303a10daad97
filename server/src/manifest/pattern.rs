//! The manifest's ECMAScript patterns, searched under a time limit and a memory limit.
//!
//! They run on QuickJS, which can interrupt a search and cap its allocations. The budget of the
//! `regress` crate (0.13) counts only backtracks, so it limits neither: `(?:(?:|b){1000}a)*`
//! allocates gigabytes without one backtrack, and `(?:(?=.*).)*` takes quadratic time without one.

use std::cell::Cell;
use std::collections::HashMap;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use rquickjs::context::intrinsic::{Eval, MapSet, RegExp, RegExpCompiler};
use rquickjs::convert::List;
use rquickjs::{CatchResultExt, CaughtError, Context, Function, Object, Runtime};

use crate::text::convert_utf16_offset;

/// The time limit for one pattern on one path, one URI or all lines of one file.
pub const TIME_LIMIT: Duration = Duration::from_secs(2);
/// The heap limit of each thread's engine, in bytes. It bounds the backtrack stack.
pub const MEMORY_LIMIT: usize = 256 << 20;

/// Compiling a pattern or a glob is recursive, so a much longer one could overflow the stack.
const MAX_LENGTH: usize = 4_000;
const MAX_BRACKETS: usize = 200;
/// Each keystroke in a URI adds a result.
const MAX_CACHED_RESULTS: usize = 10_000;

/// The cache is bounded, since each keystroke in a pattern adds an entry.
const SCRIPT: &str = "
    const cache = new Map();
    function compileRegExp(source, flags) {
        const key = `${flags}/${source}`;
        if (cache.size > 1000) cache.clear();
        if (!cache.has(key)) cache.set(key, new RegExp(source, flags));
        return cache.get(key);
    }
    function findMatch(regexp, text) {
        const found = regexp.exec(text);
        return found && [found.index, found.index + found[0].length];
    }
    function replaceFirst(regexp, text, template) {
        return text.replace(regexp, template).toWellFormed();
    }";

thread_local! {
    static ENGINE: Context = start_engine().expect("QuickJS starts");
    static DEADLINE: Cell<Option<Instant>> = const { Cell::new(None) };
}

#[derive(Debug, Clone)]
pub struct Pattern {
    pub source: String,
    /// The byte range of the pattern in the manifest.
    pub range: Range<usize>,
    flags: String,
    limit_exceeded: Arc<AtomicBool>,
    /// Of `is_match`, since many files import the same URI.
    cached_results: Arc<Mutex<HashMap<Box<str>, bool>>>,
}

impl Pattern {
    pub fn new(source: &str, flags: &str, range: Range<usize>) -> Result<Self, String> {
        for (index, flag) in flags.char_indices() {
            if !"imsug".contains(flag) || flags[..index].contains(flag) {
                return Err(format!(
                    "invalid flags {flags:?}: use i, m, s, u and g, each at most once"
                ));
            }
        }
        check_size(source)?;
        // With `g`, each search would start where the last one ended.
        let flags = flags.replace('g', "");
        let pattern = Self {
            source: source.into(),
            range,
            flags,
            limit_exceeded: Arc::default(),
            cached_results: Arc::default(),
        };
        match pattern.with_regexp(|_| Ok(())) {
            Ok(()) => Ok(pattern),
            Err(error) => Err(format!("{source:?} is not an ECMAScript pattern: {error}")),
        }
    }

    /// Whether a search exceeded `TIME_LIMIT` or `MEMORY_LIMIT`. The pattern then matches nothing,
    /// and `Manifest::collect_findings` reports an error.
    pub fn has_exceeded_limit(&self) -> bool {
        self.limit_exceeded.load(Ordering::Relaxed)
    }

    pub fn is_match(&self, text: &str) -> bool {
        let cached = self.cached_results.lock().ok().and_then(|it| it.get(text).copied());
        let is_match = cached.unwrap_or_else(|| !self.find_matches([text]).is_empty());
        if cached.is_none()
            && let Ok(mut results) = self.cached_results.lock()
            && results.len() < MAX_CACHED_RESULTS
        {
            results.insert(text.into(), is_match);
        }
        is_match && !self.has_exceeded_limit()
    }

    /// Returns the index and the byte range of the first match for each of `texts` that matches.
    pub fn find_matches<'a>(
        &self,
        texts: impl IntoIterator<Item = &'a str>,
    ) -> Vec<(usize, Range<usize>)> {
        let search = |regexp: Object| {
            let find: Function = regexp.ctx().globals().get("findMatch")?;
            let mut matches = Vec::new();
            for (index, text) in texts.into_iter().enumerate() {
                if let Some(List((start, end))) = find.call((regexp.clone(), text))? {
                    matches.push((
                        index,
                        convert_utf16_offset(text, start)..convert_utf16_offset(text, end),
                    ));
                }
            }
            Ok(matches)
        };
        self.run_with_limits(search).unwrap_or_default()
    }

    /// Replaces the first match. In `template`, `$1` is a group, `$&` the match, and `$$` a dollar.
    pub fn replace_first(&self, text: &str, template: &str) -> String {
        let replace = |regexp: Object| {
            let replace: Function = regexp.ctx().globals().get("replaceFirst")?;
            replace.call((regexp, text, template))
        };
        self.run_with_limits(replace).unwrap_or_else(|| text.to_owned())
    }

    fn run_with_limits<T>(&self, search: impl FnOnce(Object) -> rquickjs::Result<T>) -> Option<T> {
        if self.has_exceeded_limit() {
            return None;
        }
        DEADLINE.set(Some(Instant::now() + TIME_LIMIT));
        let result = self.with_regexp(search);
        DEADLINE.set(None);
        self.limit_exceeded.fetch_or(result.is_err(), Ordering::Relaxed);
        result.ok()
    }

    /// Runs `operation` on the compiled `RegExp`. Fails with the message of a JavaScript exception.
    fn with_regexp<T>(
        &self,
        operation: impl FnOnce(Object) -> rquickjs::Result<T>,
    ) -> Result<T, String> {
        ENGINE.with(Context::clone).with(|engine| {
            let regexp = engine.globals().get("compileRegExp").and_then(|compile: Function| {
                compile.call((self.source.as_str(), self.flags.as_str()))
            });
            regexp.and_then(operation).catch(&engine).map_err(|caught| match caught {
                CaughtError::Exception(exception) => exception.message().unwrap_or_default(),
                other => other.to_string(),
            })
        })
    }
}

fn start_engine() -> rquickjs::Result<Context> {
    let runtime = Runtime::new()?;
    runtime.set_memory_limit(MEMORY_LIMIT);
    let is_past_deadline = || DEADLINE.get().is_some_and(|deadline| deadline < Instant::now());
    runtime.set_interrupt_handler(Some(Box::new(is_past_deadline)));
    let context = Context::custom::<(Eval, MapSet, RegExpCompiler, RegExp)>(&runtime)?;
    context.with(|engine| engine.eval::<(), _>(SCRIPT))?;
    Ok(context)
}

pub fn check_size(source: &str) -> Result<(), String> {
    if source.len() > MAX_LENGTH || source.matches(['(', '{']).count() > MAX_BRACKETS {
        return Err(format!(
            "the pattern exceeds {MAX_LENGTH} bytes or {MAX_BRACKETS} groups. Split it"
        ));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn replacement_templates_follow_ecmascript() {
        let pattern = Pattern::new("^lib/(src/)?(.)", "", 0..0).unwrap();
        assert_eq!(pattern.replace_first("lib/ab", "t/$1$2-$&-$$-$3-$21$"), "t/a-lib/a-$-$3-a1$b");
        assert_eq!(pattern.replace_first("bin/ab", "x"), "bin/ab");
    }

    /// Each expected value is the result of Dart's `RegExp`.
    #[test]
    fn matches_agree_with_dart_regexp() {
        for (source, flags, text, expected) in [
            (r"(?<=é😀)\w+", "", "é😀ab\0c", Some("ab")),
            (r"(?<q>a|b)\k<q>", "", "abb", Some("bb")),
            ("^.$", "", "😀", None),
            ("^.$", "u", "😀", Some("😀")),
            ("^.", "", "😀", Some("")),
            (r"\p{Lu}", "u", "aÉ", Some("É")),
            (r"\d|\w", "", "٣é", None),
            ("a{,", "", "a{,", Some("a{,")),
            ("\0[^]", "", "a\0\n", Some("\0\n")),
        ] {
            let found = Pattern::new(source, flags, 0..0).unwrap().find_matches([text]);
            assert_eq!(found.first().map(|(_, bytes)| &text[bytes.clone()]), expected, "{source}");
        }
    }

    /// Asserts that the search is aborted in time, and that other patterns still work afterwards.
    fn assert_exceeds_limit(source: &str, input_length: usize) {
        let pattern = Pattern::new(source, "", 0..0).unwrap();
        let start = Instant::now();
        assert!(!pattern.is_match(&("a".repeat(input_length) + "b")));
        assert!(start.elapsed() < 5 * TIME_LIMIT, "{:?}", start.elapsed());
        assert!(pattern.has_exceeded_limit());
        assert!(Pattern::new("a", "", 0..0).unwrap().is_match("a"));
    }

    #[test]
    fn catastrophic_backtracking_is_aborted() {
        assert_exceeds_limit("(a+)+$", 60);
    }

    #[test]
    fn huge_quantifier_counts_are_aborted() {
        assert_exceeds_limit("(?:(?:(?:|a){60000}){60000}){60000}$", 60);
    }

    #[test]
    fn stack_growth_without_backtracking_is_aborted() {
        assert_exceeds_limit("(?:(?:|b){1000}a)*", 100_000);
    }

    #[test]
    fn quadratic_search_without_backtracking_is_aborted() {
        assert_exceeds_limit("(?:(?=.*).)*", 200_000);
    }

    #[test]
    fn linear_search_of_long_input_returns_byte_range() {
        let text = "é😀".repeat(100_000) + "now";
        let matches = Pattern::new("now$", "", 0..0).unwrap().find_matches([text.as_str()]);
        assert_eq!(matches, [(0, 600_000..600_003)]);
    }

    #[test]
    fn pattern_at_max_nesting_compiles() {
        let source = format!("{}a{}", "(".repeat(MAX_BRACKETS), ")+".repeat(MAX_BRACKETS));
        assert!(Pattern::new(&source, "", 0..0).unwrap().is_match("a"));
    }

    #[test]
    fn flags_are_validated_and_applied() {
        let pattern = Pattern::new("a", "ig", 0..0).unwrap();
        assert_eq!(pattern.find_matches(["A", "A"]), [(0, 0..1), (1, 0..1)]);
        for flags in ["y", "ii", "v"] {
            assert!(Pattern::new("a", flags, 0..0).is_err(), "{flags}");
        }
    }
}
