class Message {
  Message.print(this.text) : type = MessageType.print;

  Message.skip(this.text) : type = MessageType.skip;

  final MessageType type;
  final String text;
}

enum MessageType {
  print,
  skip;

  /// A member, as in the real class, for callers that cannot see this type.
  String get name => EnumName(this).name;
}
