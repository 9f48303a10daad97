import 'freight.dart';

const freeShippingFrom = 5000;
const expressSurcharge = 700;

/// The shipping fee for goods worth [subtotal] that weigh [grams].
Cents shippingFee(Cents subtotal, int grams, {bool express = false}) {
  if (grams <= 0) {
    throw ArgumentError('A parcel must weigh something.');
  }
  final standard = subtotal >= freeShippingFrom ? 0 : freight(grams);
  if (express) {
    return standard + expressSurcharge;
  }
  return standard;
}

/// The fee for paying [total] by [method]. Members never pay one.
Cents paymentFee(Cents total, String method, {required bool member}) {
  if (method == 'invoice' && !member) {
    return percentOf(total, 2);
  }
  return 0;
}
