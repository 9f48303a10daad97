//! Generates the entry point of a program.

use crate::dart::quote_string;
use crate::engine::driver::HOST_URI;
use crate::project::Package;

pub const ENTRY_POINT: &str = "dart_gates_entry.dart";

/// A path in the package and its generated text.
pub type GeneratedFile = (String, String);

/// The entry point imports the URIs in `libraries`, so that they are compiled, and serves `suites`.
pub fn generate_entry_point(
    package: &Package,
    libraries: impl IntoIterator<Item = String>,
    suites: &[String],
) -> GeneratedFile {
    let format_import =
        |uri: &str, prefix: &str| format!("import {} as {prefix};\n", quote_string(uri));
    let mut text: String = libraries.into_iter().map(|it| format_import(&it, "checked")).collect();
    let mut main_functions = String::new();
    for (index, suite) in suites.iter().enumerate() {
        text += &format_import(&to_entry_uri(package, suite), &format!("suite{index}"));
        main_functions += &format!("suite{index}.main,");
    }
    text += &format!("import '{HOST_URI}';\nvoid main() => serveRequests([{main_functions}]);\n");
    (ENTRY_POINT.to_owned(), text)
}

/// The URI with which the entry point imports the package's `file`.
pub fn to_entry_uri(package: &Package, file: &str) -> String {
    let uri = package.to_import_uri(file, ENTRY_POINT);
    uri.replace('%', "%25").replace('#', "%23").replace('?', "%3F")
}
