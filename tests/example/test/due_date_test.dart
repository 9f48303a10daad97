import 'package:checkout/due_date.dart';
import 'package:test/test.dart';

/// The 2nd is a Monday.
DateTime march(int day, [int hour = 0]) => DateTime.utc(2026, 3, day, hour);

void main() {
  group('dueDate', () {
    test('is two weeks after a weekday', () {
      expect(dueDate(march(2, 15)), march(16));
      expect(dueDate(march(6)), march(20));
    });

    test('moves from a weekend to Monday', () {
      expect(dueDate(march(7)), march(23));
      expect(dueDate(march(8)), march(23));
    });

    test('carries over into the next month', () {
      expect(dueDate(march(18)), DateTime.utc(2026, 4));
    });
  });

  group('isOverdue', () {
    test('is false until the due day has ended', () {
      expect(isOverdue(march(16), march(15)), isFalse);
      expect(isOverdue(march(16), march(16, 23)), isFalse);
    });

    test('is true from the next day', () {
      expect(isOverdue(march(16), march(17)), isTrue);
    });
  });
}
