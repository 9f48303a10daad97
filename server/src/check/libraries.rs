//! The built-in lists of impure and pure libraries.

use std::collections::HashMap;
use std::sync::LazyLock;

const IMPURE_SDK_LIBRARIES: &str =
    "ui ui_web io ffi isolate mirrors html indexed_db svg web_audio web_gl js";

/// Pairs of a reason and space-separated package names.
const IMPURE_PACKAGES: &[(&str, &str)] = &[
    (
        "is Flutter or draws a user interface",
        "flutter go_router auto_route cached_network_image google_fonts",
    ),
    (
        "accesses the device",
        "connectivity_plus device_info_plus package_info_plus share_plus battery_plus sensors_plus \
         network_info_plus url_launcher permission_handler geolocator image_picker file_picker \
         local_auth",
    ),
    ("accesses the operating system", "file process platform"),
    ("uses browser APIs", "web js"),
    (
        "uses the network",
        "http dio retrofit chopper graphql grpc web_socket_channel socket_io_client mqtt_client",
    ),
    (
        "stores data",
        "shared_preferences sqflite hive hive_ce isar drift sembast objectbox path_provider \
         get_storage realm realm_dart floor",
    ),
    ("connects to a database", "sqlite3 postgres mysql1 mysql_client mongo_dart redis"),
    (
        "holds application state",
        "bloc provider riverpod hooks_riverpod riverpod_annotation get get_it mobx redux rxdart \
         hydrated_bloc replay_bloc state_notifier signals signals_core async_redux watch_it stacked",
    ),
    (
        "calls a remote service",
        "cloud_firestore cloud_functions sentry supabase appwrite dart_appwrite googleapis \
         googleapis_auth google_sign_in in_app_purchase",
    ),
];

/// The libraries that allowlist mode accepts without an entry.
const PURE_LIBRARIES: &[&str] = &[
    "dart:core",
    "dart:async",
    "dart:collection",
    "dart:convert",
    "dart:math",
    "dart:typed_data",
    "package:collection",
    "package:json_annotation",
    "package:meta",
];

/// The constants, value types and codecs of `dart:io`.
const SIDE_EFFECT_FREE_IO_NAMES: &str = "BytesBuilder ContentType Cookie FileMode HeaderValue HttpDate HttpHeaders HttpStatus OSError \
     SameSite WebSocketStatus GZipCodec ZLibCodec ZLibDecoder ZLibEncoder ZLibOption gzip zlib";

/// Whether `name` of the impure library `uri` gives no access to the host platform.
pub fn is_side_effect_free(uri: &str, name: &str) -> bool {
    uri == "dart:io" && (name.ends_with("Exception") || is_listed(SIDE_EFFECT_FREE_IO_NAMES, name))
}

pub fn is_known_pure(uri: &str) -> bool {
    PURE_LIBRARIES.iter().any(|library| is_in_library(uri, library))
}

/// Whether `uri` equals `library` or is a path under it.
pub fn is_in_library(uri: &str, library: &str) -> bool {
    uri.strip_prefix(library).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// The reason why `uri` is impure, if it is on the built-in list.
pub fn find_impurity(uri: &str) -> Option<&'static str> {
    if let Some(name) = uri.strip_prefix("dart:") {
        let is_js = name.strip_prefix("js_").is_some_and(|rest| {
            !rest.is_empty() && rest.chars().all(|c| c.is_ascii_lowercase() || c == '_')
        });
        return (is_js || is_listed(IMPURE_SDK_LIBRARIES, name))
            .then_some("accesses the host platform");
    }
    let (name, _) = uri.strip_prefix("package:")?.split_once('/')?;
    if name.starts_with("flutter_") || name.ends_with("_flutter") {
        return Some("depends on Flutter");
    }
    if name.starts_with("firebase_") {
        return Some("calls a remote service");
    }
    static REASONS: LazyLock<HashMap<&str, &str>> = LazyLock::new(|| {
        let groups = IMPURE_PACKAGES.iter();
        groups
            .flat_map(|&(reason, names)| names.split(' ').map(move |name| (name, reason)))
            .collect()
    });
    REASONS.get(name).copied()
}

fn is_listed(names: &str, name: &str) -> bool {
    names.split(' ').any(|entry| entry == name)
}
