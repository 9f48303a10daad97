//! The manifest's globs, of paths and of dotted Dart names.

use globset::{GlobBuilder, GlobSet};

use super::pattern;

/// Matches a file, a directory or a glob, and everything below it.
#[derive(Debug, Clone)]
pub struct PathGlob {
    /// Without a leading `./` or a trailing `/`.
    pub source: String,
    matcher: GlobSet,
}

impl PathGlob {
    pub fn new(source: &str) -> Result<Self, String> {
        let source = source.trim_start_matches("./").trim_end_matches('/');
        let source = if matches!(source, "" | ".") { "**" } else { source };
        let matcher = compile_globs(&[source.to_owned(), format!("{source}/**")])?;
        Ok(Self { source: source.to_owned(), matcher })
    }

    pub fn is_match(&self, path: &str) -> bool {
        self.matcher.is_match(path)
    }

    /// What every matching path starts with.
    pub fn get_literal_prefix(&self) -> &str {
        self.source.split(['*', '?', '[', '{', '\\']).next().unwrap_or_default()
    }
}

/// Matches a whole name such as `log.info`. A `*` stays within one segment, except that a leading
/// `*.` stands for any receiver.
#[derive(Debug, Clone)]
pub struct NameGlob(GlobSet);

impl NameGlob {
    /// With `includes_members`, it also matches the names that continue with a `.`.
    pub fn new(source: &str, includes_members: bool) -> Result<Self, String> {
        let mut glob = source.replace('.', "/");
        if let Some(member) = glob.strip_prefix("*/") {
            glob = format!("*/**/{member}");
        }
        let members = includes_members.then(|| format!("{glob}/**"));
        compile_globs(&Vec::from_iter(members.into_iter().chain([glob]))).map(Self)
    }

    pub fn is_match(&self, name: &str) -> bool {
        self.0.is_match(name.replace('.', "/"))
    }
}

fn compile_globs(sources: &[String]) -> Result<GlobSet, String> {
    sources.iter().try_for_each(|source| pattern::check_size(source.trim_end_matches("/**")))?;
    let globs = sources.iter().map(|glob| GlobBuilder::new(glob).literal_separator(true).build());
    let globs = globs.collect::<Result<Vec<_>, _>>();
    globs.and_then(GlobSet::new).map_err(|error| error.to_string())
}
