import 'package:checkout/fee.dart';
import 'package:test/test.dart';

void main() {
  group('shippingFee', () {
    test('passes on the freight for a small order', () {
      expect(shippingFee(4999, 1), 440);
      expect(shippingFee(4999, 1001), 550);
    });

    test('is free from 50 euros', () {
      expect(shippingFee(5000, 1000), 0);
      expect(shippingFee(5001, 1000), 0);
    });

    test('adds the express surcharge, even to free shipping', () {
      expect(shippingFee(4999, 1000, express: true), 1140);
      expect(shippingFee(5000, 1000, express: true), 700);
    });

    test('refuses a parcel without weight', () {
      final refuses = throwsA(
        isArgumentError.having(
          (e) => e.message,
          'message',
          'A parcel must weigh something.',
        ),
      );
      expect(() => shippingFee(4999, 0), refuses);
      expect(() => shippingFee(4999, -1), refuses);
    });
  });

  group('paymentFee', () {
    test('is two percent on invoice', () {
      expect(paymentFee(10000, 'invoice', member: false), 200);
    });

    test('is waived for members', () {
      expect(paymentFee(10000, 'invoice', member: true), 0);
    });

    test('does not apply to cards', () {
      expect(paymentFee(10000, 'card', member: false), 0);
    });
  });
}
