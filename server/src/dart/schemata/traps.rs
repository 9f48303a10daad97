//! The SDK's APIs that use process state without consulting `IOOverrides`. Code that names one
//! gets a trap, so that a run reveals whether it is reached.

/// The libraries that declare the APIs.
pub const TRAPPED_LIBRARIES: &[&str] = &["dart:io", "dart:isolate", "dart:developer"];

/// Their values differ between the driver's process and the test runner's.
const INTROSPECTION_APIS: &[&str] =
    &["Platform.script", "Platform.executableArguments", "Platform.packageConfig", "debugName"];

/// A class name stands for its constructors and static members.
const PROCESS_STATE_APIS: &[&str] = &[
    "Process",
    "ProcessSignal",
    "Isolate",
    "ReceivePort",
    "RawReceivePort",
    "Socket",
    "ServerSocket",
    "SecureSocket",
    "SecureServerSocket",
    "RawSocket",
    "RawServerSocket",
    "RawSecureSocket",
    "RawSecureServerSocket",
    "RawDatagramSocket",
    "RawSynchronousSocket",
    "HttpClient",
    "HttpServer",
    "WebSocket",
    "InternetAddress.lookup",
    "NetworkInterface",
    "SecurityContext",
    "IOOverrides",
    "Service",
    "fromRawPath",
    // Dot shorthands, whose class may be named anywhere.
    ".start",
    ".spawn",
    ".spawnUri",
    ".connect",
    ".bind",
    ".new",
];

fn iter_apis() -> impl Iterator<Item = &'static str> {
    INTROSPECTION_APIS.iter().chain(PROCESS_STATE_APIS).copied()
}

/// Whether only the test runner gives `api` its usual value.
pub fn is_introspection_api(api: &str) -> bool {
    INTROSPECTION_APIS.contains(&api)
}

/// A text search that avoids a parse, so it has false positives.
pub fn may_name_trapped_api(text: &str) -> bool {
    let names =
        iter_apis().filter(|api| !api.starts_with('.')).filter_map(|it| it.rsplit('.').next());
    names.into_iter().any(|name| text.contains(name))
}

/// The API that the `identifier` before the text `rest` uses. A class that is only a type uses none,
/// unless it `is_aliased`.
pub fn find_trapped_api(identifier: &str, rest: &str, is_aliased: bool) -> Option<&'static str> {
    iter_apis().find(|api| {
        if api.starts_with('.') {
            return *api == identifier;
        }
        let (name, member) = api.split_once('.').unwrap_or((api, ""));
        if name != identifier {
            return false;
        }
        let rest = rest.trim_start();
        match rest.strip_prefix('.') {
            _ if is_aliased || name.starts_with(char::is_lowercase) => true,
            Some(rest) => rest.trim_start().starts_with(member),
            None => member.is_empty() && rest.starts_with('('),
        }
    })
}
