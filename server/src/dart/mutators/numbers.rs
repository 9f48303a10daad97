//! NumberLiteral and ConstantNumberLiteral: increments and decrements a number.

use super::collector::MutantCollector;
use super::context::NodeContext;
use crate::dart::nodes::find_child;

pub fn mutate_number(context: &NodeContext, collector: &mut MutantCollector) {
    let compute_replacements = match context.kind {
        "decimal_integer_literal" | "hex_integer_literal" => compute_integer_replacements,
        "decimal_floating_point_literal" => compute_double_replacements,
        _ => return,
    };
    let mutator =
        if is_named_constant(context) { "ConstantNumberLiteral" } else { "NumberLiteral" };
    for replacement in
        compute_replacements(&context.get_text(context.node).replace('_', "")).unwrap_or_default()
    {
        collector.replace_node(mutator, context.node, replacement);
    }
}

fn compute_integer_replacements(digits: &str) -> Option<Vec<String>> {
    let value = match digits.strip_prefix("0x").or(digits.strip_prefix("0X")) {
        Some(hex) => u64::from_str_radix(hex, 16).ok()?.cast_signed(),
        None => digits.parse().ok()?,
    };
    let replacements = [Some(value.wrapping_add(1)), (value > 0).then(|| value - 1)];
    Some(replacements.iter().flatten().map(i64::to_string).collect())
}

fn compute_double_replacements(digits: &str) -> Option<Vec<String>> {
    let value = digits.parse::<f64>().ok().filter(|value| value + 1.0 != *value)?;
    let replacements = [Some(value + 1.0), (value > 0.0).then_some(value - 1.0)];
    Some(replacements.into_iter().flatten().map(format_double).collect())
}

/// Matches Dart's `toString`. Values large enough for its exponent form never get here, because
/// adding 1 does not change them.
fn format_double(value: f64) -> String {
    let formatted = match value.abs() {
        magnitude if magnitude.fract() == 0.0 => format!("{value}.0"),
        magnitude if magnitude < 1e-6 => format!("{value:e}"),
        _ => value.to_string(),
    };
    if value < 0.0 { format!("({formatted})") } else { formatted }
}

/// Whether the nearest variable declaration is a top-level `const` or a `static const` field.
fn is_named_constant(context: &NodeContext) -> bool {
    let list_kinds = ["static_final_declaration_list", "local_variable_declaration"];
    let list = context.ancestors().find(|ancestor| list_kinds.contains(&ancestor.kind));
    list.and_then(|list| list.parent()).is_some_and(|declaration| {
        let has_keyword = |keyword| find_child(declaration.node, keyword).is_some();
        has_keyword("const")
            && (declaration.kind == "top_level_variable_declaration" || has_keyword("static"))
    })
}

#[cfg(test)]
mod tests {
    use crate::dart::mutators::tests::assert_mutants;

    #[track_caller]
    fn assert_replacements(literal: &str, replacements: &[&str]) {
        let expected: Vec<_> =
            replacements.iter().map(|replacement| format!("{literal} → {replacement}")).collect();
        let expected: Vec<_> = expected.iter().map(String::as_str).collect();
        assert_mutants("Number", &format!("var a = -{literal};"), &expected);
    }

    #[test]
    fn integers_wrap_at_64_bits() {
        assert_replacements("007", &["8", "6"]);
        assert_replacements("0XFFFF_FFFF_FFFF_FFFF", &["0"]);
        assert_replacements(
            "9223372036854775807",
            &[" -9223372036854775808", "9223372036854775806"],
        );
        assert_replacements("9223372036854775808", &[]);
        assert_replacements("0x10000000000000000", &[]);
    }

    #[test]
    fn doubles_match_dart_to_string() {
        assert_replacements("1.0", &["2.0", "0.0"]);
        assert_replacements(".5", &["1.5", "(-0.5)"]);
        assert_replacements("1.0000001", &["2.0000001000000003", "1.0000000005838672e-7"]);
        assert_replacements("1.00001", &["2.00001", "0.000010000000000065512"]);
        assert_replacements("1_0e-300", &["1.0", "(-1.0)"]);
        assert_replacements("1E15", &["1000000000000001.0", "999999999999999.0"]);
        assert_replacements("1e16", &[]);
        assert_replacements("1e999", &[]);
    }

    #[test]
    fn constant_mutator_applies_only_to_top_level_and_static_constants() {
        assert_mutants(
            "Constant",
            "const int a = 0, b = A([0]); enum E { e; static const c = 0; }",
            &["0 → 1"; 3],
        );
        let others = "final a = const A(0); enum E { e(0); static final b = 0; const E([c = 0]); }
            final d = () { const e = 0; };";
        assert_mutants("Number", others, &["0 → 1"; 5]);
    }
}
