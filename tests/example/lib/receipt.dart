import 'dart:io';

import 'fee.dart';
import 'money.dart';

/// Writes the receipt for an order to [path].
void writeReceipt(String path, Cents subtotal, int grams) {
  final total = subtotal + shippingFee(subtotal, grams);
  File(path).writeAsStringSync('Total: ${(total / 100).toStringAsFixed(2)}\n');
}
