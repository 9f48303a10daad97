/// An amount in hundredths of a euro.
typedef Cents = int;

/// [percent] percent of [amount], with half a cent rounded up.
Cents percentOf(Cents amount, int percent) => (amount * percent + 50) ~/ 100;
