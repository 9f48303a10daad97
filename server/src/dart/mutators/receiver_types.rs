//! The core types whose members are mutated, and the replacements for each member.

use super::scope::TypeParameter;

/// The member mutations for receivers of one type.
pub struct ReceiverType {
    pub name: &'static str,
    accepts_subtypes: bool,
    /// Pairs of members that replace each other.
    swapped_members: &'static [(&'static str, &'static str)],
    /// `(original, replacement)` pairs that apply in one direction.
    replaced_members: &'static [(&'static str, &'static str)],
    pub removed_calls: &'static [&'static str],
    pub removed_getters: &'static [&'static str],
}

const DEFAULTS: ReceiverType = ReceiverType {
    name: "",
    accepts_subtypes: true,
    swapped_members: &[],
    replaced_members: &[],
    removed_calls: &[],
    removed_getters: &[],
};
const IS_EMPTY_PAIR: (&str, &str) = ("isEmpty", "isNotEmpty");
pub const RECEIVER_TYPES: &[ReceiverType] = &[
    ReceiverType {
        name: "num",
        swapped_members: &[
            ("ceil", "floor"),
            ("ceilToDouble", "floorToDouble"),
            ("isEven", "isOdd"),
        ],
        replaced_members: &[
            ("round", "floor"),
            ("round", "ceil"),
            ("truncate", "round"),
            ("toInt", "round"),
            ("roundToDouble", "floorToDouble"),
        ],
        removed_calls: &["abs", "clamp"],
        ..DEFAULTS
    },
    ReceiverType {
        name: "String",
        swapped_members: &[
            ("startsWith", "endsWith"),
            ("toUpperCase", "toLowerCase"),
            ("trimLeft", "trimRight"),
            ("padLeft", "padRight"),
            ("indexOf", "lastIndexOf"),
            IS_EMPTY_PAIR,
        ],
        removed_calls: &["trim"],
        ..DEFAULTS
    },
    ReceiverType {
        name: "Iterable",
        swapped_members: &[
            ("first", "last"),
            ("firstOrNull", "lastOrNull"),
            ("firstWhere", "lastWhere"),
            ("any", "every"),
            ("take", "skip"),
            ("takeWhile", "skipWhile"),
            IS_EMPTY_PAIR,
        ],
        removed_calls: &["where"],
        removed_getters: &["reversed"],
        ..DEFAULTS
    },
    ReceiverType {
        name: "Map",
        swapped_members: &[("containsKey", "containsValue"), IS_EMPTY_PAIR],
        ..DEFAULTS
    },
    ReceiverType {
        name: "DateTime",
        accepts_subtypes: false,
        swapped_members: &[("isBefore", "isAfter"), ("add", "subtract"), ("toUtc", "toLocal")],
        ..DEFAULTS
    },
    ReceiverType {
        name: "Duration",
        accepts_subtypes: false,
        replaced_members: &[
            ("inDays", "inHours"),
            ("inHours", "inMinutes"),
            ("inMinutes", "inSeconds"),
            ("inSeconds", "inMilliseconds"),
            ("inMilliseconds", "inMicroseconds"),
        ],
        ..DEFAULTS
    },
];

impl ReceiverType {
    pub fn find_replacements(&self, member: &str) -> impl Iterator<Item = &'static str> {
        let reversed = self.swapped_members.iter().map(|&(left, right)| (right, left));
        let pairs =
            self.swapped_members.iter().chain(self.replaced_members).copied().chain(reversed);
        pairs.filter(move |(original, _)| *original == member).map(|(_, replacement)| replacement)
    }

    /// Whether the mutations apply to `subtype`, a known subtype of this type. A type variable is
    /// resolved to its bound, but only once: a bound that is a type variable is rejected.
    pub fn accepts_subtype(&self, subtype: &str, parameters: &[TypeParameter]) -> bool {
        let parameter = |name: &str| parameters.iter().find(|parameter| parameter.name == name);
        let mut name = subtype.trim_end_matches('?');
        if let Some(variable) = parameter(name) {
            name = variable.bound.as_deref().unwrap_or("Object").trim_end_matches('?');
            if name == "Object" {
                // With this bound, only type promotion can have made it a subtype.
                return true;
            }
        }
        let is_exact = name.rsplit('.').next() == Some(self.name);
        parameter(name).is_none() && (self.accepts_subtypes || is_exact)
    }
}
