enum OperatingSystem {
  windows('windows'),
  macOS('mac-os'),
  linux('linux'),
  none('none');

  const OperatingSystem(this.identifier);

  /// The system that `Platform.operatingSystem` calls [name].
  static OperatingSystem findByIoName(String name) => values.firstWhere(
    (system) => system.name.toLowerCase() == name,
    orElse: () => none,
  );

  final String identifier;

  bool get isPosix => this == macOS || this == linux;
}
