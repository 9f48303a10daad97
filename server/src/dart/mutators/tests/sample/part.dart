part of 'other.dart'; enum Size<T> { small<int>(), large<int>(); const Size(); }
