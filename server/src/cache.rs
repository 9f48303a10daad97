//! Cache keys and checksummed cache entries.

use std::path::PathBuf;

use serde::Serialize;

use crate::text::hash_bytes;

/// The directory for caches that are kept outside any package.
pub fn find_user_directory() -> Option<PathBuf> {
    Some(dirs::cache_dir()?.join("dart-gates"))
}

/// Hashes the JSON form of `key`, which is stable across compiler versions and unambiguous between
/// fields. Maps in `key` must be ordered and have string keys.
pub fn hash_key(key: &impl Serialize) -> String {
    hash_bytes(&serde_json::to_vec(key).expect("a cache key is serializable"))
}

/// Prefixes `text` with its checksum, for storage on disk.
pub fn add_checksum(text: &str) -> String {
    format!("{}\n{text}", hash_bytes(text.as_bytes()))
}

/// Returns the text of `entry`, or `None` if its checksum does not match.
pub fn verify_checksum(entry: &str) -> Option<&str> {
    let (checksum, text) = entry.split_once('\n')?;
    (checksum == hash_bytes(text.as_bytes())).then_some(text)
}
