//! The one spelling of an absolute path, for programs that compare paths as strings.

use super::Os;

/// On Windows, uses `\`, an uppercase drive letter and no `\\?\` prefix. That is the spelling that
/// Dart derives from our `file:` URIs, while VS Code and `cmd` may supply a lowercase letter.
pub fn normalize_spelling(path: &str, os: Os) -> String {
    if os != Os::Windows {
        return path.to_owned();
    }
    let path = path.replace('/', r"\");
    if let Some(share) = path.strip_prefix(r"\\?\UNC\") {
        return format!(r"\\{share}");
    }
    let plain_path = path.strip_prefix(r"\\?\").unwrap_or(&path);
    match has_drive_letter(plain_path) {
        true => plain_path[..1].to_ascii_uppercase() + &plain_path[1..],
        false => path,
    }
}

pub fn has_drive_letter(path: &str) -> bool {
    matches!(path.as_bytes(), [letter, b':', ..] if letter.is_ascii_alphabetic())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn normalize_spelling_unifies_windows_paths() {
        for (path, expected) in [
            (r"c:\shop\lib\a.dart", r"C:\shop\lib\a.dart"),
            (r"C:\shop\lib/src/a.dart", r"C:\shop\lib\src\a.dart"),
            (r"\\?\d:\Café", r"D:\Café"),
            (r"\\?\UNC\host\share\a", r"\\host\share\a"),
            (r"\\wsl$\debian/a", r"\\wsl$\debian\a"),
            (r"\\?\Volume{1}\a", r"\\?\Volume{1}\a"),
            ("é:", "é:"),
        ] {
            assert_eq!(normalize_spelling(path, Os::Windows), expected);
        }
        assert_eq!(normalize_spelling(r"/c:/a\b", Os::Linux), r"/c:/a\b");
    }
}
