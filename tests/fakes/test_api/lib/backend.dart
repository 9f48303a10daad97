/// Exports only the names that every real version since 0.5 exports, so that
/// code which compiles here does not depend on the latest version.
library;

export 'src/backend/compiler.dart';
export 'src/backend/metadata.dart';
export 'src/backend/platform_selector.dart';
export 'src/backend/runtime.dart';
export 'src/backend/suite_platform.dart';
