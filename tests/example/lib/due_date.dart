const paymentTermDays = 14;

/// The UTC day on which an invoice is due. A weekend defers it to Monday.
DateTime dueDate(DateTime invoiced) {
  final due = DateTime.utc(
    invoiced.year,
    invoiced.month,
    invoiced.day + paymentTermDays,
  );
  if (due.weekday < DateTime.saturday) {
    return due;
  }
  return due.add(Duration(days: 8 - due.weekday));
}

/// Whether the whole of the day [due] has passed at [now].
bool isOverdue(DateTime due, DateTime now) => now.difference(due).inDays > 0;
